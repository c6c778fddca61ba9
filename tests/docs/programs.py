"""programs.py FOLDER: writes each C++ program of the manual there, and prints its name and what it needs."""

import sys
from pathlib import Path

from page import manual

for page in manual():
    for name, block in page.programs().items():
        source = Path(sys.argv[1], f"{name}.cpp")
        # An unchanged program is not compiled again.
        if not source.exists() or source.read_text(encoding="utf-8") != block.text:
            source.write_text(block.text, encoding="utf-8")
        print(name, *block.needs)
