"""One case of operators_cases.py as a step in opgrad, and as the same step in PyTorch.

A step gives the outputs, and for "backward" also the inputs' gradients. Both sides
leave results in memory of their own: where PyTorch gives a broadcast, or a view of an input, it is
copied.
"""

import sys
import timeit
import zlib
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from operators_cases import Case, Values
from torch.utils._python_dispatch import TorchDispatchMode

import opgrad as og

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests" / "peers"))
COUNTERPARTS = import_module("torch_test")
leaves = import_module("differential").leaves

# The seconds that a number of steps take.
Timer = Callable[[int], float]

# Calls PyTorch's dispatcher with recorded arguments. That is less than libtorch has to do, since
# autograd keeps no books. The step's results live to its end, as opgrad's do.
REPLAY = """
#include <chrono>
#include <torch/csrc/jit/python/pybind_utils.h>

struct Replay {
  void Add(const char* name, const char* overload, py::args args, py::kwargs kwargs) {
    const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
    const torch::jit::ToIValueAllowNumbersAsTensors numbers(true);
    calls.push_back({op, torch::jit::createStackForSchema(op.schema(), args, kwargs, {})});
  }
  void Keep(int call) { calls[call].kept = true; }
  double Time(int count) const {
    const c10::AutoGradMode mode(false);
    torch::jit::Stack stack, results;
    const auto start = std::chrono::steady_clock::now();
    while (count-- > 0) {
      for (const auto& [op, arguments, kept] : calls) {
        op.callBoxed(stack = arguments);
        if (kept) std::move(stack.begin(), stack.end(), std::back_inserter(results));
      }
      results.clear();
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  struct Call {
    c10::OperatorHandle op;
    torch::jit::Stack arguments;
    bool kept = false;
  };
  std::vector<Call> calls;
};

PYBIND11_MODULE(replay, m) {
  py::class_<Replay> type(m, "Replay");
  type.def(py::init()).def("add", &Replay::Add).def("keep", &Replay::Keep);
  type.def("time", &Replay::Time);
}
"""


@cache
def replay_module() -> Any:
    folder = ROOT / "build" / "torch-replay"
    folder.mkdir(parents=True, exist_ok=True)
    return import_module("torch.utils.cpp_extension").load_inline(
        "replay", REPLAY, extra_cflags=["-O1"], build_directory=folder, no_implicit_headers=True
    )


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.replay = replay_module().Replay()
        self.outputs: list[Any] = []  # Of each call.

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = op(*args, **kwargs or {})
        if op is not torch.ops.aten.detach.default:  # The recording itself adds these.
            self.replay.add(op._schema.name, op._schema.overload_name, *args, **kwargs or {})
            self.outputs.append(output)
        return output

    def keep(self, results: Any) -> None:
        def storages(tree: Any) -> set[int]:
            return {storage_of(y) for y in leaves(tree) if isinstance(y, torch.Tensor)}

        for call, output in enumerate(self.outputs):
            if storages(output) & storages(results):
                self.replay.keep(call)


@cache
def draw(shape: tuple[int, ...], low: float, high: float, dtype: str, number: int) -> Any:
    """Aligned as PyTorch's own tensors are, and shared by both sides."""
    random = np.random.default_rng(zlib.crc32(f"{shape} {number}".encode()))
    values = random.uniform(low, high, shape)
    return torch.tensor((values > 0 if dtype == "bool" else values).astype(dtype))


def tensors_of(case: Case, dtype: str) -> list[Any]:
    numbers = iter(range(sys.maxsize))

    def convert(given: Any) -> Any:
        if isinstance(given, Values):
            shape, low, high, own = given
            return draw(tuple(shape), low, high, own or dtype, next(numbers)).detach()
        return [convert(each) for each in given] if isinstance(given, list) else given

    return [convert(given) for given in case.inputs]


def is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_floating_point())


