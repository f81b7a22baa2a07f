#!/usr/bin/env python3
"""Runs clang-tidy on the given .cc files, or on all that the build compiles.

A file that has passed is skipped until it, a project header that it includes, the configuration or
clang-tidy changes. The verdicts are kept in the user's cache folder, for every clone to share.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "opgrad" / "clang-tidy"
CLANG_TIDY = "clang-tidy-19"
INCLUDE = re.compile(r'^#include "opgrad/(.+)"', re.MULTILINE)


@cache
def includes(path: Path) -> list[Path]:
    names = INCLUDE.findall(path.read_text())
    return [ROOT / name.replace(".pb.h", ".proto") for name in names]


def fingerprint(source: Path, salt: bytes) -> str:
    seen: set[Path] = set()
    pending = [source]
    while pending:
        path = pending.pop()
        if path not in seen and path.exists():
            seen.add(path)
            pending += includes(path)
    return hashlib.sha256(salt + b"".join(path.read_bytes() for path in sorted(seen))).hexdigest()


def check(source: Path, salt: bytes) -> bool:
    verdict = PASSED / fingerprint(source, salt)
    if verdict.exists():
        return True
    command = [CLANG_TIDY, "--quiet", "--extra-arg=-w", "-p", str(BUILD), str(source)]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        print(run.stdout or run.stderr, flush=True)
        return False
    verdict.touch()
    return True


def main() -> int:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    compiled = {Path(entry["file"]) for entry in entries}
    sources = [Path(name).resolve() for name in sys.argv[1:]]
    sources = sources or sorted(path for path in compiled if BUILD not in path.parents)
    version = subprocess.run([CLANG_TIDY, "--version"], capture_output=True, check=True).stdout
    salt = version + (ROOT / ".clang-tidy").read_bytes()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = list(pool.map(lambda source: check(source, salt), sources)).count(False)
    print(f"clang-tidy: {len(sources)} files, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
