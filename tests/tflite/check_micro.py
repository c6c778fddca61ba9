"""Holds the arenas of the flopwise command to the real TensorFlow Lite Micro.

    check_micro.py COMMAND [--networks N] [FILE ...]

Without files it makes its own. For each, Micro must take exactly the arena of `--arena tflite-micro`. It must then run
the exported copy to the same outputs, in exactly the arena of `--arena best`.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from micro_models import all_models
from tflite_micro.python.tflite_micro import runtime


def loaded(path: Path) -> tuple[Any, int]:
    """An interpreter, and the head of its arena, which it prints from C++."""
    interpreter = runtime.Interpreter.from_file(str(path), arena_size=1 << 27)
    with tempfile.TemporaryFile() as printed:
        before = os.dup(2)
        os.dup2(printed.fileno(), 2)
        interpreter.print_allocations()
        os.dup2(before, 2)
        os.close(before)
        printed.seek(0)
        return interpreter, int(re.findall(rb"head (\d+)", printed.read())[0])


def outputs_of(interpreter: Any, path: Path) -> list[bytes]:
    """Of three runs on seeded inputs, so that state must survive from one to the next."""
    subgraph = runtime.convert_bytearray_to_object(path.read_bytes()).subgraphs[0]
    dice = np.random.default_rng(0)
    outputs = []
    for run in range(3):
        for index in range(len(subgraph.inputs)):
            details = interpreter.get_input_details(index)
            kind = np.dtype(details["dtype"])
            # Wide integers may be indices.
            low, high = (-1, 1) if kind.kind == "f" else (0, 100) if kind.itemsize < 4 else (0, 2)
            values = np.full(details["shape"], run % 2) if kind.kind == "b" else dice.uniform(low, high, details["shape"])
            interpreter.set_input(values.astype(kind), index)
        interpreter.invoke()
        outputs += [interpreter.get_output(index).tobytes() for index in range(len(subgraph.outputs))]
    return outputs


def archive_of(path: Path) -> tuple[int, dict[str, bytes]]:
    """By how much its directory lies past the place that the archive states, and its files."""
    with zipfile.ZipFile(path) as archive:
        stated = int.from_bytes(path.read_bytes()[-6:-2], "little")
        return archive.start_dir - stated, {name: archive.read(name) for name in archive.namelist()}


def planned_bytes(command: str, path: Path, planner: str) -> int:
    run = subprocess.run([command, path, "--arena", planner, "--format", "json"], capture_output=True, check=False)
    if not run.stdout:
        raise AssertionError(run.stderr.decode())
    return int(json.loads(run.stdout)["totals"]["arena_bytes"])


def check(command: str, path: Path, copy: Path) -> tuple[int, int]:
    """The two arenas, as Micro takes them."""
    original, head = loaded(path)
    if (stated := planned_bytes(command, path, "tflite-micro")) != head:
        raise AssertionError(f"Micro takes {head} bytes, and flopwise says {stated}")
    export = subprocess.run([command, "export", path, "-o", copy], capture_output=True, check=False)
    if export.returncode != 0:
        raise AssertionError(export.stderr.decode())
    planned, smaller_head = loaded(copy)
    if (stated := planned_bytes(command, path, "best")) != smaller_head or smaller_head > head:
        raise AssertionError(f"with our plan of {stated} bytes Micro takes {smaller_head}, and {head} without")
    if outputs_of(original, path) != outputs_of(planned, copy):
        raise AssertionError("our plan changes the outputs")
    if zipfile.is_zipfile(path) and archive_of(path) != archive_of(copy):
        raise AssertionError("our plan changes the archive that follows the model")
    return head, smaller_head


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command")
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--networks", type=int, default=20)
    arguments = parser.parse_args()
    failures = smaller = 0
    with tempfile.TemporaryDirectory() as folder:
        files = list(arguments.files)
        for name, content in () if files else all_models(arguments.networks):
            files.append(Path(folder, name + ".tflite"))
            files[-1].write_bytes(content)
        for path in files:
            try:
                head, smaller_head = check(arguments.command, path, Path(folder, "planned.tflite"))
                smaller += smaller_head < head
                print(f"{path.name}: {head} -> {smaller_head}")
            except (AssertionError, RuntimeError) as error:
                failures += 1
                print(f"{path.name} FAILED: {error}")
    print(f"{len(files)} files, {smaller} made smaller, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
