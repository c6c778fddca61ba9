"""Calibrates an engine, then predicts and times a folder of ONNX files on it, all through the command.

    python bench/real_accuracy.py build/release/bin/flopwise FOLDER/test WORK --engine onnxruntime --threads 2

bench/real_exports.py writes the files. WORK keeps the device and every time, so a run that was stopped goes on where it
was, and one with more --rounds adds to them. Delete WORK/device.json to calibrate again.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any


class Study:
    """One engine on one number of threads."""

    def __init__(self, flags: argparse.Namespace) -> None:
        self.flags = flags
        self.models = sorted(flags.folder.glob("*.onnx"))
        self.device = flags.work / "device.json"
        self.record = flags.work / "times.json"
        self.engine = ["--engine", flags.engine, "--threads", flags.threads]
        self.times: dict[str, list[dict[str, float]]] = {}
        if self.record.exists():
            self.times = json.loads(self.record.read_text())

    def run(self, *words: object) -> str:
        line = [str(word) for word in (self.flags.command, *words)]
        return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout

    def totals(self, *words: object) -> Any:
        return json.loads(self.run(*words, "--format", "json"))["totals"]

    def measure(self) -> None:
        """Each round visits every network, so that a disturbance of some seconds spoils few times of each."""
        self.flags.work.mkdir(parents=True, exist_ok=True)
        if not self.device.exists():
            print(self.run("calibrate", *self.engine, "-o", self.device))
        brief = ["--device", self.device, "--seconds", self.flags.seconds, "--repeats", 3]
        for done in range(self.flags.rounds):
            for model in self.models:
                rounds = self.times.setdefault(model.stem, [])
                if len(rounds) > done:
                    continue
                print(f"round {done + 1}: {model.stem}", file=sys.stderr)
                totals = self.totals("time", model, *self.engine, *brief)
                rounds.append({key: totals[key] for key in ("seconds", "median_pass_seconds")})
                draft = self.record.with_suffix(".draft")
                draft.write_text(json.dumps(self.times))
                draft.replace(self.record)

    def fastest(self, rounds: slice = slice(None)) -> list[float]:
        """What one long run of `time` would say of each network."""
        return [min(each["seconds"] for each in self.times[model.stem][rounds]) for model in self.models]

    def report(self) -> None:
        device = json.loads(self.device.read_text())
        sheet = ["--peak-flops", f"{device['peak_flops']:.0f}", "--bandwidth", f"{device['bandwidth']:.0f}B/s"]
        predictions = [self.totals("predict", model, "--device", self.device) for model in self.models]
        bounds = [self.totals("predict", model, *sheet) for model in self.models]
        predicted, measured = [each["seconds"] for each in predictions], self.fastest()
        per_flop = statistics.median(seconds / each["flops"] for seconds, each in zip(measured, bounds, strict=True))

        print("| Network | Measured | Predicted | Error | Guessed |\n|---|--:|--:|--:|--:|")
        for model, seconds, each in zip(self.models, measured, predictions, strict=True):
            print(
                f"| {model.stem} | {1e3 * seconds:.2f} ms | {1e3 * each['seconds']:.2f} ms "
                f"| {each['seconds'] / seconds - 1:+.0%} | {each.get('guessed_seconds', 0) / each['seconds']:.0%} |"
            )
        print(f"\n{device['name']}: {len(self.models)} networks\n")
        print("| Predictor | Within 10% | Median error | Worst error |\n|---|--:|--:|--:|")
        print_row("Calibrated device", predicted, measured)
        print_row(
            "FLOPs alone, at these networks' median rate", [per_flop * each["flops"] for each in bounds], measured
        )
        print_row("Roofline, from the measured peaks", [each["seconds"] for each in bounds], measured)
        odd, even = self.fastest(slice(0, None, 2)), self.fastest(slice(1, None, 2))
        print_row("Repeat noise: odd against even rounds", odd, even)
        first, second = self.fastest(slice(0, 1)), self.fastest(slice(1, 2))
        print_row("Repeat noise: one round against the next", first, second)
        usual = [statistics.median(each["median_pass_seconds"] for each in self.times[m.stem]) for m in self.models]
        print_row("Calibrated device, against the median pass", predicted, usual)


def print_row(name: str, predicted: Sequence[float], measured: Sequence[float]) -> None:
    errors = [abs(guess / truth - 1) for guess, truth in zip(predicted, measured, strict=True)]
    close = sum(error <= 0.1 for error in errors) / len(errors)
    print(f"| {name} | {close:.0%} | {statistics.median(errors):.1%} | {max(errors):.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("command", "folder", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--engine", choices=("flopwise", "onnxruntime"), default="flopwise")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=8, help="times of each network; the report needs two")
    parser.add_argument("--seconds", type=float, default=0.15, help="of each of those")
    parser.add_argument("--no-report", action="store_true")
    flags = parser.parse_args()
    study = Study(flags)
    if not study.models:
        parser.error(f"{flags.folder} has no ONNX files")
    study.measure()
    if not flags.no_report and flags.rounds > 1:
        study.report()


if __name__ == "__main__":
    main()
