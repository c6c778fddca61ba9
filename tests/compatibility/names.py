"""Checks that each released header is still there, and still gives the public names that it gave.

    names.py record INCLUDE_FOLDER RECORD FLAGS    writes the record of those headers
    names.py check INCLUDE_FOLDER RECORD FLAGS     compares those headers with the record

FLAGS are the compiler flags of the dependencies, separated by commas. Compiling each header alone would take minutes.
So Clang reads them all once, each after its includes and followed by a marker, and lists the declarations in order.
A header gives what it and its includes declare.
"""

import re
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

SKIPPED = 77
PUBLIC_NAME = re.compile(r"^flopwise::((?:zoo::|typed::|math::)?\w+)$", re.MULTILINE)
PUBLIC_MACRO = re.compile(r"^#define (FLOPWISE_VERSION\w*)", re.MULTILINE)


def with_includes(headers: Iterable[str], folder: Path) -> list[str]:
    """The headers and all of ours that they include, each after its own includes."""
    order: list[str] = []
    seen: set[str] = set()

    def visit(header: str) -> None:
        if header not in seen:
            seen.add(header)
            for name in re.findall(r'^#include [<"](flopwise/\S+\.hpp)', (folder / header).read_text(), re.MULTILINE):
                visit(name)
            order.append(header)

    for header in headers:
        visit(header)
    return order


def declared_names(headers: Iterable[str], folder: Path, clang: list[str]) -> dict[str, set[str]]:
    """What each of the headers and of their includes itself declares in a public namespace."""
    order = with_includes(headers, folder)
    source = "".join(f"#include <{header}>\nint end_of_header_{i};\n" for i, header in enumerate(order))
    command = [*clang, "-Xclang", "-ast-list", "-xc++", "-"]
    listing = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    parts = re.split(r"^end_of_header_\d+$", listing, flags=re.MULTILINE)
    return {
        header: {*PUBLIC_NAME.findall(part), *PUBLIC_MACRO.findall((folder / header).read_text())}
        for header, part in zip(order, parts)
    }


def unusable(names: list[str], headers: list[str], clang: list[str]) -> set[str]:
    """Clang also lists namespaces, and the parameters of concepts and aliases. A using-declaration refuses those."""
    source = "".join(f"#include <{header}>\n" for header in headers) + "#line 1\n"
    source += "".join(f"namespace n{i} {{ using flopwise::{name}; }}\n" for i, name in enumerate(names))
    command = [*clang, "-ferror-limit=0", "-xc++", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True, check=False).stderr
    return {names[int(line) - 1] for line in re.findall(r"^<stdin>:(\d+):\d+: error", errors, re.MULTILINE)}


def record(folder: Path, clang: list[str]) -> str:
    """For each public header, its path and then its names, indented. An umbrella header has those of its includes."""
    headers = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.hpp"))
    declared = declared_names(headers, folder, clang)
    listed = {name for names in declared.values() for name in names if not name.startswith("FLOPWISE_")}
    left_out = unusable(sorted(listed), headers, clang)
    lines = []
    for header in headers:
        sources = with_includes([header], folder) if header.count("/") == 1 else [header]
        if names := {name for source in sources for name in declared[source]} - left_out:
            lines += [header, *textwrap.wrap(" ".join(sorted(names)), 120, initial_indent="  ", subsequent_indent="  ")]
    return "\n".join(lines) + "\n"


def faults(folder: Path, text: str, clang: list[str]) -> list[str]:
    """What the headers lack of a record."""
    released = {header: set(names) for header, *names in map(str.split, re.split(r"\n(?=\S)", text))}
    present = [header for header in released if (folder / header).is_file()]
    found = [f"{header} is gone" for header in released if header not in present]
    declared = declared_names(present, folder, clang)
    for header in present:
        if lost := released[header].difference(*(declared[source] for source in with_includes([header], folder))):
            found.append(f"{header} no longer gives {', '.join(sorted(lost))}")
    return found


def main(action: str, folder: str, record_file: str, flags: str) -> int:
    if shutil.which("clang++") is None:
        print("Skipped: clang++ is not installed")
        return SKIPPED
    clang = ["clang++", "-std=c++20", "-fsyntax-only", f"-I{folder}", *flags.split(",")]
    if action == "record":
        Path(record_file).write_text(record(Path(folder), clang))
        return 0
    found = faults(Path(folder), Path(record_file).read_text(), clang)
    print("\n".join(found) or "Every released header gives its names")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
