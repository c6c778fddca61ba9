"""Runs a page of the manual from top to bottom in an empty folder, and compares what it prints with what it says.

    cpp       a whole program, built beforehand from what programs.py wrote
    python    run in one namespace for the page
    console   each line after "$ " is run by bash, and the lines below it are what it prints

In what is printed, "..." stands for any text of a line or, alone, for any lines. page.py lists the comments.
"""

import argparse
import contextlib
import importlib.util
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from page import ROOT, Block, Page


def trimmed(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().splitlines()]


def matches(expected: str, printed: str) -> bool:
    lines = (
        r"(?:.*\n)*" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in trimmed(expected)
    )
    return re.fullmatch("".join(lines), "".join(line + "\n" for line in trimmed(printed))) is not None


class Run:
    def __init__(self, page: Page, programs: Path, reference: Path | None) -> None:
        self.page = page
        self.reference = reference
        self.programs = {block.line: programs / name for name, block in page.programs().items()}
        self.namespace: dict[str, object] = {"__name__": "__main__"}
        self.printed: str | None = None  # By the last program, unless it was skipped.
        self.failed = False

    def fail(self, block: Block, message: str) -> None:
        print(f"{self.page.path}:{block.line}: {message}")
        self.failed = True

    def compare(self, block: Block, expected: str, printed: str) -> None:
        if not matches(expected, printed):
            self.fail(block, f"the page says:\n{expected}\nbut this is printed:\n{printed}")

    def lacks(self, block: Block) -> list[str]:
        if block.said("reference") and not self.reference:
            return ["the reference data"]
        if block.language == "cpp":
            return [] if self.programs[block.line].exists() else block.needs
        modules = ["flopwise"] * (block.language == "python") + block.needs
        return [module for module in modules if importlib.util.find_spec(module) is None]

    def python(self, block: Block) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            code = compile("\n" * block.line + block.text, self.page.path, "exec")
            exec(code, self.namespace)  # noqa: S102  The code is our own manual's.
        return printed.getvalue()

    def console(self, block: Block) -> None:
        commands = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)
        if not block.text.startswith("$ "):
            self.fail(block, 'a console block begins with "$ "')
        statuses = set()
        for command, expected in commands:
            # A reader such as `head` may close its pipe early, so only the last command's status counts.
            result = subprocess.run(
                ["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
            )
            statuses.add(result.returncode)
            if result.returncode not in [0, *map(int, block.said("status"))]:
                self.fail(block, f"{command} ends with status {result.returncode}:\n{result.stdout}")
            elif expected.strip():
                self.compare(block, expected, result.stdout)
        for status in set(map(int, block.said("status"))) - statuses:
            self.fail(block, f"no command ends with status {status}")

    def run(self, block: Block) -> bool:
        """Returns whether the page can go on, which it cannot without a file that later blocks use."""
        for words in block.said("file"):
            source, name = words.split(" as ")
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, name)
        if self.reference:
            for source, name in (words.split(" as ") for words in block.said("reference")):
                shutil.copyfile(self.reference / source, name)
        for name in block.said("save"):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(block.text, encoding="utf-8")

        if block.said("output"):
            if self.printed is not None:
                self.compare(block, block.text, self.printed)
        elif lacking := self.lacks(block):
            print(f"SKIPPED [1] {self.page.path.relative_to(ROOT)}:{block.line}: needs {', '.join(lacking)}")
            self.printed = None
            return not (block.said("reference") or block.said("program"))
        elif names := block.said("program"):
            shutil.copy(self.programs[block.line], names[0])
        elif block.language == "cpp":
            self.printed = subprocess.check_output([self.programs[block.line]], text=True)
        elif block.language == "python":
            self.printed = self.python(block)
        elif block.language == "console":
            self.console(block)
        return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("page", type=Path)
    parser.add_argument("--command", type=Path, required=True, help="the flopwise command")
    parser.add_argument("--programs", type=Path, required=True, help="the folder of the built C++ programs")
    parser.add_argument("--reference", default="", help="the folder of the reference data, if there is one")
    arguments = parser.parse_args()
    os.environ["BENCHMARK_MIN_TIME"] = "0.01"  # Google Benchmark's seconds for each case.
    os.environ["PATH"] = f"{arguments.command.resolve().parent}{os.pathsep}{os.environ['PATH']}"
    reference = Path(arguments.reference).resolve() if arguments.reference else None
    run = Run(Page(arguments.page), arguments.programs.resolve(), reference)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for block in run.page.blocks:
            if not run.run(block):
                break
    return run.failed


if __name__ == "__main__":
    sys.exit(main())
