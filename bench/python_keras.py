"""Counts every model of keras.applications, checks it against Keras, and times it against TensorFlow's own recipe.

python bench/python_keras.py [--keras 2] [--trace] [--recipe] [NAME ...]
"""

import argparse
import importlib
import sys
import time
from typing import Any

import flopwise


def tensorflow_recipe(model: Any) -> int:
    """Traces, freezes and profiles, which is TensorFlow's own way to this number."""
    tf = importlib.import_module("tensorflow")
    constants = importlib.import_module("tensorflow.python.framework.convert_to_constants")
    concrete = tf.function(model).get_concrete_function(tf.TensorSpec((1, *model.input_shape[1:])))
    graph = constants.convert_variables_to_constants_v2(concrete).graph
    options = tf.compat.v1.profiler.ProfileOptionBuilder.float_operation() | {"output": "none"}
    return int(tf.compat.v1.profiler.profile(graph, options=options).total_float_ops)


def check(keras: Any, name: str, flags: argparse.Namespace) -> bool:
    model = getattr(keras.applications, name)(weights=None)
    sizes: dict[str, Any] = {"input": (1, 224, 224, 3)} if model.input_shape[1] is None else {}
    start = time.perf_counter()
    report = flopwise.count(model, **sizes)
    first = time.perf_counter() - start
    right = report.complete and report.params + report.buffers == model.count_params()
    route = "trace" if any("traced" in note for note in report.notes) else "config"
    line = f"{name:20} {report.macs:>15,} MACs  by {route:6} {first * 1e3:7.0f} ms"
    if flags.trace:
        # A keyword that the config cannot answer for asks for a trace.
        traced = flopwise.count(model, kwargs={"mask": None}, **sizes)
        totals = [(r.complete, r.macs, r.params, r.buffers) for r in (report, traced)]
        right = right and totals[0] == totals[1]
        line += "  the trace agrees" if totals[0] == totals[1] else f"  the trace differs: {totals}"
    if flags.recipe:
        start = time.perf_counter()
        tensorflow_recipe(model)
        recipe = time.perf_counter() - start
        line += f"  the recipe takes {recipe:.1f} s, {recipe / first:.0f} times as long"
    print(line + ("" if right else "  WRONG"), flush=True)
    keras.backend.clear_session()
    return bool(right)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="models to count (default: all)")
    parser.add_argument("--keras", type=int, choices=(2, 3), default=3)
    parser.add_argument("--trace", action="store_true", help="also trace each model, and compare with its config")
    parser.add_argument("--recipe", action="store_true", help="also time TensorFlow's profiler")
    flags = parser.parse_args()
    keras = importlib.import_module("keras" if flags.keras == 3 else "tf_keras")
    names = flags.names or [name for name in dir(keras.applications) if name[0].isupper()]
    wrong = [name for name in names if not check(keras, name, flags)]
    print(f"{len(names) - len(wrong)} of {len(names)} are complete and have Keras's number of weights")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