def storage_of(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def is_broadcast(tensor: Any) -> bool:
    return bool(tensor.untyped_storage().nbytes() < tensor.nbytes)


class TorchSide:
    def __init__(self, case: Case, dtype: str, backward: bool) -> None:
        self.inputs = tensors_of(case, dtype)
        for position in case.state + case.fixed:  # Batch norm writes its running statistics.
            self.inputs[position] = self.inputs[position].clone()
        varying = [each for i, each in enumerate(self.inputs) if i not in case.fixed]
        self.sources = [x.requires_grad_() for x in leaves(varying) if backward and is_float(x)]
        peer = case.peer or COUNTERPARTS.TABLE[case.op].peer
        self.forward = partial(peer, *self.inputs, **{} if case.peer else case.attrs)
        self.outputs = leaves(self.forward())
        self.seeds = [
            draw(tuple(y.shape), -1, 1, str(y.dtype).removeprefix("torch."), -1 - i)
            for i, y in enumerate(self.outputs)
            if y.requires_grad
        ]

    def step(self) -> Callable[[], Any]:
        """With no more Python around the operator than the case needs."""
        step: Callable[[], Any] = self.forward
        if self.seeds:
            step = self.with_gradients
        given = [x for x in leaves([self.inputs, self.seeds]) if isinstance(x, torch.Tensor)]
        taken = {storage_of(x) for x in given}
        results = step()
        views = [storage_of(y) in taken or is_broadcast(y) for y in leaves(results)]
        if not any(views):
            return step
        packed = torch.contiguous_format
        if isinstance(results, torch.Tensor):
            return lambda: step().clone(memory_format=packed)
        return lambda: [
            y.detach().clone(memory_format=packed) if view else y
            for y, view in zip(step(), views, strict=True)
        ]

    def with_gradients(self) -> list[Any]:
        outputs = self.forward()
        outputs = [outputs] if isinstance(outputs, torch.Tensor) else outputs
        ends = outputs[: len(self.seeds)]
        return [*outputs, *torch.autograd.grad(ends, self.sources, self.seeds)]


class OpgradSide:
    def __init__(self, case: Case, theirs: TorchSide) -> None:
        self.program = og.Program()
        self.feeds: dict[og.Var | str, Any] = {}
        self.sources: list[og.Var] = []
        inputs = [self.declare(x, i in case.state) for i, x in enumerate(theirs.inputs)]
        attrs = {name: value for name, value in case.attrs.items() if value is not None}
        outputs = leaves(getattr(og.ops, case.op)(*inputs, program=self.program, **attrs))
        for position, value in zip(case.state, outputs, strict=False):
            og.assign(inputs[position], value)
        self.fetches = [] if case.state else outputs[: len(theirs.outputs)]
        if theirs.seeds:
            seeds = [self.declare(seed) for seed in theirs.seeds]
            self.fetches += og.grad(outputs[: len(seeds)], self.sources, seeds)
        self.executor = og.Executor(self.program)
        self.step = partial(self.executor.run, self.feeds, self.fetches)

    def declare(self, given: Any, is_state: bool = False) -> Any:
        if isinstance(given, list):
            return [self.declare(each) for each in given]
        if not isinstance(given, torch.Tensor):
            return given
        array = given.detach().numpy()
        if is_state:
            return self.program.state(f"state{id(given)}", array)
        var = self.program.input(f"x{len(self.feeds)}", array.shape, array.dtype)
        self.feeds[var] = array
        if given.requires_grad:
            self.sources.append(var)
        return var


def require_same(case: Case, ours: list[Any], theirs: list[Any]) -> None:
    """Only to catch a case whose sides do different work. tests/peers holds the real tolerances."""
    for array, tensor in zip(ours, theirs, strict=True):
        if array.shape != tensor.shape:
            sys.exit(f"{case.op} {case.use}: the shapes {array.shape} and {tensor.shape} differ")
        expected = tensor.detach().numpy()
        stride = array.size // 5000 * 2 + 1
        a, b = (np.float64(x.flat[::stride]) for x in (array, expected))
        if not np.abs(a - b).mean() <= 1e-2 * np.abs(b).mean():
            sys.exit(f"{case.op} {case.use}: the results differ")


def timers(case: Case, dtype: str, backward: bool, cpp: bool) -> tuple[Timer, Timer] | None:
    """opgrad's and PyTorch's, or None for the backward pass of what has no gradient."""
    if backward and case.state:
        return None
    theirs = TorchSide(case, dtype, backward)
    if backward and not theirs.seeds:
        return None
    ours, step = OpgradSide(case, theirs), theirs.forward if case.state else theirs.step()
    results = ours.step()
    if case.same:
        require_same(case, results, leaves(step()))
    if not cpp:
        return timeit.Timer(ours.step).timeit, timeit.Timer(step).timeit
    with Recorder() as recorder:
        last = step()
    recorder.keep(last)
    return partial(ours.executor.time, ours.feeds, ours.fetches), recorder.replay.time
