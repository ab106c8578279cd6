"""What real data holds."""

import numpy as np

LARGEST = float(np.finfo(np.float32).max)
POISONS = [np.nan, np.inf, -np.inf, LARGEST, -LARGEST, 1e30, -1e18, -9999999.0, 3e4, 300.0, 1e-42]


def ordinary(noise, shape):
    return noise.standard_normal(shape)


def huge(noise, shape):
    return ordinary(noise, shape) * noise.choice([1e4, 1e9, 1e17, 1e30])


def tiny(noise, shape):
    return ordinary(noise, shape) * noise.choice([1e-4, 1e-12, 1e-22, 1e-39])


def offset(noise, shape):
    """A variance that is taken as a difference of squares is lost on this."""
    return ordinary(noise, shape) + noise.choice([100, -3000])


def equal(noise, shape):
    """The roundings of a long sum of these all lean one way."""
    return np.full(shape, noise.choice([0.1, 0, -255]))


def sparse(noise, shape):
    return ordinary(noise, shape) * (noise.random(shape) < 0.1)


def uneven(noise, shape):
    """Along one axis, sizes differ by orders of magnitude."""
    axis = noise.integers(len(shape))
    along = [size if k == axis else 1 for k, size in enumerate(shape)]
    return ordinary(noise, shape) * 10 ** noise.uniform(-6, 6, along)


TEXTURES = [huge, tiny, offset, equal, sparse, uneven]


def filled(case, dims, noise, texture):
    feed = {}
    for name, x in case.inputs.items():
        shape = x.sizes(dims)
        if x.dtype.kind == "b":
            feed[name] = noise.random(shape) < noise.choice([0.1, 0.5, 0.9])
        else:
            own = texture if not feed or noise.random() < 0.5 else ordinary
            feed[name] = np.asarray(own(noise, shape), x.dtype)
    return feed


def poisoned(feed, noise, poison):
    """The feed with one element changed, and words for which."""
    name = noise.choice([name for name, array in feed.items() if array.dtype.kind == "f"])
    array = feed[name].copy()
    place = tuple(
        int(noise.choice([0, size - 1, *noise.integers(size, size=3)])) for size in array.shape
    )
    array[place] = poison
    return feed | {name: array}, f"{name}{list(place)} = {poison}"
