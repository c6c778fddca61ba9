"""mentions.py COMMAND [PAGE...]: checks what the manual shows but the tests cannot run.

Each link leads to a file and a heading. In `sh` blocks and inline code, each flag of flopwise, command of ./dev, CMake
preset and path of the project exists. Inline code that begins with "--" is taken for a flag of flopwise.
"""

import functools
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from page import ROOT, Page, manual

FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")
PATH = re.compile(r"(?<![\w./-])(?:bench|cmake|docs|examples|packaging|tests)/[a-z0-9_./-]*(?![\w*])")
LANGUAGES = {"cpp", "python", "console", "sh", "text", "cmake", "json", "csv", "toml", "ini"}


@functools.cache
def help_of(*subcommand: str) -> str:
    return subprocess.check_output([sys.argv[1], *subcommand, "--help"], text=True)


def subcommands() -> list[str]:
    return re.findall(r"^  (\w+)", help_of().split("Subcommands:")[1].split("\n\n")[0], re.MULTILINE)


def flags_of(*subcommand: str) -> set[str]:
    return set(FLAG.findall(" ".join(re.findall(r"^  (-\S+(?: -\S+)*)", help_of(*subcommand), re.MULTILINE))))


@functools.cache
def anchors(path: Path) -> set[str]:
    """As GitHub makes them. It numbers a repeated heading, which makes for a brittle link, so those are left out."""
    titles = re.findall(r"^#+ (.*)$", Page(path).prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def link_faults(page: Page) -> Iterator[str]:
    for link in re.findall(r"\]\(([^)\s:]+)\)", re.sub(r"`[^`\n]*`", "", page.prose)):
        name, _, anchor = link.partition("#")
        target = (page.path.parent / name).resolve() if name else page.path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link {link} leads nowhere"


def command_faults(command: str) -> Iterator[str]:
    first, second, third, *_ = [*command.split(), "", "", ""]
    known = None
    if first.split("/")[-1] == "flopwise":
        known = flags_of() | flags_of(second if second in subcommands() else "count")
    elif first.startswith("--"):
        known = flags_of().union(*map(flags_of, subcommands()))
    elif first == "./dev" and second.islower():
        if f"command_{second}()" not in (ROOT / "dev").read_text(encoding="utf-8"):
            yield f"./dev has no command {second}"
        if second in ("bench", "fuzz") and third.islower() and not (ROOT / second / f"{third}.cpp").exists():
            yield f"there is no {second}/{third}.cpp"
    if known is not None:
        yield from (f"there is no {flag} for `{command}`" for flag in FLAG.findall(command) if flag not in known)

    presets = json.loads((ROOT / "CMakePresets.json").read_text(encoding="utf-8"))["configurePresets"]
    for preset in re.findall(r"--preset[ =](\w+)", command):
        if all(preset != one["name"] for one in presets):
            yield f"there is no preset {preset}"
    for path in PATH.findall(command):
        if not (ROOT / path).exists():
            yield f"there is no {path}"


def faults(page: Page) -> Iterator[str]:
    yield from link_faults(page)
    lines = re.findall(r"`([^`]+)`", page.prose)
    for block in page.blocks:
        if block.language not in LANGUAGES and not (block.language == "c++" and page.generated):
            yield f'line {block.line}: the tests do not know the language "{block.language}"'
        if block.language == "sh":
            if subprocess.run(["bash", "-n"], input=block.text, text=True, check=False).returncode:
                yield f"line {block.line}: bash cannot read the block"
            lines += re.sub(r"\\\n|(?<!\S)#.*", " ", block.text).splitlines()
    for command in (part for line in lines for part in re.split(r"&&|[|;]", line)):
        yield from command_faults(command)


if __name__ == "__main__":
    pages = [Page(Path(name)) for name in sys.argv[2:]] or manual()
    found = [f"{page.path}: {fault}" for page in pages for fault in faults(page)]
    sys.exit("\n".join(found) or None)
