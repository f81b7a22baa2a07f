#!/usr/bin/env python3
"""Times one training step (forward, backward, update) of a workload in opgrad, PyTorch and JAX.

    peers.py time mlp batch=100 width=300     one JSON line a peer, each in a process of its own
    peers.py time mlp --peer opgrad
    peers.py compare [mlp batch=100]          tables of all workloads, or one, with the ratios
    peers.py dump mlp DIR                     params.npz, batch.npz and the first five losses

With conda-forge's PyTorch, preload its libsleef, or torch.compile falls back to scalar code.
The tuned forms of PyTorch cannot run burgers.
"""

import json
import math
import resource
import statistics
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from harness import WARM_HEAP, make_parser, print_head, print_row, restart_unless_set, seconds_each
from workloads import WORKLOADS, Step, Workload

PEAK = Path(__file__).parents[2] / "build/tests/peak"
FIGURES = ("step_us", "first_step_ms", "peak_mb")

# The library, and the options of its step. A process imports only the one that it times.
PEERS: dict[str, tuple[str, dict[str, bool]]] = {
    "opgrad": ("opgrad", {}),
    "torch": ("torch", {}),
    "torch-onednn": ("torch", {"onednn": True}),
    "torch-compile": ("torch", {"compiled": True}),
    "jax": ("jax", {}),
}


def make_step(peer: str, work: Workload) -> Step:
    library, options = PEERS[peer]
    step: Step = getattr(import_module(f"{library}_peer"), f"{library}_step")(work, **options)
    return step


def measure(step: Step) -> dict[str, Any]:
    """The first step with its compilation, then the median of nine windows of about 0.1 s."""
    start = time.perf_counter()
    losses = [step()]
    first = time.perf_counter() - start
    losses += [step() for _ in range(4)]
    count = max(1, round(0.1 / seconds_each(step, 3)))
    median = statistics.median(seconds_each(step, count) for _ in range(9))
    return {
        "step_us": round(median * 1e6, 1),
        "first_step_ms": round(first * 1e3, 1),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        "losses": losses,
    }


def time_apart(workload: str, sizes: list[str], peer: str) -> dict[str, Any]:
    command = [sys.executable, __file__, "time", workload, *sizes, "--peer", peer]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode:
        return {"workload": workload, "peer": peer, "error": run.stderr.strip()[-200:]}
    result: dict[str, Any] = json.loads(run.stdout)
    return result


def peak_gflops() -> float:
    return float(subprocess.run([PEAK], capture_output=True, text=True, check=True).stdout)


def take_turns(workload: str, sizes: list[str], peers: list[str], rounds: int) -> dict[str, Any]:
    """Each peer's best of every figure, and the best peak. Losses must agree with opgrad's."""
    best: dict[str, Any] = {peer: dict.fromkeys(FIGURES, math.inf) for peer in peers}
    best["peak"] = 0.0
    for _ in range(rounds):
        best["peak"] = max(best["peak"], peak_gflops())
        ours, *theirs = (time_apart(workload, sizes, peer) for peer in peers)
        if "error" in ours:
            sys.exit(f"opgrad failed on {workload}: {ours['error']}")
        if all("error" in run for run in theirs):
            sys.exit(f"no peer ran {workload}: {theirs[0]['error']}")
        for run in (run for run in (ours, *theirs) if "error" not in run):
            if not np.allclose(run["losses"], ours["losses"], rtol=1e-4, atol=0):
                sys.exit(f"the losses differ: {run} against {ours}")
            best[run["peer"]] = {key: min(best[run["peer"]][key], run[key]) for key in FIGURES}
        best["gflop"] = ours["matrix_gflop"]
    return best


def compare(workloads: list[str], sizes: list[str], others: list[str], rounds: int) -> None:
    peers = ["opgrad", *(peer for peer in others if peer != "opgrad")]
    print_head("us a step", *peers, "against the fastest", "share of the peak")
    results, ratios = {}, []
    for workload in workloads:
        best = results[workload] = take_turns(workload, sizes, peers, rounds)
        ours, *theirs = (best[peer]["step_us"] for peer in peers)
        ratios.append(min(theirs) / ours)
        share = best["gflop"] / (ours * 1e-6) / best["peak"]
        print_row(workload, ours, *theirs, f"{ratios[-1]:.2f}x", f"{share:.0%}")
    peaks = [best["peak"] for best in results.values()]
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}x.", end=" ")
    print(f"Multiply-add peak: {min(peaks):.0f} to {max(peaks):.0f} GFLOP/s.")
    for key, title in (("first_step_ms", "first step, ms"), ("peak_mb", "peak memory, MB")):
        print()
        print_head(title, *peers)
        for workload, best in results.items():
            print_row(workload, *(best[peer][key] for peer in peers))


def dump(work: Workload, step: Step, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "params.npz", allow_pickle=False, **work.params)
    np.savez(folder / "batch.npz", allow_pickle=False, **work.batch)
    (folder / "losses.json").write_text(json.dumps([step() for _ in range(5)]))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("action", choices=["time", "compare", "dump"])
    parser.add_argument("workload", choices=WORKLOADS, nargs="?")
    parser.add_argument("rest", nargs="*", metavar="DIR or size=value")
    parser.add_argument("--peer", choices=PEERS)
    parser.add_argument("--rounds", type=int, default=2, help="of compare")
    parser.add_argument("--against", choices=PEERS, nargs="+", default=PEERS, help="of compare")
    args = parser.parse_args()
    restart_unless_set(WARM_HEAP)
    sizes = [word for word in args.rest if "=" in word]
    folders = [word for word in args.rest if "=" not in word]
    if args.action == "compare":
        workloads = [args.workload] if args.workload else list(WORKLOADS)
        compare(workloads, sizes, args.against, args.rounds)
        return
    if not args.workload or len(folders) != (args.action == "dump"):
        parser.error("time needs a workload, and dump also one folder to write to")
    if args.action == "time" and not args.peer:
        for peer in PEERS:
            print(json.dumps(time_apart(args.workload, sizes, peer)), flush=True)
        return
    values = {key: int(value) for key, value in (size.split("=") for size in sizes)}
    work = WORKLOADS[args.workload](np.random.default_rng(0), **values)
    step = make_step(args.peer or "torch", work)
    if args.action == "dump":
        dump(work, step, Path(folders[0]))
        return
    head = {"workload": args.workload, "peer": args.peer, "matrix_gflop": work.matrix_flops / 1e9}
    print(json.dumps(head | measure(step)))


if __name__ == "__main__":
    main()
