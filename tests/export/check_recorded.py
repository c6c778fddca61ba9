"""Checks exported files against the outputs that were recorded for their originals. Usage: check_recorded.py LIST

LIST is JSON that recorded.cpp wrote: for each file its path, and the `TensorProto` file of each input and output.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime


def read_tensor(path: str) -> Any:
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


def check(case: dict[str, Any]) -> None:
    onnx.checker.check_model(case["model"], full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(case["model"], options)
    feeds = {}
    for value in onnx.load(case["model"]).graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        feeds[value.name] = read_tensor(case["inputs"][value.name]).astype(dtype)
    for got, path in zip(session.run(None, feeds), case["outputs"], strict=True):
        wanted = read_tensor(path)
        if got.shape != wanted.shape:
            raise ValueError(f"the shape is {got.shape}, not {wanted.shape}")
        # ONNX's own tolerance, with room near zero.
        np.testing.assert_allclose(got.astype(np.float64), wanted.astype(np.float64), rtol=1e-3, atol=1e-5)


def main() -> int:
    cases, failed = json.loads(Path(sys.argv[1]).read_text()), 0
    for case in cases:
        try:
            check(case)
        except Exception as error:  # noqa: BLE001 (the peers' errors have no common base)
            failed += 1
            print(f"{case['model']}: {' '.join(str(error).split())[:300]}")
    print(f"{len(cases)} models checked, {failed} failed")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
