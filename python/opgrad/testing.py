"""The C++ test harness, for pytest. A check that fails raises AssertionError.

Each check runs in the setting that it is given, or else in all of them. Arrays of float64, NumPy's
default, take the setting's dtype; all others keep theirs.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, cast

from opgrad import _core
from opgrad._core import Setting, Var, every_setting
from opgrad._typing import ArrayLike

__all__ = [
    "OpTest",
    "Setting",
    "backend_matrix",
    "check_backward",
    "check_double_backward",
    "check_forward_mode",
    "every_setting",
]

Test = TypeVar("Test", bound=Callable[..., Any])
BySlot = Mapping[str, ArrayLike | Sequence[ArrayLike]]


def backend_matrix(test: Test) -> Test:
    """Makes a case of `test` for each back end, dtype and thread count, passed as `setting`."""
    import pytest

    return cast(Test, pytest.mark.parametrize("setting", every_setting(), ids=str)(test))


@dataclass
class OpTest:
    """A test of one operator. Its tables go by slot, and a list slot takes a list of arrays.

    Outputs are compared with `outputs`, and with what `reference` computes from the inputs.
    Gradients are compared with `gradients`, which are those for `output_gradients`, or else with
    finite differences.
    """

    op_type: str
    inputs: BySlot = field(default_factory=dict)
    attrs: Mapping[str, object] = field(default_factory=dict)
    outputs: BySlot = field(default_factory=dict)
    reference: Callable[..., Any] | None = None
    gradients: BySlot = field(default_factory=dict)
    output_gradients: BySlot = field(default_factory=dict)
    rtol: float | None = None
    atol: float | None = None
    seed: int | None = None

    def check_output(self, setting: Setting | None = None) -> Self:
        __tracebackhide__ = True
        return self._check(setting, _core.Scenario.check_output)

    def check_grad(
        self,
        setting: Setting | None = None,
        *,
        no_grad_set: Sequence[str] = (),
        outputs: Sequence[str] = (),
    ) -> Self:
        """Differentiates `outputs`, by default all, for each input that is not in `no_grad_set`."""
        __tracebackhide__ = True
        return self._check(setting, _core.Scenario.check_grad, [*no_grad_set], [*outputs])

    def check_second_order(
        self,
        setting: Setting | None = None,
        *,
        no_grad_set: Sequence[str] = (),
        outputs: Sequence[str] = (),
    ) -> Self:
        """As check_grad, for second derivatives and forward mode."""
        __tracebackhide__ = True
        return self._check(setting, _core.Scenario.check_second_order, [*no_grad_set], [*outputs])

    def check_error(self, text: str, setting: Setting | None = None) -> Self:
        """Adding or running the op must fail with a message that holds `text`."""
        __tracebackhide__ = True
        return self._check(setting, _core.Scenario.check_error, text)

    def _check(self, setting: Setting | None, check: Callable[..., str], *more: object) -> Self:
        __tracebackhide__ = True
        scenario = _core.Scenario(
            self.op_type,
            dict(self.inputs),
            dict(self.attrs),
            dict(self.outputs),
            self.reference,
            dict(self.gradients),
            dict(self.output_gradients),
            self.rtol,
            self.atol,
            self.seed,
        )
        if setting is not None and not scenario.applies(setting):
            import pytest

            pytest.skip(f"{self.op_type} has no {setting.dtype}")
        for one in [setting] if setting else filter(scenario.applies, every_setting()):
            if failure := check(scenario, one, *more):
                raise AssertionError(failure)
        return self


@dataclass(frozen=True)
class _FunctionCheck:
    """Compares derivatives of `function`, of a Var for each input, with finite differences.

    Parameters that it makes are checked too. Inputs that are `excluded` must get no gradient.
    `unknown_sizes` declares every size as -1.
    """

    _native: Callable[..., str]

    def __call__(
        self,
        function: Callable[..., Var | Sequence[Var]],
        inputs: Mapping[str, ArrayLike],
        setting: Setting | None = None,
        *,
        excluded: Sequence[str] = (),
        output_gradients: Sequence[ArrayLike] = (),
        tolerance: float | None = None,
        unknown_sizes: bool = False,
        seed: int | None = None,
    ) -> None:
        __tracebackhide__ = True
        options = [*excluded], [*output_gradients], tolerance, unknown_sizes, seed
        for one in [setting] if setting else every_setting():
            if failure := self._native(function, dict(inputs), one, *options):
                raise AssertionError(f"on {one}: {failure}")


check_backward = _FunctionCheck(_core.check_backward)
check_double_backward = _FunctionCheck(_core.check_double_backward)
check_forward_mode = _FunctionCheck(_core.check_forward_mode)
