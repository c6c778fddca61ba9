"""Measures a GPU through PyTorch, and has the command fit a device file to the times."""

from __future__ import annotations

import importlib.util
import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ._errors import Error, UsageError
from ._flags import words_of
from ._messages import run_subcommand


class Calibration:
    """The device file that `calibrate` wrote, whose path is `file`.

    It prints how well it predicts, and can be given to `predict` as `device`.
    """

    def __init__(self, file: Path, summary: str) -> None:
        self.file = file
        self._summary = summary

    def __fspath__(self) -> str:
        return str(self.file)

    def __repr__(self) -> str:
        return f"{self._summary}\nThe device file is {self.file}"


def _progress_on_standard_error(device: str) -> Callable[[float], None]:
    shown: set[int] = set()

    def show(done: float) -> None:
        if (percent := int(done * 10) * 10) not in shown:
            shown.add(percent)
            print(f"Measuring {device}: {percent}%", file=sys.stderr, flush=True)

    return show


def _fit(lines: list[dict[str, Any]], probes: Path, options: Mapping[str, Any]) -> str:
    probes.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    return run_subcommand("calibrate", words_of({"from": probes, **options}), {}).render("", "")


def calibrate(
    device: Any = "cuda",
    file: str | os.PathLike[str] = "gpu.json",
    *,
    seconds: float = 120,
    name: str | None = None,
    sheet: Mapping[str, float] | None = None,
    probes: str | os.PathLike[str] | None = None,
    plot: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Calibration:
    """Times random ops on a GPU through PyTorch for about `seconds`, fits the model of a GPU, and writes it to `file`.

    `sheet` has figures of the data sheet, such as `{"half": 989e12, "link_bandwidth": 450e9}`; peaks and a bandwidth that
    it lacks are measured. `probes` keeps the times in a file for `flopwise calibrate --from`. `name` is what reports
    call the device, and `plot` is a file for an SVG of cross-validated against measured times. `progress=False` keeps
    standard error quiet. `device="cpu"` tries all this without a GPU.
    """
    if not 0 < seconds < math.inf:
        raise UsageError(f"seconds must be above zero, not {seconds}")
    for path in (file, probes, plot):
        if path is not None and (Path(path).is_dir() or not Path(path).absolute().parent.is_dir()):
            raise Error(f"cannot write {os.fspath(path)}: it is a folder, or its folder does not exist")
    if importlib.util.find_spec("torch") is None:
        raise Error("calibrate times its probes through PyTorch, which is not installed: pip install torch")
    from ._probe_timing import device_named, timed_probes

    measured = device_named(device)
    figures = {key: float(value) for key, value in (sheet or {}).items()}
    options = {"file": Path(file).absolute(), "name": name, "plot": plot}
    with tempfile.TemporaryDirectory() as folder:
        # A mistake in the sheet or in a file's name is reported before the measuring, not after it.
        _rehearse(Path(folder), figures, options)
        show = _progress_on_standard_error(str(measured)) if progress else lambda _: None
        show(0)
        lines = timed_probes(measured, seconds, show)
        lines[0]["sheet"] |= figures
        return Calibration(Path(file).absolute(), _fit(lines, Path(probes or Path(folder, "probes.jsonl")), options))


def _rehearse(folder: Path, figures: Mapping[str, float], options: Mapping[str, Any]) -> None:
    """Fits a few made-up times, into files of the same names in `folder`."""
    row = {"op": "linear", "type": "float32", "m": 64, "n": 64, "k": 64, "cold_seconds": 1e-5, "warm_seconds": 1e-5}
    files = {key: folder / Path(options[key]).name for key in ("file", "plot") if options[key] is not None}
    probes = folder / "sheet"
    try:
        _fit([{"gpu": "", "sheet": figures}, *[row] * 12], probes, {**options, **files})
    except Error as error:
        raise type(error)(
            str(error).replace(f"{probes}: ", "").replace("line 1: ", "").replace(f"{folder}/", "")
        ) from None
