import gc
import inspect
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad as og

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def in_a_record(array):
    """The same values, with a stride that is no multiple of their size."""
    records = np.zeros(array.shape, [("pad", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def line(offset):
    return f"executor_test.py:{inspect.currentframe().f_back.f_lineno + offset}"


@pytest.fixture
def switch_interval():
    usual = sys.getswitchinterval()
    yield sys.setswitchinterval
    sys.setswitchinterval(usual)


@pytest.fixture
def doubler(program):
    (program.input("x", (-1, -1)) * 2).named("y")
    return og.Executor(program)


@pytest.mark.parametrize(
    "array",
    [
        GRID,
        np.asfortranarray(GRID),
        GRID[::-1, 1::2],
        np.broadcast_to(GRID[0], (3, 6)),
        GRID[:0],
        GRID.astype(">f4"),
        in_a_record(GRID),
        np.frombuffer(b"." + GRID.tobytes(), np.float32, offset=1).reshape(4, 6),
    ],
    ids=["packed", "fortran", "steps", "broadcast", "empty", "swapped", "odd_stride", "unaligned"],
)
def test_feeds_may_have_any_layout(doubler, array):
    assert_array_equal(doubler.run({"x": array}, ["y"])[0], array * 2)


def test_feeds_may_be_dlpack_arrays_or_lists(doubler):
    assert_array_equal(doubler.run({"x": OnlyDLPack(GRID.T)}, ["y"])[0], GRID.T * 2, strict=True)
    assert doubler.run({"x": [[1, 2]]}, ["y"])[0].tolist() == [[2, 4]]


def test_a_packed_feed_is_not_copied(python):
    script = """if True:
        import resource, numpy as np, opgrad as og
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        big = np.ones(25_000_000, np.float32)
        program = og.Program()
        last = program.input("x", big.shape)[-1]
        before = peak()
        assert og.Executor(program).run({"x": big}, [last]) == [1]
        print((peak() - before) / big.nbytes)"""
    assert float(python("-c", script)) < 0.5


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "uint8", "bool"])
def test_every_dtype_comes_back_as_it_went_in(program, dtype):
    x = program.input("x", (), np.dtype(dtype))
    (result,) = og.Executor(program).run({x: np.ones((), dtype)}, [x])
    assert_array_equal(result, np.ones((), dtype), strict=True)


def test_results_belong_to_the_caller(program):
    x = program.input("x", (2,))
    total = program.state("total", [0.0, 0.0])
    og.assign(total, total + x)
    fetches = [x, total, program.constant([5.0, 6.0])]
    executor, feed = og.Executor(program), np.ones(2, np.float32)
    for result in executor.run({x: feed}, fetches):
        result[:] = -1
    kept = executor.run({x: feed}, fetches)
    executor.run({x: feed * 9}, fetches)
    del executor
    gc.collect()
    assert [result.tolist() for result in kept] == [[1, 1], [1, 1], [5, 6]]


@pytest.mark.parametrize(
    ("feeds", "fetches", "message"),
    [
        ({"x": np.ones((1, 1))}, ["y"], "was fed float64"),
        ({"x": np.ones((1, 1), np.float16)}, ["y"], 'feed for "x".*float16'),
        ({"x": np.ones([1] * 13, np.float32)}, ["y"], 'feed for "x".*12'),
        ({"x": [[1], [2, 3]]}, ["y"], "cannot be read as an array"),
        ({"x": None}, ["y"], "NoneType"),
        ({1: GRID}, ["y"], "a Var or a name"),
        ([GRID], ["y"], "a dict is needed"),
        ({"x": GRID}, "y", "must be a list"),
        ({"x": GRID}, ["z"], 'no variable "z"'),
        ({}, ["y"], '"x"'),
    ],
)
def test_a_bad_run_is_an_error_and_the_executor_still_works(doubler, feeds, fetches, message):
    with pytest.raises(og.Error, match=message):
        doubler.run(feeds, fetches)
    assert_array_equal(doubler.run({"x": GRID}, ["y"])[0], GRID * 2)


def test_errors_name_the_line_that_made_the_op_and_the_line_that_ran_it(program):
    x = program.input("x", (-1, 3))
    with pytest.raises(og.Error, match=f"matmul, made at {line(+1)}"):
        x @ np.ones((2, 2), np.float32)
    row, made_at = x[5], line(0)
    with pytest.raises(og.Error, match=f"^{line(+1)}: ") as raised:
        og.Executor(program).run({x: GRID[:, :3]}, [row])
    assert f"made at {made_at}" in str(raised.value)


def test_scopes_list_read_set_and_copy_state(program):
    w = program.parameter("online.w", og.Init.constant(2), (2,), "float64")
    executor = og.Executor(program, og.Scope())
    scope = executor.scope
    scope.copy("online.", "target.")
    scope["online.w"] = [3, 4]
    assert list(scope) == ["online.w", "target.w"]
    assert scope.get_all("target")["target.w"].tolist() == [2, 2]
    assert_array_equal(executor.run({}, [w])[0], np.array([3.0, 4.0]), strict=True)
    assert ("target.w" in scope, "w" in scope, scope.step) == (True, False, 1)
    with pytest.raises(og.Error, match="cannot be set"):
        scope.set_all({"target.w": [0, 0], "online.w": np.zeros(3)})
    assert scope["target.w"].tolist() == [2, 2]


def test_a_run_selects_updates_and_pins_the_step(program):
    count = program.state("count", 0)
    og.assign(count, count + 1, "up")
    og.assign(count, count - 10, "down")
    noise = og.ops.uniform(shape=[4], program=program)
    executor = og.Executor(program, backend="reference", threads=1)
    draws = [executor.run({}, [noise], updates=[u], step=7)[0] for u in program.update_names()]
    assert executor.scope["count"] == -9
    assert_array_equal(*draws)


def test_programs_and_tensors_go_through_files(doubler, tmp_path):
    og.save_tensor(tmp_path / "x.npy", GRID.T)
    assert_array_equal(np.load(tmp_path / "x.npy"), GRID.T)
    for name in ("p.pb", "p.pbtxt"):
        og.save_program(tmp_path / name, doubler.program)
        loaded = og.Executor(og.load_program(str(tmp_path / name)))
        assert_array_equal(
            loaded.run({"x": og.load_tensor(tmp_path / "x.npy")}, ["y"])[0], GRID.T * 2
        )
    with pytest.raises(og.Error, match="missing"):
        og.load_program(tmp_path / "missing\udcff.pb")


def test_a_run_releases_the_gil(program, switch_interval):
    x = program.input("x", (256, 256))
    y = x @ x
    executor, order = og.Executor(program, threads=1), []
    feeds = {x: np.ones((256, 256), np.float32)}
    gate = threading.Lock()
    gate.acquire()
    other = threading.Thread(target=lambda: gate.acquire() and order.append("other"))
    other.start()
    switch_interval(1000)  # Python itself will not take the GIL from this thread.
    gate.release()
    for _ in range(10_000):
        if not order:
            executor.run(feeds, [y])
    order.append("main")
    other.join()
    assert order == ["other", "main"]


def test_threads_share_an_executor_a_scope_and_a_growing_program(program, switch_interval):
    switch_interval(1e-5)
    x = program.input("x", (-1,), "float64")
    count = program.state("count", 0)
    og.assign(count, count + 1)
    total = og.ops.sum(x)
    executor = og.Executor(program, threads=1)

    def work(number):
        for size in range(1, 150):
            fetch = total * 1 if size % 10 == 0 else total
            assert_allclose(executor.run({x: np.full(size, float(number))}, [fetch]), size * number)
            executor.scope[f"mine{number}"] = executor.scope["count"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert executor.scope["count"] == 4 * 149


def test_profile_times_each_step_and_counts_its_work():
    program = og.Program()
    x = program.input("x", (-1, 3), "float32")
    y = og.ops.tanh(x @ program.parameter("w", np.ones((3, 5), "float32")))
    steps = og.Executor(program).profile({"x": np.ones((4, 3), "float32")}, [y])
    assert all(step.seconds > 0 for step in steps)
    assert sum(step.flops for step in steps) == 2 * 4 * 3 * 5
    assert "tanh" in steps[-1].label


def test_time_makes_that_many_runs():
    program = og.Program()
    count = program.state("count", np.int64(0))
    og.assign(count, count + 1)
    executor = og.Executor(program)
    assert executor.time(runs=5) > 0
    assert executor.scope["count"] == 5
    with pytest.raises(og.Error, match="must not be negative"):
        executor.time(runs=-1)


def test_check_finite_names_the_line_that_made_the_op(program):
    x = program.input("x", (-1,))
    y = og.ops.log(x) + 1
    assert np.isnan(og.Executor(program).run({x: [-1]}, [y])[0])
    with pytest.raises(og.Error, match=r": op 0 \(log, made at executor_test.py:\d+\) gives NaN"):
        og.Executor(program, check_finite=True).run({x: [-1]}, [y])
