"""Holds predictions for GPUs to published timings of whole networks, beside FLOPs alone and the roofline.

Usage: python bench/gpu_networks.py FOLDER [inference] [training] [serving] [served] [neusight] [--rows] [--fit]

FOLDER has the timings that docs/benchmarks.md credits. `inference` and `training` need PyTorch, torchvision, timm and
transformers. `--fit` rewrites the multiples of the backward kernels from the traces of training steps; rebuild after it.
"""

from __future__ import annotations

import argparse
import csv
import importlib
import json
import math
import re
import statistics
import sys
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import flopwise

Row = dict[str, Any]
FACTORS = Path(__file__).resolve().parents[1] / "include/flopwise/latency/gpu/passes/step_factors.hpp"
# Dense 16-bit FLOP/s, float32 FLOP/s and bytes/s.
SHEETS = {"h100": (989e12, 67e12, 3350e9), "h200": (989e12, 67e12, 4800e9), "b200": (2250e12, 75e12, 7700e9)}


@dataclass
class Case:
    name: str
    measured: float
    predicted: float
    flops: float
    roofline: float
    by_kernel: dict[str, float]


def case_of(name: str, measured: float, result: flopwise.Prediction, peak: float, bandwidth: float) -> Case:
    layers = result.rows("layer")
    roofline = sum(max(layer["flops"] / peak, layer["bytes"] / bandwidth) for layer in layers)
    by_kernel = result.to_dict()["seconds_by_kernel"]
    return Case(name, measured, result.seconds, result.totals["flops"], roofline, by_kernel)


def on_h200(row: Row, measured: float, result: flopwise.Prediction) -> Case:
    half, single, bandwidth = SHEETS["h200"]
    convolves = "convolution" in result.to_dict()["seconds_by_kernel"] and "vit" not in row["name"]
    peak = half if row["type"] != "float32" or row.get("autocast") else half / 2 if convolves else single
    words = [key for key in ("autocast", "checkpointing", "lora_rank", "cached") if row.get(key)]
    return case_of(" ".join([row["name"], row["type"], str(row["input"]), *words]), measured, result, peak, bandwidth)


