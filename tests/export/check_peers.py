"""Checks exported models with ONNX's checker and onnxruntime. Usage: check_peers.py FOLDER

Each folder in FOLDER is a trial that trials.hpp wrote: fixed.onnx, perhaps open.onnx, and runs.json with the inputs and
outputs of our executor. A line is printed for each that fails.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

Tensors = dict[str, Any]

# Of the difference, as a share of the largest expected value. Both sides compute in float32, in different orders.
TOLERANCE = 2e-4


def session_of(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options)


def type_of(value: Any) -> Any:
    return onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)


def read_tensors(folder: Path, entries: list[dict[str, Any]]) -> Tensors:
    return {entry["name"]: np.fromfile(folder / entry["file"], np.float32).reshape(entry["shape"]) for entry in entries}


def difference(got: Any, wanted: Any) -> float:
    if got.shape != wanted.shape:
        raise ValueError(f"the shape is {got.shape}, not {wanted.shape}")
    got, finite = got.astype(np.float32), np.isfinite(wanted)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
        raise ValueError("infinities or NaNs differ")
    if not finite.any():
        return 0.0
    return float(np.abs(got[finite] - wanted[finite]).max() / max(np.abs(wanted[finite]).max(), 1e-2))


def one_batch(runs: list[Tensors], declared: Any) -> Tensors:
    """The runs as one: joined along each tensor's open axis, if it has one."""
    joined = dict(runs[0])
    for value in declared:
        axes = [axis for axis, size in enumerate(value.type.tensor_type.shape.dim) if size.dim_param]
        if axes and value.name in joined:
            joined[value.name] = np.concatenate([run[value.name] for run in runs], axes[0])
    return joined


def check_model(path: Path, batches: list[tuple[list[Tensors], list[Tensors]]]) -> float:
    onnx.checker.check_model(path, full_check=True)
    graph = onnx.load(path, load_external_data=False).graph
    session = session_of(path)
    types = {value.name: type_of(value) for value in graph.input}
    worst = 0.0
    for inputs, outputs in batches:
        feeds = {name: values.astype(types[name]) for name, values in one_batch(inputs, graph.input).items()}
        results = dict(zip((value.name for value in graph.output), session.run(None, feeds), strict=True))
        for name, wanted in one_batch(outputs, graph.output).items():
            error = difference(results[name], wanted)
            if not error <= TOLERANCE:
                raise ValueError(f"{name} differs by {error:.2g}")
            worst = max(worst, error)
    return worst


def main() -> int:
    checked, failed, worst = 0, 0, 0.0
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        trial = json.loads((folder / "runs.json").read_text())
        inputs = [read_tensors(folder, run["inputs"]) for run in trial["runs"]]
        outputs = [read_tensors(folder, run["outputs"]) for run in trial["runs"]]
        for path in sorted(folder.glob("*.onnx")):
            batches = [(inputs[:1], outputs[:1])] + ([(inputs, outputs)] if path.stem == "open" else [])
            checked += 1
            try:
                worst = max(worst, check_model(path, batches))
            except Exception as error:  # noqa: BLE001 (the peers' errors have no common base)
                failed += 1
                print(f"{trial['name']} ({path}): {' '.join(str(error).split())[:300]}")
    print(f"{checked} models checked, {failed} failed; the largest difference was {worst:.1e}")
    return 1 if failed or not checked else 0


if __name__ == "__main__":
    sys.exit(main())
