#!/usr/bin/env python3
"""Fails if code in a page under docs/ differs from the source that it quotes.

A block quotes a file if the line `<!-- PATH -->` stands before it. On the pages that are given as
arguments, every block of C++, CMake or text proto must quote one.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^(?:<!-- (\S+) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def mistakes(page: Path, strict: bool) -> list[str]:
    text = page.read_text()
    found = []
    for block in BLOCK.finditer(text):
        source, language, code = block.groups()
        line = text.count("\n", 0, block.start()) + 1
        if source and code not in (ROOT / source).read_text():
            found.append(f"{page}:{line}: the code differs from {source}")
        if not source and strict and language in ("cpp", "cmake", "textproto"):
            found.append(f"{page}:{line}: the code names no source")
    return found


def main() -> int:
    strict = {ROOT / name for name in sys.argv[1:]}
    pages = sorted(strict | set((ROOT / "docs").glob("*.md")))
    found = [mistake for page in pages for mistake in mistakes(page, page in strict)]
    print("\n".join(found) or f"{len(pages)} pages agree with their sources")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
