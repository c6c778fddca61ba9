"""What the generators of a single page share: writing it, or checking that it is up to date."""

import argparse
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def parser_of(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the page is out of date")
    return parser


def deliver(path: Path, text: str, *, check: bool) -> None:
    if not check:
        path.write_text(text, encoding="utf-8")
    elif not path.exists() or path.read_text(encoding="utf-8") != text:
        sys.exit(f"{path.relative_to(ROOT)} is out of date; run ./dev docs")
