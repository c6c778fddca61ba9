"""Checks that every public header compiles alone. The arguments are the compiler flags of Eigen and of LibTorch.

Flags are separated by commas. Without LibTorch's, the headers that need it are skipped. A header that holds only
`detail` is compiled as part of those that include it, or alone if none does or FLOPWISE_EVERY_HEADER is set.

Parsing everything below each of several hundred headers would take many minutes. So the headers that many others
build on are precompiled, and each header is given the largest of those that it includes anyway.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
TORCH_FLAGS = [flag for flags in sys.argv[2:] for flag in flags.split(",")]
EVERY_HEADER = sorted(path.relative_to(INCLUDE).as_posix() for path in INCLUDE.rglob("*.hpp"))
HEADERS = [header for header in EVERY_HEADER if TORCH_FLAGS or "libtorch" not in header]
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
SKIPPED = 77

# Rough costs, in lines of our own code: of other people's headers, and of writing a precompiled header.
FOREIGN_LINES = {"Eigen/Core": 6000, "nlohmann/json.hpp": 6000, "filesystem": 1500, "string": 1500, "regex": 2000}
FOREIGN_LINES["ATen/core/ivalue.h"] = 15000
PRECOMPILE_FACTOR = 2


@cache
def includes(header: str) -> frozenset[str]:
    """The header and all that it includes, directly or not. Of those under a condition, only an *_inl.hpp."""
    found = {header}
    if header in HEADERS:
        text = (INCLUDE / header).read_text()
        text = re.sub(r"^#if(?!ndef FLOPWISE_COMPILED).*?^#endif", "", text, flags=re.MULTILINE | re.DOTALL)
        for name in re.findall(r'^#include [<"]([^>"]+)', text, flags=re.MULTILINE):
            found |= includes(name)
    return frozenset(found)


@cache
def own_lines(header: str) -> int:
    return (INCLUDE / header).read_text().count("\n") if header in HEADERS else FOREIGN_LINES.get(header, 0)


@cache
def weight(header: str) -> int:
    return sum(own_lines(name) for name in includes(header))


def is_public(header: str) -> bool:
    namespaces = re.findall(r"^namespace ([\w:]+)", (INCLUDE / header).read_text(), flags=re.MULTILINE)
    return not namespaces or any("detail" not in name.split("::") for name in namespaces)


def choose_headers() -> list[str]:
    public = {header for header in HEADERS if is_public(header) or os.environ.get("FLOPWISE_EVERY_HEADER")}
    reached = {name for header in public for name in includes(header)}
    return [header for header in HEADERS if header in public or header not in reached]


def choose_bases(checked: list[str]) -> dict[str, str]:
    """For each header that gets one, the header to precompile for it. Adds bases while they pay for themselves."""
    base_of: dict[str, str] = {}
    users = {base: [header for header in checked if base in includes(header)] for base in HEADERS}

    def saving(base: str, user: str) -> int:
        return max(0, weight(base) - (weight(base_of[user]) if user in base_of else 0))

    def gain(base: str) -> int:
        return sum(saving(base, user) for user in users[base]) - PRECOMPILE_FACTOR * weight(base)

    while gain(best := max(HEADERS, key=gain)) > 0:
        base_of.update({user: best for user in users[best] if saving(best, user) > 0})
    return base_of


def main() -> int:
    if shutil.which("clang++") is None:
        print("Skipped: clang++ is not installed")
        return SKIPPED
    command = ["clang++", "-std=c++20", f"-I{INCLUDE}", *WARNINGS, *sys.argv[1].split(","), *TORCH_FLAGS]
    if skipped := sorted(set(EVERY_HEADER) - set(HEADERS)):
        print(f"Skipped, as FLOPWISE_TORCH_DIR is not set: {', '.join(skipped)}")
    checked = choose_headers()
    base_of = choose_bases(checked)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:

        def source(header: str) -> Path:
            return Path(scratch, header.replace("/", "-"))

        def compiles(header: str, *flags: str) -> bool:
            result = subprocess.run([*command, *flags, source(header)], capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(f"{header} does not compile alone:\n{result.stderr}")
            return result.returncode == 0

        def precompile(base: str) -> bool:
            return compiles(base, "-fpch-instantiate-templates", "-o", f"{source(base)}.pch", "-xc++-header")

        def check(header: str) -> bool:
            base = ["-include-pch", f"{source(base_of[header])}.pch"] if header in base_of else []
            return compiles(header, *base, "-fsyntax-only", "-xc++")

        def check_compiled(header: str) -> bool:
            return compiles(header, "-DFLOPWISE_COMPILED", "-fsyntax-only", "-xc++")

        for header in HEADERS:
            source(header).write_text(f"#include <{header}>\n" * 2)
        bases = set(base_of.values())
        failed = {base for base, passed in zip(bases, pool.map(precompile, bases)) if not passed}
        rest = [header for header in checked if header not in bases and base_of.get(header) not in failed]
        two_ways = [header for header in HEADERS if "FLOPWISE_COMPILED" in (INCLUDE / header).read_text()]
        if not all([*pool.map(check, rest), *pool.map(check_compiled, two_ways)]) or failed:
            return 1
    print(f"{len(checked)} headers compile alone, on {len(bases)} precompiled ones")
    return 0


if __name__ == "__main__":
    sys.exit(main())
