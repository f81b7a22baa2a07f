#!/usr/bin/env python3
"""Compiles each file that uses Highway for aarch64, with the flags that it has in build/.

Arguments are patterns, which choose among the files.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
HIGHWAY = re.compile(r"#include .*(<hwy/|-inl\.h|/dispatch\.h)")


def compiles(entry: dict[str, str]) -> bool:
    _, *flags = shlex.split(entry["command"])
    flags[flags.index("-o") + 1] = os.devnull
    flags += re.findall("OPGRAD_AARCH64_FLAG:STRING=(.*)", (BUILD / "CMakeCache.txt").read_text())
    # Highway's headers are the same on every machine.
    command = ["aarch64-linux-gnu-g++", *flags, "-idirafter", "/usr/include"]
    return subprocess.run(command, cwd=entry["directory"], check=False).returncode == 0


def main() -> int:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    # Generated sources hold no vector code, and may not have been made yet.
    entries = [entry for entry in entries if not Path(entry["file"]).is_relative_to(BUILD)]
    entries = [entry for entry in entries if HIGHWAY.search(Path(entry["file"]).read_text())]
    entries = [entry for entry in entries if re.search("|".join(sys.argv[1:]), entry["file"])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = list(pool.map(compiles, entries)).count(False)
    print(f"aarch64: {len(entries)} files, {failed} failed")
    return 1 if failed or not entries else 0


if __name__ == "__main__":
    sys.exit(main())
