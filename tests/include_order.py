#!/usr/bin/env python3
"""Fails if a file includes from a folder that comes after its own in docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ORDER = [
    "proto/",
    "framework/core/",
    "framework/registry/",
    "framework/graph/",
    "framework/autodiff/",
    "framework/kernel/",
    "framework/planner/",
    "framework/runtime/",
    "framework/io/",
    "framework/show/",
    "framework/testing/",
    "operators/",
    "operators/train/",
    "operators/operators.h",
    "opgrad.h",
    "tools/",
    "python/",
    "tests/",
    "tools/bench/",
]
INCLUDE = re.compile(
    r'^\s*#\s*(?:include|define HWY_TARGET_INCLUDE)\s*("|<(?=opgrad/))([^">]+)', re.M
)


def layer(path: str) -> str | None:
    """The most specific entry that holds the path. A new folder of framework/ has none."""
    return max((entry for entry in ORDER if path.startswith(entry)), key=len, default=None)


def mistake(path: str, included: str) -> str | None:
    if not included.startswith("opgrad/") or ".." in included:
        return "does not start from opgrad/"
    if included == "opgrad/version.h":
        return None
    own, other = layer(path), layer(included.removeprefix("opgrad/"))
    if own is None or other is None:
        return "involves a folder that has no place in the order"
    if ORDER.index(other) > ORDER.index(own):
        return f"comes after {own}"
    if other == "framework/testing/" and own.startswith("operators/"):
        return "is part of another library"
    return None


def main() -> int:
    folders = ("framework", "operators", "tools", "python/src")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*")]
    paths = [str(file.relative_to(ROOT)) for file in files if file.suffix in (".h", ".cc")]
    found = [
        f"{path}: {included} {problem}"
        for path in sorted(paths)
        for _, included in INCLUDE.findall((ROOT / path).read_text())
        if (problem := mistake(path, included))
    ]
    print("\n".join(found) or f"{len(paths)} files include in order")
    return 1 if found or not paths else 0


if __name__ == "__main__":
    sys.exit(main())
