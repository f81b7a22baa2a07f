#!/usr/bin/env python3
"""Times imported ONNX models: inference beside ONNX Runtime, and fine-tuning beside PyTorch.

    onnx_models.py infer                      a table of every file
    onnx_models.py train minilm-default       or of some
    onnx_models.py infer resnet18-default --batch 1
    onnx_models.py train distilgpt2-default --profile      where opgrad's time goes

A fine-tuning step is the forward pass, cross-entropy, the backward pass and AdamW on every weight.
"""

import os
import re
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import WARM_HEAP, make_parser, print_head, print_row, restart_unless_set
from numpy.typing import NDArray
from real_models import EXPORTED, FILES, Feeds, feeds_of, onnx_file, torch_twin

import opgrad as og

Step = Callable[[], Any]

# The batch, and the side of an image or the length of a text.
SIZES = {"resnet18": (8, 224), "minilm": (8, 128), "distilgpt2": (4, 128)}
LEARNING_RATE = 1e-5
THREADS = len(os.sched_getaffinity(0))


def class_scores(name: str, output: Any) -> Any:
    """A row for each label. MiniLM has no head, so its first token's features stand in."""
    return output[:, 0] if name == "minilm" else output.reshape(-1, output.shape[-1])


def labels_of(name: str, batch: int, size: int) -> NDArray[Any]:
    return np.random.default_rng(1).integers(0, 384, batch * (size if name == "distilgpt2" else 1))


class Ours:
    def __init__(self, name: str, by: str, feeds: Feeds, labels: NDArray[Any] | None) -> None:
        program, scope = og.from_onnx(onnx_file(name, by))
        self.feeds = dict(feeds)
        self.result = program.var("last_hidden_state" if name == "minilm" else "logits")
        if labels is not None:
            self.feeds["labels"] = labels
            scores = class_scores(name, self.result)
            self.result = og.ops.cross_entropy(scores, program.input("labels", [-1], "int64"))
            og.minimize(self.result, og.AdamW(LEARNING_RATE))
        self.executor = og.Executor(program, scope, threads=THREADS)

    def __call__(self) -> Any:
        return self.executor.run(self.feeds, [self.result])[0]

    def print_profile(self, runs: int, rows: int) -> None:
        """Steps of the same ops and result shapes are added up."""
        self()
        profiles = [self.executor.profile(self.feeds, [self.result]) for _ in range(runs)]
        groups: dict[str, NDArray[Any]] = defaultdict(lambda: np.zeros(3))
        for same in zip(*profiles, strict=True):
            seconds = statistics.median(step.seconds for step in same)
            ops, _, results = same[0].label.partition(" -> ")
            shapes = dict.fromkeys(re.findall(r"\[[\d, ]*\]", results))
            groups[" ".join([ops, *shapes])] += np.array([seconds, same[0].flops, 1])
        print(f"{sum(groups.values(), np.zeros(3))[0] * 1e3:8.2f} ms in {len(profiles[0])} steps")
        for label in sorted(groups, key=lambda label: -groups[label][0])[:rows]:
            seconds, flops, count = groups[label]
            rate = f"{flops / seconds / 1e9:4.0f} GFLOP/s" if flops else ""
            print(f"{seconds * 1e3:8.2f} ms {count:4.0f}x {rate:>12}  {label[:120]}")


def runtime_step(name: str, by: str, feeds: Feeds) -> Step:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(onnx_file(name, by), options)
    return lambda: session.run(None, feeds)[0]


def torch_step(name: str, by: str, feeds: Feeds, labels: NDArray[Any], fused: bool) -> Step:
    import torch

    torch.set_num_threads(THREADS)
    model = torch_twin(name, by)
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=fused)

    def step() -> Any:
        optimizer.zero_grad()
        scores = class_scores(name, model(*map(torch.from_numpy, feeds.values())))
        loss = torch.nn.functional.cross_entropy(scores, torch.from_numpy(labels))
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def milliseconds(steps: list[Step], rounds: int) -> list[float]:
    """The median of each, over turns of 0.2 s or one step. Their first two results must agree."""
    results = [np.array([step(), step()]) for step in steps]
    for theirs in results[1:]:
        if np.abs(results[0] - theirs).max() > 1e-3 * np.abs(theirs).max():
            sys.exit(f"the results differ: {results[0]} against {theirs}")
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(rounds):
        for step, own in zip(steps, times, strict=True):
            time.sleep(0.1)  # Lets the last library's threads stop spinning.
            end = time.perf_counter() + 0.2
            while (start := time.perf_counter()) < end:
                step()
                own.append(time.perf_counter() - start)
    return [statistics.median(own) * 1e3 for own in times]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("action", choices=["infer", "train"])
    parser.add_argument("files", nargs="*", help=", ".join(map("-".join, FILES)))
    parser.add_argument("--batch", type=int)
    parser.add_argument("--size", type=int, help="an image's side, or a text's length")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--profile", type=int, nargs="?", const=20, metavar="ROWS")
    args = parser.parse_args()
    restart_unless_set(WARM_HEAP)
    trains = args.action == "train"
    known = {"-".join(file): file for file in (EXPORTED if trains else FILES)}
    if not known.keys() >= set(args.files):
        parser.error(f"the files to {args.action} are {', '.join(known)}")
    if not args.profile:
        peers = ["PyTorch", "PyTorch, fused AdamW"] if trains else ["ONNX Runtime"]
        print_head("File", "Input", "opgrad", *peers, f"Against {peers[0]}")
    for file in args.files or known:
        name, by = known[file]
        batch, size = args.batch or SIZES[name][0], args.size or SIZES[name][1]
        feeds, labels = feeds_of(name, by, batch, size), labels_of(name, batch, size)
        ours = Ours(name, by, feeds, labels if trains else None)
        if args.profile:
            print(f"\n{file}, {batch} x {size}")
            ours.print_profile(args.rounds, args.profile)
            continue
        if trains:
            theirs = [torch_step(name, by, feeds, labels, fused) for fused in (False, True)]
        else:
            theirs = [runtime_step(name, by, feeds)]
        times = milliseconds([ours, *theirs], args.rounds)
        cells = (f"{ms:,.1f}" for ms in times)
        print_row(file, f"{batch} x {size}", *cells, f"{times[1] / times[0]:.2f}x")


if __name__ == "__main__":
    main()
