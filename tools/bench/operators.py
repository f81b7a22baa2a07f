#!/usr/bin/env python3
"""Times every operator beside PyTorch, at small, large and odd shapes.

    operators.py                              all of them, from Python, in float32
    operators.py 'softmax|norm' --size odd    those whose name or family matches, with every time
    operators.py --cpp                        without Python on either side; first compiles a loop
    operators.py --size tall --size wide      short rows or few channels, and the opposite
    operators.py --dtype float64
    OPGRAD_MAX_ISA=avx2 operators.py          limits PyTorch alike

"backward" is the forward and the backward pass together. A ratio is PyTorch's time over opgrad's.
"""

import argparse
import os
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from harness import WARM_HEAP, make_parser, print_head, print_row, restart_unless_set

# A case that is this much slower than PyTorch is listed.
SLOWEST = 1.25

USUAL_SIZES = ("small", "large", "odd")

TORCH_ON_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


class Result(NamedTuple):
    family: str
    name: str
    size: str
    direction: str
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        times = f"{self.ours * 1e6:,.1f} | {self.theirs * 1e6:,.1f} | {self.ratio:.2f}x"
        return f"| {self.name} | {self.size} | {self.direction} | {times} |"


def race(timers: Sequence[Callable[[int], float]]) -> list[float]:
    """The sides take turns, and each keeps its best window. A close race goes on for longer."""
    window, patience = 3e-4, 0.03
    best = [timer(1) for timer in timers]
    spent = 0.0
    for turn in range(12):
        if turn >= (1 if spent > patience else 3) and best[1] > 1.1 * best[0]:
            break
        for side, timer in enumerate(timers):
            count = 1 + int(window / best[side])
            if best[side] < 10 * window:
                timer(1)  # Takes the caches back from the other side.
            seconds = timer(count)
            best[side] = min(best[side], seconds / count)
            spent += seconds
    return best


def sweep(args: argparse.Namespace) -> Iterator[Result]:
    import torch
    from operators_cases import FAMILIES, SIZES
    from operators_sides import COUNTERPARTS, timers

    torch.set_default_dtype(getattr(torch, args.dtype))
    timed = {case.op for family in FAMILIES for case in family(SIZES["small"])}
    if missing := {*COUNTERPARTS.TABLE, *COUNTERPARTS.OPTIMIZERS} - timed:
        sys.exit(f"operators_cases.py has no case for {', '.join(sorted(missing))}")
    for family in FAMILIES:
        for size in args.size or USUAL_SIZES:
            for case in family(SIZES[size]):
                name = f"{case.op} {case.use}".strip()
                if args.pattern != family.__name__ and not re.match(args.pattern, name):
                    continue
                for direction in ("forward", "backward"):
                    if sides := timers(case, args.dtype, direction == "backward", args.cpp):
                        yield Result(family.__name__, name, size, direction, *race(sides))


def print_means(results: list[Result]) -> None:
    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in sorted(results, key=lambda result: result.direction == "backward"):
        for column in (f"{result.size} {result.direction}", "all"):
            ratios[result.family][column].append(result.ratio)
            ratios["all"][column].append(result.ratio)
    ratios["all"] = ratios.pop("all")
    columns = [*(column for column in ratios["all"] if column != "all"), "all"]
    print()
    print_head("family", *columns)
    for family, row in ratios.items():
        cells = [f"{geometric_mean(row[column]):.2f}" if row[column] else "" for column in columns]
        print_row(family, *cells)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a family, or the start of a name")
    parser.add_argument("--size", action="append", choices=[*USUAL_SIZES, "tall", "wide"])
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    parser.add_argument("--cpp", action="store_true")
    args = parser.parse_args()
    limited = os.environ.get("OPGRAD_MAX_ISA") == "avx2"
    restart_unless_set(WARM_HEAP | (TORCH_ON_AVX2 if limited else {}))
    warnings.simplefilter("ignore", UserWarning)

    print_head("case", "size", "pass", "opgrad, us", "PyTorch, us", "ratio")
    results = []
    for result in sweep(args):
        results.append(result)
        if args.pattern or result.ratio < 1 / SLOWEST:
            print(result, flush=True)
    if not results:
        sys.exit(f"no family is {args.pattern!r}, and no case starts with it")
    print_means(results)
    slower = sum(result.ratio < 1 / SLOWEST for result in results)
    print(f"\nGeometric means. {slower} of {len(results)} cases are over {SLOWEST}x slower.")


if __name__ == "__main__":
    main()
