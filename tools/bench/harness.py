"""What the benchmarks share: their command line, environment, clock and tables."""

import argparse
import math
import os
import sys
import time
from collections.abc import Callable, Mapping

# Keeps glibc from handing large blocks back between steps, which can halve a peer's speed.
WARM_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}


def make_parser(usage: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=usage, formatter_class=argparse.RawTextHelpFormatter)


def restart_unless_set(variables: Mapping[str, str]) -> None:
    """For variables that libraries read only as the process starts."""
    if not variables.keys() <= os.environ.keys():
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, **variables})


def seconds_each(step: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    return (time.perf_counter() - start) / count


def print_row(*cells: str | float) -> None:
    def text(cell: str | float) -> str:
        if isinstance(cell, str):
            return cell
        return "fails" if cell == math.inf else f"{cell:,.{1 if cell < 10 else 0}f}"

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def print_head(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")
