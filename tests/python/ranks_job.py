"""What each rank runs for ranks_test.py. The argument names a function here."""

import ctypes
import os
import re
import signal
import sys
import time

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import opgrad as og
from opgrad import layers, ops

# In batches of 16, the last has one row, which leaves all ranks but one empty; or else 7.
ROWS, BATCH = 49, 16


def draw_data(rows=ROWS):
    rng = np.random.default_rng(0)
    label = rng.integers(0, 3, rows)
    return {
        "x": rng.normal(3, 2, (rows, 2, 3)),
        "ids": rng.integers(0, 40, (rows, 3)),
        "label": label,
        "some": np.where(rng.random(rows) < 0.6, -100, label),
    }


class Model:
    def __init__(self, dtype="float64"):
        self.program, self.dtype = og.Program(), dtype
        self.x = self.program.input("x", (-1, 2, 3), dtype)
        self.ids = self.program.input("ids", (-1, 3), "int64")
        self.label = self.program.input("label", (-1,), "int64")
        self.some = self.program.input("some", (-1,), "int64")
        self.flat = ops.flatten(self.x, start_axis=1)

    def logits(self, features):
        return layers.linear(ops.tanh(layers.linear(ops.flatten(features, start_axis=1), 5)), 3)

    def loss(self, features):
        return ops.cross_entropy(self.logits(features), self.label)

    def embedded(self):
        table = self.program.parameter(
            "table", np.sin(np.arange(160, dtype=self.dtype)).reshape(40, 4)
        )
        places = layers.embedding(
            self.program.constant(np.arange(3), "int64"), 3, 4, dtype=self.dtype
        )
        return ops.embedding(self.ids, table) * ops.embedding(self.ids[:, :1], table) + places

    def decay(self):
        return 0.01 * sum((w**2).sum() for w in self.program.parameters())


def batch_norm(m):
    x = layers.conv1d(m.x, 4, kernel_size=2, bias=False)
    return m.loss(
        layers.batch_norm(ops.tanh(layers.batch_norm(x, sync_stats=True)), sync_stats=True)
    )


def data_norm(m):
    return m.loss(layers.data_norm(m.flat, sync_stats=True, enable_scale_and_shift=True))


def ignored_labels(m):
    weights = m.program.constant([1, 2, 5], m.dtype)
    return ops.cross_entropy(m.logits(m.x), m.some, weights) + m.decay()


def masked_mean(m):
    mask = ops.cast(m.some >= 0, dtype=m.dtype)
    return ((m.logits(m.x) ** 2).sum(axis=1) * mask).sum() / ops.maximum(mask.sum(), 1)


def summed(m):
    return 0.1 * ops.cross_entropy(m.logits(m.x), m.label, reduction="sum")


def unlike_terms(m):
    logits = m.logits(m.x)
    some = ops.cross_entropy(logits, m.some)
    means = 2 * some + ops.cross_entropy(logits, m.label) - some
    return means + 0.01 * (logits**2).sum() + abs(logits).sum() / logits.size(0) + m.decay()


def selected_rows(m):
    return (ops.masked_select(m.logits(m.x)[:, 0], m.x[:, 0, 0] > 1) ** 2).mean()


def root_of_a_mean(m, gather=ops.all_gather):
    return ops.sqrt(gather((m.logits(m.x) - 1) ** 2).mean())


def learned_scale(m):
    scale = m.program.parameter("scale", np.zeros((), m.dtype))
    return (m.logits(m.x) ** 2).mean() * ops.exp(-scale) + scale**2


def gradient_penalty(m):
    logits = m.logits(m.x)
    (slope,) = og.grad(logits.sum(), [m.x])
    return ops.cross_entropy(logits, m.label) + (slope**2).mean()


def contrastive(m):
    mine = m.logits(m.x)
    return ops.logsumexp(mine @ ops.all_gather(mine).T, axis=1).mean()


def embedding(m):
    return m.loss(m.embedded())


CASES = [
    *((loss, og.Momentum(0.02), {}) for loss in (batch_norm, data_norm, ignored_labels)),
    *((loss, og.Sgd(0.02), {}) for loss in (masked_mean, summed, learned_scale, contrastive)),
    *((loss, og.Sgd(0.02), {}) for loss in (unlike_terms, selected_rows, root_of_a_mean)),
    (gradient_penalty, og.Adam(0.01), {}),
    (embedding, og.Adam(0.01), {}),
    (embedding, og.Sgd(0.1), {}),
    (embedding, og.Adagrad(0.1, initial_squares=0.1), {"max_gradient_norm": 0.1}),
]


def build(make=batch_norm, optimizer=CASES[0][1], options=None, dtype="float64"):
    model = Model(dtype)
    loss = make(model)
    og.minimize(loss, optimizer, **options or {})
    return model.program, loss


