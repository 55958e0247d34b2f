"""When Winograd's algorithm is about as accurate as the plain sum.

The plain sum errs by a share of the terms in one window. Winograd errs by a share of the terms in
the whole patch, since those outside the window cancel only up to rounding. So it may run where
every window has terms of about the size of the largest: where no pixel is far smaller than another,
and no filter ignores a channel or some of its taps. That rules out zeros, masks and infinities.
"""

from collections.abc import Callable

import numpy as np

from irkit.dialects.core.elements import Array
from irkit.interpreters.reference.products import sums_exactly

_PIXEL_RATIO = 12
"""The most by which two pixels may differ. In a trained ResNet50, a photograph gives up to 7."""

_TERM_RATIO = 128
"""The same, with one under the weakest weights of each channel and one under the strongest."""

_LEAST_TERMS = 3
"""How many of the largest element a pixel must outweigh. A sum of few terms is small too often."""

_LEAST_CORNER_SHARE = 1 / 4
"""Of a filter's weights. Even ones give 4/9."""

_LEAST_DENSITY = 0.05
"""Normal weights fall below this in one corner of ten million, and pruned ones at once."""

_HEADROOM, _INPUT_GROWTH = 2**20, 64
"""More than the transforms can make a sum grow, and an input."""


def channel_bounds(kernel: Array) -> Array:
    """The least and the most that a filter weighs each input channel, as a share of its total.

    They are scaled to overflow before Winograd would, and are zero if it suits no input.
    """
    with np.errstate(all="ignore"):
        sizes = np.abs(kernel)
        totals = sizes.sum((0, 1, 2))
        if not totals.all():  # a filter of zeros gives zeros either way
            kernel, sizes, totals = (x[..., totals != 0] for x in (kernel, sizes, totals))
        sizes /= totals
        shares = sizes.sum((0, 1))
        if not totals.size or not _is_even(sizes, shares) or sums_exactly(kernel, (0, 1, 2)).any():
            return np.zeros((2, kernel.shape[2]), kernel.dtype)
        bounds = np.stack([shares.min(1), shares.max(1)]) * (_HEADROOM * max(1, totals.max()))
        bounds[1] += _INPUT_GROWTH
        return bounds


def _is_even(sizes: Array, shares: Array) -> bool:
    """Whether each window has terms, even if each pixel is all in its tap's weakest channel."""
    usual = shares.mean(1, keepdims=True) / 9
    weakest = np.fmin.reduce(sizes / usual, 2)  # 0 / 0 is a channel that no filter reads
    is_dense = _weakest_corner(weakest) * int(np.count_nonzero(usual)) >= _LEAST_DENSITY
    return is_dense and _weakest_corner(sizes.sum(2)) >= _LEAST_CORNER_SHARE


def _weakest_corner(taps: Array) -> float:
    """In a corner of the image, only 2x2 taps meet anything but padding."""
    rows = taps[:-1] + taps[1:]
    return float((rows[:, :-1] + rows[:, 1:]).min())


def guard(pixels: Array, bounds: Array, scratch: Array) -> Callable[[], bool]:
    """A test that is true if Winograd must not run on what `pixels` holds at the time."""
    sizes = scratch[: pixels.size].reshape(pixels.shape)
    rows, most = sizes.reshape(-1, pixels.shape[-1]), bounds[1]
    # Few calls, since at each another thread may take the interpreter's lock.
    weights = np.vstack([bounds, -most])[..., None]  # as vectors, for which BLAS packs nothing
    totals = np.empty((len(weights), len(rows)), pixels.dtype)
    columns = totals[..., None]

    def is_inaccurate() -> bool:
        np.abs(pixels, sizes)
        np.matmul(rows, weights, columns)
        (lower, upper, negated), peak = np.minimum.reduce(totals, 1).tolist(), sizes.argmax()
        largest = -negated
        return not (
            largest < _PIXEL_RATIO * upper
            and largest < _TERM_RATIO * lower
            and largest > _LEAST_TERMS * sizes.item(peak) * most.item(peak % len(most))
        )

    return is_inaccurate
