#!/usr/bin/env python3
"""Times a training step on two single-threaded ranks of this machine against one.

    ranks.py transformer [batch=16]

Both train on the same whole batch, and must give the same losses. The peer is PyTorch's
DistributedDataParallel on Gloo, plain and with its linear layers on oneDNN.
"""

import argparse
import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from harness import WARM_HEAP, make_parser, print_head, print_row, seconds_each
from workloads import WORKLOADS, Step, Workload

PEERS = ["opgrad", "torch", "torch-onednn"]

# opgrad's ranks talk through shared memory, or as Gloo's do, by TCP over the loopback.
TRANSPORTS = {"memory": "--mca btl self,vader", "tcp": "--mca btl self,tcp"}
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --bind-to hwthread --use-hwthread-cpus "
    "--mca pml ob1 --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo"
)


def part_of(workload: str, sizes: dict[str, int], rank: int, ranks: int) -> Workload:
    whole = WORKLOADS[workload](np.random.default_rng(0), **sizes)
    batch = {name: np.split(array, ranks)[rank] for name, array in whole.batch.items()}
    part = WORKLOADS[workload](np.random.default_rng(0), **sizes | {"batch": len(batch["label"])})
    return replace(part, params=whole.params, batch=batch)


def opgrad_step(work: Workload, ranks: int) -> Step:
    from opgrad_peer import build

    import opgrad as og

    program, loss = build(work)
    executor = og.Executor(og.data_parallel(program) if ranks > 1 else program)
    return lambda: float(executor.run(work.batch, [loss])[0])


@contextmanager
def gloo_group(rank: int, ranks: int, folder: Path) -> Iterator[None]:
    """Ends Gloo's threads: one that asks for the GIL while Python exits aborts the process."""
    import torch

    store = (folder / "store").as_uri()
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=ranks)
    yield
    gc.collect()  # The model lies in a cycle, and holds the group.
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def measure(step: Step, count: int) -> dict[str, Any]:
    losses = [step() for _ in range(3)]
    seconds = statistics.median(seconds_each(step, 1) for _ in range(count))
    return {"seconds": seconds, "losses": losses}


def run_rank(args: argparse.Namespace) -> None:
    rank, ranks = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))
    sizes = {key: int(value) for key, value in (size.split("=") for size in args.sizes)}
    work = part_of(args.workload, sizes, rank, ranks)
    if args.peer == "opgrad":
        result = measure(opgrad_step(work, ranks), args.steps)
    else:
        from torch_peer import torch_step

        onednn = args.peer == "torch-onednn"
        with gloo_group(rank, ranks, args.folder) if ranks > 1 else nullcontext():
            result = measure(torch_step(work, onednn=onednn, distributed=ranks > 1), args.steps)
    (args.folder / f"{rank}.json").write_text(json.dumps(result))


def run_job(peer: str, ranks: int, transport: str) -> tuple[float, Any]:
    """The slowest rank's median step, and the first losses of the whole batch."""
    env = os.environ | WARM_HEAP | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    with tempfile.TemporaryDirectory() as folder:
        launch = f"{MPIRUN} {TRANSPORTS[transport]} -n {ranks}".split()
        words = [*sys.argv, f"--peer={peer}", f"--folder={folder}"]
        subprocess.run([*launch, sys.executable, *words], env=env, check=True)
        runs = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]
    return max(run["seconds"] for run in runs), np.mean([run["losses"] for run in runs], axis=0)


def compare(rounds: int) -> None:
    """Jobs take turns, and each keeps its best round."""
    pairs = [("opgrad", "memory"), *((peer, "tcp") for peer in PEERS)]
    jobs = [(peer, 1, "tcp") for peer in PEERS] + [(peer, 2, way) for peer, way in pairs]
    runs = [(job, *run_job(*job)) for _ in range(rounds) for job in jobs]
    for job, _, losses in runs:
        np.testing.assert_allclose(losses, runs[0][2], rtol=1e-4, err_msg=str(job))
    best = {job: min(seconds for other, seconds, _ in runs if other == job) for job in jobs}
    print_head("peer", "transport", "one rank, ms", "two ranks, ms", "speed-up")
    for peer, way in pairs:
        one, two = 1e3 * best[peer, 1, "tcp"], 1e3 * best[peer, 2, way]
        print_row(peer, way, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}x")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("workload", choices=["transformer", "mlp"])
    parser.add_argument("sizes", nargs="*", metavar="size=value")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--steps", type=int, default=15, help="that each job times")
    parser.add_argument("--peer", choices=PEERS, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        run_rank(args)
    else:
        compare(args.rounds)


if __name__ == "__main__":
    main()
