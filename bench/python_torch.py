"""Counts varied PyTorch models, checks each against FlopCounterMode, and times it against that counter.

python bench/python_torch.py [--device meta] [--repeats N] [NAME ...]
"""

import argparse
import importlib
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

import flopwise

sys.path.insert(0, str(Path(__file__).parents[1] / "python" / "tests"))
CASES = importlib.import_module("torch_models").CASES
peer_flops = importlib.import_module("torch_peer").peer_flops


def best_seconds(sides: list[Callable[[], object]], repeats: int) -> list[float]:
    """The sides take turns, and the best turn of each counts."""
    best = [float("inf")] * len(sides)
    for _ in range(repeats):
        for at, side in enumerate(sides):
            start = time.perf_counter()
            side()
            best[at] = min(best[at], time.perf_counter() - start)
    return best


def on_device(value: Any, device: str) -> Any:
    return torch.utils._pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), value)


def check(name: str, flags: argparse.Namespace) -> tuple[bool, float | None]:
    """Whether the count is complete and right, and its time over that of the counter, if the counter can run."""
    model, args, kwargs = CASES[name].make()
    # Under no_grad, the counter fails on a module that is given a view of a trainable weight.
    model.requires_grad_(False)
    expected = peer_flops(model, *args, **kwargs)
    if flags.device != "cpu":
        model, args, kwargs = model.to(flags.device), on_device(args, flags.device), on_device(kwargs, flags.device)

    def count() -> Any:
        return flopwise.count(model, *args, kwargs=kwargs, convention="pytorch")

    def counter() -> int:
        with FlopCounterMode(display=False) as mode:
            model(*args, **kwargs)
        return int(mode.get_total_flops())

    report = count()
    verdict = "incomplete" if not report.complete else "equal" if report.flops == expected else f"not {expected:,}"
    line = f"{name:38} {report.flops:>16,} {verdict:10}"
    try:
        counter()
    except (RuntimeError, NotImplementedError):
        print(f"{line} {best_seconds([count], flags.repeats)[0] * 1e3:8.1f} ms; the counter fails", flush=True)
        return verdict == "equal", None
    ours, theirs = best_seconds([count, counter], flags.repeats)
    print(f"{line} {ours * 1e3:8.1f} ms over {theirs * 1e3:8.1f} ms = {ours / theirs:.2f}", flush=True)
    return verdict == "equal", ours / theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="models of python/tests/torch_models.py; all by default"
    )
    parser.add_argument(
        "--device", default="cpu", help="on meta, the detectors are left out: their work follows values"
    )
    parser.add_argument("--repeats", type=int, default=5)
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    names = flags.names or [name for name, case in CASES.items() if flags.device != "meta" or not case.needs_values]
    with torch.no_grad():
        results = [check(name, flags) for name in names]
    right = sum(equal for equal, _ in results)
    print(f"{right} of {len(names)} are complete and equal")
    if ratios := [ratio for _, ratio in results if ratio is not None]:
        print(
            f"time over FlopCounterMode's: median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to "
            f"{max(ratios):.2f}; above 1 on {sum(ratio > 1 for ratio in ratios)} of {len(ratios)}"
        )
    return 0 if right == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
