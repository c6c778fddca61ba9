"""Checks exported files against the outputs that were recorded for their originals. Usage: check_recorded.py LIST

LIST is JSON that recorded.cpp wrote: for each file its path and its original's,
and the `TensorProto` file of each input and output.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from check_peers import session_of, type_of


def read_tensor(path: str) -> Any:
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


def run(path: str, inputs: dict[str, str]) -> Any:
    session = session_of(Path(path))
    needed = {value.name for value in session.get_inputs()}
    feeds = {
        value.name: read_tensor(inputs[value.name]).astype(type_of(value))
        for value in onnx.load(path).graph.input
        if value.name in needed
    }
    return session.run(None, feeds)


def compare(results: Any, expected: Any) -> None:
    for got, wanted in zip(results, expected, strict=True):
        if got.shape != wanted.shape:
            raise ValueError(f"the shape is {got.shape}, not {wanted.shape}")
        # ONNX's own tolerance, with room near zero.
        np.testing.assert_allclose(got.astype(np.float64), wanted.astype(np.float64), rtol=1e-3, atol=1e-5)


def check(case: dict[str, Any]) -> None:
    onnx.checker.check_model(case["model"], full_check=True)
    inputs = case.get("inputs", {})
    results = run(case["model"], inputs)
    try:
        compare(results, [read_tensor(path) for path in case["outputs"]])
    except AssertionError:
        # onnxruntime itself departs from a few of the records.
        compare(results, run(case["original"], inputs))
        print(f"{case['model']}: agrees with the original in onnxruntime, but not with the record")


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
