"""Every operator that PyTorch has, against PyTorch."""

import pytest
import torch
import torch_images
import torch_math
import torch_nn
import torch_shape
from differential import cases, check_row
from torch_optimizer_test import OPERATORS as OPTIMIZERS

import opgrad as og

TABLE = torch_math.TABLE | torch_shape.TABLE | torch_nn.TABLE | torch_images.TABLE

NO_COUNTERPART = {
    **dict.fromkeys(("bernoulli", "normal", "uniform", "random_key"), "another generator"),
    **dict.fromkeys(("data_norm", "fill_constant_batch_size_like"), "Paddle's own"),
    **dict.fromkeys(("all_gather", "all_reduce", "broadcast", "process_rank"), "ranks_test.py"),
    **dict.fromkeys(("all_reduce_start", "all_reduce_finish"), "the halves of all_reduce"),
    "accuracy": "PyTorch has no metrics",
    "all_gather_sized": "a part of all_gather",
    "argwhere": "a part of nonzero",
    "blend_pixels": "a part of grid_sample",
    "first_occurrence": "a part of sparse_adagrad",
    "hardswish_slope": "a part of hardswish's gradient",
    "merge_rows": "a part of sparse_adagrad",
    "label_mask": "a part of cross_entropy",
    "linear_recurrence": "a part of prod's gradient",
    "nms": "torchvision's; onnx_nodes_test.py compares it with ONNX Runtime",
    "normalize_index": "a part of gather and scatter",
    "recurrent_derivative": "the gradients of lstm and gru",
    "resize_taps": "a part of resize",
    "scatter_clipped": "a part of scatter and scatter_add",
    "shortcut": "a note for the planner",
    "sparse_adagrad_clipped": "a part of sparse_adagrad",
    "sparse_sgd_clipped": "a part of sparse_sgd",
    "unslice": "the gradient of slice",
}


class Torch:
    errors = (RuntimeError, IndexError, ValueError)

    @staticmethod
    def variable(array, constant):
        return torch.tensor(array.copy(), requires_grad=array.dtype.kind == "f" and not constant)

    @staticmethod
    def numpy(value):
        return value.detach().clone().numpy()

    @staticmethod
    def varies(value):
        return value.requires_grad

    @staticmethod
    def grad(outputs, inputs, seeds, again):
        return torch.autograd.grad(outputs, inputs, seeds, create_graph=again, allow_unused=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("op", "dtype"), cases(TABLE))
def test_agrees_with_pytorch(op, dtype):
    check_row(Torch, op, TABLE[op], dtype)


def test_every_operator_is_compared_or_has_a_reason():
    assert sorted([*TABLE, *OPTIMIZERS, *NO_COUNTERPART]) == sorted(dir(og.ops))
