"""Random calls of the operators that are compared with more than one peer."""

from draw import call


def matrices(d, x_batch, y_batch):
    m, k, n = d.sizes(3)
    return d.array([*x_batch, m, k]), d.array([*y_batch, k, n])


def bmm(d):
    batch = [d.size()]
    return call(*matrices(d, batch, batch))


def addmm(d):
    x, y = matrices(d, [], [])
    factors = (0, 1, 2, -0.75) if d.dtype.kind == "f" else (0, 1, 2)
    addend = d.array(d.narrowed([len(x), y.shape[1]]))
    return call(addend, x, y, beta=d.choice(factors), alpha=d.choice(factors[1:]))


def roll(d):
    x = d.any_array()
    if x.ndim == 0 or d.flag():
        return call(x, shift=[d.randint(-30, 30)], axis=None)
    axes = [d.axis(x.ndim) for _ in range(d.randint(1, 3))]
    return call(x, shift=[d.randint(-30, 30) for _ in axes], axis=axes)


def flatten(d):
    x = d.any_array()
    rank = max(x.ndim, 1)
    start, stop = sorted(d.choices(range(rank), k=2))
    return call(x, start_axis=start - d.pick(0, rank), stop_axis=stop - d.pick(0, rank))


def meshgrid(d):
    return call([d.any_array(0, 1) for _ in range(d.randint(1, 3))], indexing=d.pick("ij", "xy"))


def batch_norm(d):
    """At least three values a channel: peers refuse one, and two have gradients of only noise."""
    shape, axis = [d.size(3), *d.shape(0, 3, least=1)], d.randint(0, 1)
    channels, axis = [d.size(1)], d.pick(axis, len(shape))
    x = d.array(shape[:axis] + channels + shape[axis:])
    scale, bias, mean = d.finite(channels), d.array(channels), d.finite(channels)
    return call(
        *(x, scale, bias, mean, d.plain(channels, 0.5, 2)),
        axis=axis - d.pick(0, x.ndim),
        epsilon=d.pick(1e-3, 0.1),
        momentum=d.pick(0.9, 0.25),
        training=d.flag(),
    )