def train(program, loss, data=None, **options):
    data, scope = data or draw_data(), og.Scope()
    usual = {"steps": 50, "batch_size": BATCH, "validation": data, "progress": False}
    result = og.train(program, scope, loss, data, **usual | options)
    return scope.get_all(), [(r.training["loss"], r.validation["loss"]) for r in result.reports]


def assert_close(state, expected, tolerance, case=""):
    for name, value in expected.items():
        assert_allclose(state[name], value, tolerance, tolerance, False, f"{case}: {name}")


def assert_equal_on_all_ranks(state):
    program = og.Program()
    mine = np.concatenate([value.astype("float64").ravel() for value in state.values()])
    first = ops.broadcast(program.constant(mine, "float64"))
    assert_array_equal(og.Executor(program).run({}, [first])[0], mine)


def compare(case, rows=ROWS, dtype="float64", tolerance=1e-10, **options):
    program, loss = build(*case, dtype)
    expected, losses = train(program, loss, draw_data(rows), data_parallel=False, **options)
    program.seed = og.world_rank()  # Rank 0's counts.
    state, their_losses = train(program, loss, draw_data(rows), **options)
    assert_close(state, expected, tolerance, case[0].__name__)
    assert_allclose(their_losses, losses, tolerance, tolerance, False, case[0].__name__)
    assert_equal_on_all_ranks(state)


def metrics_of_the_whole_batch():
    m = Model()
    logits = m.logits(m.x)
    loss = ops.cross_entropy(logits, m.label)
    og.minimize(loss, og.Sgd(0.1))
    metrics = {"root": ops.sqrt((logits**2).mean()), "ratio": logits.sum() / abs(logits).sum()}
    options = {"batch_size": BATCH, "metrics": metrics, "progress": False}
    alone, together = (
        og.train(m.program, og.Scope(), loss, draw_data(), data_parallel=on, **options).reports[0]
        for on in (False, True)
    )
    assert_close(together.training, alone.training, 1e-10)


def collective_operators():
    rank, size = og.world_rank(), og.world_size()
    program = og.Program()
    x, rows = program.input("x", (2,), "float64"), program.input("rows", (-1, 1), "float64")
    outputs = [ops.all_reduce(x), ops.broadcast(x, root=1), ops.all_gather(rows)]
    slopes = [
        og.grad((y**2).sum() * (rank + 1), [by])[0]
        for y, by in zip(outputs, (x, x, rows), strict=True)
    ]
    (bend,) = og.grad(slopes[2].sum(), [rows])
    feeds = {x: [1, rank], rows: np.full((rank, 1), rank + 0.5)}  # Rank 0 has no rows.
    found = og.Executor(program).run(feeds, [*outputs, *slopes, bend])
    total, weight = np.array([size, sum(range(size))]), size * (size + 1)
    joined = np.repeat(np.arange(size) + 0.5, range(size))[:, None]
    expected = [total, [1, 1], joined, weight * total, [weight * (rank == 1)] * 2]
    expected += [weight * feeds[rows], np.full((rank, 1), weight)]
    for value, wanted in zip(found, expected, strict=True):
        assert_array_equal(value, np.array(wanted, "float64"), strict=True)


def short_and_long_data():
    """Up to 32 of these values travel with the description of the call."""
    rank, size = og.world_rank(), og.world_size()
    program = og.Program()
    x, rows = program.input("x", (-1,), "float64"), program.input("rows", (-1,), "float64")
    outputs = [ops.all_reduce(x), ops.broadcast(x, root=1), ops.all_gather(rows)]
    executor = og.Executor(program)
    for count in (1, 32, 33, 3000):
        parts = [np.arange(count) + 0.5 * other for other in range(size)]
        uneven = [part[: count - other % 2] for other, part in enumerate(parts)]
        found = executor.run({x: parts[rank], rows: uneven[rank]}, outputs)
        expected = [np.sum(parts, axis=0), parts[1], np.concatenate(uneven)]
        for value, wanted in zip(found, expected, strict=True):
            assert_array_equal(value, wanted, strict=True)


