#!/usr/bin/env python3
"""Usage: api.py PUBLIC_HEADERS LIBRARY

Fails if the library exports more or less than it should, or if the manual or an example names a
header that is not installed. tools/cmake/api.cmake decides both.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OURS = re.compile(r"_Z(T.)?NK?6opgrad|_ZN6google8protobuf5Arena.*6opgrad|.*_opgrad_2fproto|OPGRAD_")
INTERNALS = ("ArenaLayout", "BackwardPass", "Simplifier", "TileProgram", "MultiplyTiles")


def symbols(library: str, *options: str) -> list[str]:
    command = ["nm", "--format=just-symbols", *options, library]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def export_mistakes(library: str, headers: list[str]) -> Iterator[str]:
    exported = symbols(library, "--dynamic", "--defined-only")
    yield from (f"{name} is exported" for name in exported if not OURS.match(name))
    for internal in INTERNALS:
        if any(internal in name for name in exported):
            yield f"{internal} is exported"
    if any("FlagRegisterer" in name for name in symbols(library, "--dynamic")):
        yield "the library defines a flag"

    code = "".join((ROOT / header).read_text() for header in headers)
    declared = set(re.findall(r"^[\w\[](?!nline|onstexpr)[^\n(/]*\b(\w+)\([^{};]*\);", code, re.M))
    hidden = set(symbols(library, "--defined-only")) - {name.split("@")[0] for name in exported}
    for symbol in hidden:
        # Neither a template nor a part that the compiler has split off.
        found = re.fullmatch(r"_ZN6opgrad\d+([A-Za-z0-9]+?)(B5cxx11)?E\w+", symbol)
        if found and found[1] in declared:
            yield f"{found[1]} is declared in a public header, but {symbol} is not exported"


def header_mistakes(headers: list[str]) -> Iterator[str]:
    pages = [page for page in ROOT.glob("docs/*.md") if page.name != "architecture.md"]
    for path in [ROOT / "README.md", *pages, *ROOT.glob("examples/**/*.cc")]:
        for header in re.findall(r"\b(?:framework|operators|tools)/[\w/]+\.h\b", path.read_text()):
            if header not in headers:
                yield f"{path} names {header}, which is not installed"


def main() -> int:
    headers = Path(sys.argv[1]).read_text().split()
    found = [*export_mistakes(sys.argv[2], headers), *header_mistakes(headers)]
    print("\n".join(found) or f"{len(headers)} public headers agree with the exports")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
