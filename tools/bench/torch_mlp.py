#!/usr/bin/env python3
"""The training run of tools/demo in PyTorch, to time beside it."""

import gzip
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

DATA = Path("/usr/share/datasets/fashion-mnist")


def load(split: str) -> tuple[torch.Tensor, torch.Tensor]:
    def read(name: str, header: int) -> torch.Tensor:
        contents = gzip.decompress((DATA / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(contents, np.uint8, offset=header))

    return read("images-idx3", 16).reshape(-1, 784) / 255, read("labels-idx1", 8).long()


def main() -> None:
    torch.manual_seed(0)
    (images, labels), (test_images, test_labels) = load("train"), load("t10k")
    hidden = [nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU()]
    model = nn.Sequential(*hidden, nn.Linear(256, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)
    steps = 5 * len(labels.split(128))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for epoch in range(1, 6):
        start = time.perf_counter()
        for rows in torch.randperm(len(images)).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
            optimizer.step()
            schedule.step()
        seconds = time.perf_counter() - start
        with torch.no_grad():
            accuracy = (model(test_images).argmax(1) == test_labels).float().mean()
        print(f"epoch {epoch}/5: test accuracy {100 * accuracy:.2f}%, trained in {seconds:.2f} s")


if __name__ == "__main__":
    main()
