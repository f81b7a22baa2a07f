"""Functions that make their own parameters. A name given twice shares them."""

from opgrad._core import (
    batch_norm,
    conv1d,
    conv2d,
    conv_transpose1d,
    conv_transpose2d,
    data_norm,
    embedding,
    group_norm,
    gru,
    instance_norm,
    layer_norm,
    linear,
    lstm,
    multi_head_attention,
    prelu,
    rms_norm,
)

__all__ = [
    "batch_norm",
    "conv1d",
    "conv2d",
    "conv_transpose1d",
    "conv_transpose2d",
    "data_norm",
    "embedding",
    "group_norm",
    "gru",
    "instance_norm",
    "layer_norm",
    "linear",
    "lstm",
    "multi_head_attention",
    "prelu",
    "rms_norm",
]
