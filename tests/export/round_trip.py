"""Exports an ONNX file with its own weights, and compares the two in onnxruntime on random inputs.

Usage: round_trip.py FLOPWISE MODEL [FLAGS OF flopwise export]
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from check_peers import TOLERANCE, difference, session_of, type_of

OPEN_BATCH = 3


def drawn(value: Any, random: Any) -> Any:
    shape = [OPEN_BATCH if size.dim_param else size.dim_value for size in value.type.tensor_type.shape.dim]
    dtype = type_of(value)
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    flags = "mask" in value.name or "type" in value.name
    return random.integers(0, 2 if flags else 256, shape).astype(dtype)


def main() -> int:
    command, model, *flags = sys.argv[1:]
    given = dict(flags[i + 1].split("=") for i, flag in enumerate(flags) if flag == "--value")
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder) / "exported.onnx"
        if status := subprocess.run([command, "export", model, "-o", exported, *flags], check=False).returncode:
            return status
        onnx.checker.check_model(exported, full_check=True)
        random = np.random.default_rng(0)
        feeds = {value.name: drawn(value, random) for value in onnx.load(exported).graph.input}
        ours = session_of(exported)
        names = [output.name for output in ours.get_outputs()]
        got = ours.run(names, feeds)
    feeds |= {name: np.array(int(value)) for name, value in given.items()}
    wanted = session_of(Path(model)).run(names, feeds)
    worst = max(difference(a, b) for a, b in zip(got, wanted, strict=True))
    print(f"{model}: the largest difference was {worst:.1e}")
    return 0 if worst <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
