"""Writes docs/reference/formats/operators.md from the tables in the importers' headers.

Each row of such a table begins with a string literal: one name, or several between spaces. The tables are read as text,
because compiling the importers would take a minute.
"""

import argparse
import re
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IMPORTERS = ROOT / "include/flopwise/import"
PAGE = ROOT / "docs/reference/formats/operators.md"

TOKEN = re.compile(r"""//[^\n]*|'(?:\\.|[^'\\])'|"(?:\\.|[^"\\])*"|[{},]""")

# The letters of `hub::Task`.
HEADS = {
    "N": "none",
    "C": "causal",
    "M": "masked",
    "S": "classes",
    "T": "tokens",
    "Q": "answers",
    "G": "generation",
    "E": "encoder",
}


def source(pattern: str) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(IMPORTERS.glob(pattern)))


def rows(text: str, table: str) -> list[list[str]]:
    """For each row of the array of that name, the text of each field. A field that is no string literal is empty."""
    start = re.search(rf"\b{table}(?:\[\] = )?(?=\{{)", text)
    if start is None:
        sys.exit(f"the table {table} was not found")
    found: list[list[str]] = []
    depth = 0
    for match in TOKEN.finditer(text, start.end()):
        token = match[0]
        depth += (token == "{") - (token == "}")
        if depth == 0:
            break
        if depth == 2 and token == "{":
            found.append([""])
        elif depth == 2 and token == ",":
            found[-1].append("")
        elif depth == 2 and token.startswith('"'):
            found[-1][-1] += token[1:-1]
    if not found or not all(row[0] for row in found):
        sys.exit(f"a row of the table {table} does not begin with a name")
    return found


def names(text: str, *tables: str) -> set[str]:
    return {name for table in tables for row in rows(text, table) for name in row[0].split()}


def mapped_ops(folder: str) -> set[str]:
    """The ops of each table that the front end's rules.hpp names in its code."""
    code = re.sub(r"(#include|//).*", "", source(f"{folder}/rules.hpp"))
    return names(source(f"{folder}/*.hpp"), *set(re.findall(r"\b\w+_rules\b", code)))


def listing(items: Iterable[str]) -> str:
    text = ", ".join(f"`{item}`" for item in sorted(items, key=lambda item: (item.lower(), item)))
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False)


def onnx() -> list[str]:
    text = source("onnx/*.hpp")
    qonnx = names(text, "qonnx_rules")
    domains: dict[str, list[str]] = {}
    for key in (mapped_ops("onnx") | names(text, "unary_ops")) - qonnx:
        domain, _, op = key.rpartition(".")
        domains.setdefault(domain, []).append(op)
    parts = ["## ONNX", "See [ONNX](onnx.md) for what is left uncounted."]
    for domain, ops in sorted(domains.items()):
        parts += [f"### The domain `{domain}`" if domain else "### The standard domain", listing(ops)]
    return [*parts, "### QONNX", listing(qonnx)]


def tensorflow() -> list[str]:
    text = source("tensorflow/*.hpp")
    mapped = mapped_ops("tensorflow")
    # An op that rules.hpp names itself, such as EnsureShape, is free and only borrows a rule for its shape.
    free = set(re.findall(r"\w+", source("tensorflow/rules.hpp")))
    return [
        "## TensorFlow",
        "[Calls, branches and loops](tensorflow.md) are followed too. Ops that only pass a tensor on, check it, log it"
        "\nor save it cost nothing.",
        listing(mapped),
        "These ops are uncounted. Their shapes are known, so what follows them is counted.",
        listing(names(text, "shape_rules") - mapped - free),
    ]


def tflite() -> list[str]:
    return [
        "## TensorFlow Lite",
        "[Variables, calls, branches and loops](tflite.md) are followed too.",
        listing(mapped_ops("tflite")),
    ]


def pytorch() -> list[str]:
    return [
        "## PyTorch",
        "A name without a prefix is that of an ATen op. Its rule also serves the in-place, `out=` and `_foreach_`"
        "\nforms. See [PyTorch](pytorch.md) for the ways to count a model.",
        listing(mapped_ops("torch")),
    ]


def model_types() -> list[str]:
    text = source("hub/*.hpp")
    tables = ("decoder_types", "encoder_types", "wrapper_types")
    types = sorted(row for table in tables for row in rows(text, table))
    lines = [f"| `{row[0]}` | {', '.join(HEADS[letter] for letter in row[2])} |" for row in types]
    return [
        "## Model types",
        "These are the types of a [`config.json`](language-models.md#configs). The first head of a row is its default."
        '\n"Classes" classifies a whole sequence, image or recording, and "tokens" classifies each token.'
        '\n"Answers" is question answering, and "encoder" is the encoder alone.',
        "\n".join(["| `model_type` | Heads |", "|---|---|", *lines]),
        "## GGUF architectures",
        "These are the values of `general.architecture` in a [GGUF file](language-models.md#gguf).",
        listing(names(source("hub/stored/gguf_config.hpp"), "rows")),
    ]


def page() -> str:
    parts = [
        "<!-- Generated by docs/generate/operators.py. Do not edit. -->\n# Supported ops and model types",
        "Each op on this page has a rule in its importer. A rule can still leave a node"
        " [uncounted](README.md#incomplete-counts),\nfor instance when its work depends on data. Keras's layers are on"
        " [their own page](keras.md#layers).",
    ]
    return "\n\n".join(parts + onnx() + tensorflow() + tflite() + pytorch() + model_types()) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the page is out of date")
    if not parser.parse_args().check:
        PAGE.write_text(page(), encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != page():
        sys.exit(f"{PAGE.relative_to(ROOT)} is out of date; run ./dev docs")


if __name__ == "__main__":
    main()