def lines_of(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def table_of(path: Path) -> list[Row]:
    return list(csv.DictReader(path.read_text().splitlines()))


def predict_config(config: Row, **options: Any) -> flopwise.Prediction:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.json")
        path.write_text(json.dumps(config))
        return flopwise.predict(path, **options)


def rebuilder(folder: Path) -> Any:
    """The module that comes with the timings, and makes the model of a row."""
    sys.path.insert(0, str(folder / "h200"))
    return importlib.import_module("networks")


def inference(folder: Path) -> Iterator[Case]:
    networks = rebuilder(folder)
    for row in lines_of(folder / "h200/inference.jsonl"):
        inputs, keywords = networks.inference_arguments(row, "meta")
        result = flopwise.predict(networks.model_of(row, "meta").eval(), *inputs, kwargs=keywords, device="h200")
        yield on_h200(row, row["kernel_seconds"], result)


def training(folder: Path) -> Iterator[Case]:
    for row in lines_of(folder / "h200/training.jsonl"):
        options: Row = {
            "device": "h200",
            "engine": "pytorch",
            "train": "momentum" if row["optimizer"] == "sgd_momentum" else "adamw",
            "autocast": "bfloat16" if row.get("autocast") else None,
            "checkpoint": row.get("checkpointing") or None,
            "lora": row.get("lora_rank"),
        }
        if row["library"] == "transformers":
            head = {"architectures": [row["config"]["model_type"].title() + row["head"].removeprefix("AutoModel")]}
            result = predict_config(row["config"] | head, input=row["input"], type=row["type"], **options)
        else:
            networks = rebuilder(folder)
            result = flopwise.predict(networks.model_of(row, "meta").train(), networks.input_of(row, "meta"), **options)
        yield on_h200(row, row["kernel_seconds"], result)


def serving(folder: Path, **options: Any) -> Iterator[Case]:
    for row in lines_of(folder / "h200/serving.jsonl"):
        sizes = {"input": row["input"], "dim": {"cached": row["cached"]}, "type": row["type"], "last_token": True}
        yield on_h200(row, row["seconds"], predict_config(row["config"], device="h200", **sizes, **options))


def served(folder: Path) -> Iterator[Case]:
    for row in table_of(folder / "served.csv"):
        result = flopwise.predict(
            folder / f"{row['model']}.json",
            device=row["device"],
            weight_type=row["weight_type"],
            tensor_parallel=int(row["devices"]),
            input=(int(row["batch"]), 1),
            dim={"cached": int(row["prompt"]) + int(row["generated"]) // 2},
        )
        half, _, bandwidth = SHEETS[row["device"]]
        name = " ".join(row[key] for key in ("device", "engine", "devices", "batch", "prompt", "generated"))
        yield case_of(name, float(row["seconds_per_token"]), result, 2 * half, bandwidth)


def neusight(folder: Path) -> Iterator[Case]:
    setup = json.loads((folder / "neusight_setup.json").read_text())
    for row in table_of(folder / "neusight_networks.csv"):
        if row["mode"] != "inf" or row["device"].startswith("AMD"):
            continue
        sheet = setup["devices"][row["device"]]
        peak, bandwidth = sheet["SingleFLOPs"] * 10**9, sheet["Mem_Bw"] * 10**9
        # NeuSight runs BERT's inference with a classifier, whatever head its config names.
        head = {"architectures": ["BertForSequenceClassification"]} if "bert" in row["model"] else {}
        result = predict_config(
            setup["models"][row["model"]] | head,
            input=(int(row["batch"]), int(row["tokens"])),
            type="float32",
            engine="pytorch",
            keep_scores=True,
            peak_flops=peak,
            bandwidth=bandwidth,
            multiprocessors=sheet["Num_Sm"],
            l2_cache=sheet["L2Cache"] * 2**20,
        )
        name = " ".join(row[key] for key in ("device", "model", "batch"))
        yield case_of(name, float(row["seconds"]), result, peak, bandwidth)


def kind_of(op: Row) -> str | None:
    """The key in `seconds_by_kernel` of an ATen op whose time is a multiple of another kernel's."""
    name: str = op["name"].removeprefix("aten::")
    shapes = op["args"].get("Input Dims", [])
    if name == "convolution_backward":
        return "depthwise backward" if shapes[2][1] == 1 and shapes[1][1] > 1 else "convolution backward"
    if name.endswith("batch_norm"):
        return "batch norm"
    if name == "_fused_adamw_":
        return "update"
    if name == "sum":
        return "reduction backward"
    kinds = {"attention": "attention", "batch_norm": "batch norm", "layer_norm": "norm", "indices": "max pool"}
    return next((f"{kind} backward" for word, kind in kinds.items() if name.endswith(f"{word}_backward")), None)


def traced_seconds(folder: Path) -> dict[str, dict[str, float]]:
    """By the name of each trace, the kernels' seconds by `kind_of` their op."""
    found: dict[str, dict[str, float]] = {}
    with tarfile.open(folder / "h200/training_traces.tar.xz") as archive:
        for member in archive:
            if (file := archive.extractfile(member)) is None:
                continue
            events = json.load(file)["traceEvents"]
            kinds = {event["args"]["External id"]: kind_of(event) for event in events if event.get("cat") == "cpu_op"}
            seconds: dict[str, float] = defaultdict(float)
            for event in events:
                if event.get("cat") == "kernel" and (kind := kinds.get(event["args"].get("External id"))):
                    seconds[kind] += event["dur"] / 1e6
            found[Path(member.name).name] = seconds
    return found


class StepFit:
    """Fits the multiples in step_factors.hpp. Each is the geometric mean, over families, of traced over priced time."""

    def __init__(self, folder: Path, cases: list[Case]) -> None:
        self.shipped = {name: float(value) for name, value in re.findall(r"(\w+) = ([\d.]+);", FACTORS.read_text())}
        self.rows = lines_of(folder / "h200/training.jsonl")
        self.cases = cases
        self.traced = traced_seconds(folder)

    @staticmethod
    def family(row: Row) -> str:
        return str(re.split(r"[\d_]", row["name"].replace("qwen", "llama"))[0])

    def factor_of(self, row: Row, kind: str) -> str | None:
        name = kind.replace(" ", "_")
        name_with_bits = name + ("_16" if row.get("autocast") or row["type"] != "float32" else "_32")
        if name == "update" and row["optimizer"] == "sgd_momentum":
            return None
        return next((each for each in (name, name_with_bits) if each in self.shipped), None)

    def fitted(self, without: str = "") -> dict[str, float]:
        logs: dict[str, dict[str, list[float]]] = {name: {} for name in self.shipped}
        for row, case in zip(self.rows, self.cases, strict=True):
            for kind, seconds in self.traced.get(row.get("trace", ""), {}).items():
                name, priced = self.factor_of(row, kind), case.by_kernel.get(kind, 0)
                if name and self.family(row) != without and priced > 0.01 * case.predicted:
                    logs[name].setdefault(self.family(row), []).append(math.log(seconds * self.shipped[name] / priced))
        found = {name: math.exp(statistics.mean(map(statistics.mean, each.values()))) for name, each in logs.items() if each}
        # A multiple that only the held-out family shows is taken from the other precision.
        twins = {name: name[:-2] + {"16": "32", "32": "16"}.get(name[-2:], "") for name in self.shipped}
        return {name: found.get(name, found.get(twins[name], 1)) for name in self.shipped}

    def held_out(self) -> Iterator[Case]:
        """Each case as it would be predicted by multiples that were fitted without its family."""
        for row, case in zip(self.rows, self.cases, strict=True):
            factors, predicted = self.fitted(self.family(row)), case.predicted
            for kind, seconds in case.by_kernel.items():
                if name := self.factor_of(row, kind):
                    predicted += seconds * (factors[name] / self.shipped[name] - 1)
            yield replace(case, predicted=predicted)

    def write(self) -> None:
        factors = self.fitted()
        FACTORS.write_text(re.sub(r"(\w+) = [\d.]+;", lambda m: f"{m[1]} = {factors[m[1]]:.2f};", FACTORS.read_text()))


def report(title: str, cases: list[Case], rows: bool) -> None:
    def mean_error(predict: Callable[[Case], float]) -> float:
        return statistics.mean(abs(predict(case) / case.measured - 1) for case in cases)

    def at_rate_of(best: Case) -> float:
        return mean_error(lambda case: case.flops * best.measured / best.flops)

    errors = [case.predicted / case.measured - 1 for case in cases]
    for case, error in zip(cases, errors, strict=True) if rows else []:
        print(f"  {case.name}: {1e3 * case.measured:.3f} ms, {error:+.1%}")
    print(
        f"{title}: {len(cases)} cases, mean error {mean_error(lambda case: case.predicted):.1%}, "
        f"worst {max(errors, key=abs):+.0%}; FLOPs alone at their best rate {min(map(at_rate_of, cases)):.0%}; "
        f"roofline {mean_error(lambda case: case.roofline):.0%}",
        flush=True,
    )


def main() -> None:
    sets: dict[str, Callable[[Path], Iterator[Case]]] = {each.__name__: each for each in (inference, training, serving, served, neusight)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", metavar="|".join(sets))
    parser.add_argument("--rows", action="store_true", help="print each case")
    parser.add_argument("--fit", action="store_true", help="rewrite step_factors.hpp")
    given = parser.parse_args()
    for name in given.sets or sets:
        cases = list(sets[name](given.folder))
        report(name, cases, given.rows)
        if name == "serving":
            report("serving, told of FlashAttention 2", list(serving(given.folder, flash_attention_2=True)), given.rows)
        if name == "training":
            fit = StepFit(given.folder, cases)
            report("training, each family held out", list(fit.held_out()), given.rows)
            if given.fit:
                fit.write()


if __name__ == "__main__":
    main()