def large_sums():
    """They go by slices, which are uneven here. Several of them travel at once."""
    rank, size = og.world_rank(), og.world_size()
    program = og.Program()
    counts = {"float32": 100_003, "float64": 50_021, "int32": 30_011, "int64": 200_003}
    values = [np.arange(count, dtype=dtype) for dtype, count in counts.items()]
    parts = [program.constant(value * (rank + 1), value.dtype) for value in values]
    ones = [program.constant(1, part.dtype) for part in parts[:2]]
    tickets = [ops.all_reduce_start([x], one) for x, one in zip(parts, ones, strict=False)]
    whole = [ops.all_reduce(part) for part in parts[2:]]
    halves = [ops.all_reduce_finish([parts[i]], ones[i], tickets[i])[0] for i in (0, 1)]
    executor = og.Executor(program)
    for _ in range(3):
        for found, value in zip(executor.run({}, halves + whole), values, strict=True):
            assert_array_equal(found, value * (size * (size + 1) // 2), strict=True)


def one_step(program, fetches=(), **options):
    scope = og.Scope()
    og.synchronize_ranks(program, scope)
    executor = og.Executor(og.data_parallel(program, **options), scope)
    return executor.run(draw_data(4), fetches), executor.describe_last_plan(), scope.get_all()


def the_transform():
    # Each bucket leaves before the gradients of earlier layers are computed.
    steps = re.findall(
        r"all_reduce_start|batch_norm_grad|all_reduce_finish",
        one_step(build()[0], bucket_bytes=1)[1],
    )
    assert (
        steps[0] == "all_reduce_start"
        and "batch_norm_grad" in steps[: steps.index("all_reduce_finish")]
    )
    assert "table@GRAD" in one_step(build(embedding, og.Momentum(0.1))[0])[1]
    assert "table@GRAD" not in one_step(build(*CASES[-1])[0])[1]

    # Dropout differs between ranks. An optimizer's noise and unsynchronised statistics do not.
    def noisy(update):
        w = update.parameter
        noise = ops.normal(shape=w.shape, dtype="float64", program=w.program)
        update.set(w, w - 0.1 * update.gradient + 0.01 * noise)

    m = Model()
    mask = ops.dropout(ops.ones_like(m.x))
    og.minimize(m.loss(layers.batch_norm(m.x * mask)), noisy)
    (masks,), _, state = one_step(m.program, [ops.all_gather(mask)])
    assert len({part.tobytes() for part in np.split(masks, og.world_size())}) == og.world_size()
    assert_equal_on_all_ranks(state)


def equals_one_process():
    for case in CASES:
        compare(case)
    compare(CASES[0], rows=55)
    compare(CASES[0], backend="reference", steps=8)
    compare(CASES[0], dtype="float32", tolerance=2e-5)
    compare(CASES[-1], rows=55, dtype="float32", tolerance=2e-5)
    metrics_of_the_whole_batch()
    collective_operators()
    short_and_long_data()
    large_sums()
    the_transform()


def resume():
    steps = int(sys.argv[2])
    state, _ = train(*build(), steps=steps, checkpoint="c")
    assert_close(state, train(*build(), steps=steps, data_parallel=False)[0], 1e-10)


def inside_an_mpi_host():
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    mpi.MPI_Init(None, None)
    compare(CASES[0], steps=8)
    assert mpi.MPI_Finalize() == 0


def until_rank_1(act):
    def on_report(report):
        if report.step == 20 and og.world_rank() == 1:
            act()

    train(*build(), steps=10**9, checkpoint="c", checkpoint_steps=3, on_report=on_report)


def killed():
    until_rank_1(lambda: os.kill(os.getpid(), signal.SIGKILL))


def interrupted():
    until_rank_1(lambda: os.kill(os.getpid(), signal.SIGTERM))


def stuck():
    until_rank_1(lambda: time.sleep(600))


def fails_and_lingers():
    try:
        until_rank_1(lambda: 1 / 0)
    except ZeroDivisionError:
        time.sleep(600)


def leaves_early():
    if og.world_rank() == 0:
        train(*build())


def never_joins():
    if os.environ["OMPI_COMM_WORLD_RANK"] == "0":
        train(*build())
    time.sleep(600)


def different_programs():
    train(*build(*CASES[og.world_rank()]))


def different_data():
    train(*build(), draw_data(ROWS + og.world_rank()))


def different_calls():
    """Each rank's arguments name an operator and a shape, as in all_reduce:2,3."""
    op_type, sizes = sys.argv[2 + og.world_rank()].split(":")
    program = og.Program()
    x = program.constant(np.ones([int(size) for size in sizes.split(",")]), "float32")
    og.Executor(program).run({}, [getattr(ops, op_type)(x)])


def not_finite():
    data = draw_data()
    data["x"][BATCH + 12] = np.nan
    train(*build(summed), data, shuffle=False, checkpoint="c", checkpoint_steps=1)


def checked():
    compare(CASES[0], steps=8, check_finite=True)  # The mean of an empty rank is no fault.
    m = Model()
    loss = ops.sqrt(m.program.parameter("w", np.zeros(())) * m.x).mean()
    og.minimize(loss, og.Sgd(0.1))
    train(m.program, loss, check_finite=True)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print("done")
