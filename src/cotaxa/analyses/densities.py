"""A model's density over the sample's, on one set of axes.

Samples are smoothed as log ratios and mapped back with the Jacobian, so that no density leaves
(0, 1) or the simplex. Zeros have no density, and are left out. seaborn's `kdeplot` can map
back only through an axis's own scale, one axis at a time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter
from scipy.special import expit, logit

from cotaxa.analyses.style import BLACK, BLUE, GREY
from cotaxa.arrays import Array
from cotaxa.families.marginals import Marginal, SampledMarginal, bandwidth

MASSES = (0.9, 0.6, 0.3)
"""The share of the density that each contour encloses."""
DASHES: Sequence[Any] = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2.5, 2.5)))
_CELLS = 200
_MOST_POINTS = 2000


def draw_margins(
    ax: Axes,
    shares: ArrayLike,
    curves: Sequence[tuple[Marginal, dict[str, Any]]],
    *,
    logit_scale: bool = False,
) -> None:
    """One taxon's smoothed `shares` in grey, under margins that each have their line's style.

    On the logit scale, which spreads out rare taxa, the densities are those of the logit.
    """
    values = np.asarray(shares, dtype=float)
    if logit_scale:
        low, high = _limits(logit(values[(values > 0) & (values < 1)]))
        x = np.linspace(low, high, 200)
        y = expit(x)
        stretch = y * (1 - y)
        _share_ticks(ax.xaxis, low, high)
    else:
        x = y = np.linspace(0, 1, 402)[1:-1]
        low, high, stretch = 0, 1, np.ones_like(y)
    heights = [SampledMarginal(values).pdf(y) * stretch]
    ax.fill_between(x, heights[0], color=GREY, linewidth=0, label="sample")
    for margin, style in curves:
        heights.append(margin.pdf(y) * stretch)
        ax.plot(x, heights[-1], **style)
    # A density may be unbounded at either end, where it must not set the scale.
    top = np.max(heights) if logit_scale else np.quantile(heights, 0.98, axis=1).max() * 1.3
    ax.set(xlim=(low, high), ylim=(0, 1.05 * top or 1))


def draw_contours(
    ax: Axes,
    sample: ArrayLike,
    draws: ArrayLike,
    *,
    colour: str = BLUE,
    label: str = "model",
    logit_scale: bool = False,
) -> list[Line2D]:
    """Contours of two parts of a larger composition: `sample` in black, a model's `draws` dashed.

    Both are `(n, 2)` shares, and both are smoothed by the same kernel, so a true model's contours
    differ from the sample's only by chance. Returns handles for a legend.
    """
    observed, simulated = _log_ratios(sample), _log_ratios(draws)
    handles = [
        Line2D([], [], color=BLACK, linewidth=0.8, label="sample"),
        Line2D([], [], color=colour, linewidth=1.2, linestyle="--", label=label),
    ]
    if len(observed) < 3:
        ax.text(0.5, 0.5, "too few samples\nhave both", ha="center", transform=ax.transAxes)
        return handles
    widths = np.array([1.3 * bandwidth(column, dimensions=2) for column in observed.T])
    edges = [
        np.linspace(column.min() - 6 * width, column.max() + 6 * width, _CELLS + 1)
        for column, width in zip(observed.T, widths, strict=True)
    ]
    middles = np.meshgrid(*((each[1:] + each[:-1]) / 2 for each in edges), indexing="ij")
    x, y, jacobian = _placed(*middles, logit_scale=logit_scale)
    shown = observed[:: 1 + len(observed) // _MOST_POINTS]
    dots = _placed(*shown.T, logit_scale=logit_scale)[:2]
    ax.plot(*dots, ".", color=GREY, markersize=2, zorder=1, rasterized=len(shown) > 500)
    for points, handle in zip((observed, simulated), handles, strict=True):
        counts = np.histogram2d(points[:, 0], points[:, 1], edges)[0]
        blur = widths / [each[1] - each[0] for each in edges]
        masses = gaussian_filter(counts, blur, mode="constant") / max(len(points), 1)
        if levels := _levels(masses * jacobian, masses):
            style: dict[str, Any] = {
                "linewidths": handle.get_linewidth(),
                "linestyles": handle.get_linestyle(),
            }
            ax.contour(x, y, masses * jacobian, levels, colors=[handle.get_color()], **style)
    if logit_scale:
        across, up = _limits(dots[0]), _limits(dots[1])
        ax.set(xlim=across, ylim=up)
        _share_ticks(ax.xaxis, *across)
        _share_ticks(ax.yaxis, *up)
    else:
        ax.plot([0, 1], [1, 0], color=GREY, linewidth=0.6)
        ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    return handles


def _share_ticks(axis: Axis, low: float, high: float) -> None:
    """Label an axis of logits, which runs from `low` to `high`, with a few round percentages."""
    tenths = 10.0 ** np.arange(-12, 0)
    ladders = [
        np.concatenate([tenths, [0.5], 1 - tenths[:-7:-1]]),
        np.concatenate([np.outer(tenths, [1, 2, 5]).ravel(), [0.8, 0.9, 0.95, 0.98]]),
        np.linspace(expit(low), expit(high), 5)[1::2],
    ]
    for ladder in ladders:
        ticks: list[float] = []
        for tick in logit(ladder):
            if low <= tick <= high and (not ticks or tick - ticks[-1] > (high - low) / 3.5):
                ticks.append(tick)
        if len(ticks) > 1:
            break
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_major_formatter(FuncFormatter(lambda t, _: _percent(100 * expit(t))))


def _percent(value: float) -> str:
    return f"{value:.{6 if value > 99 else 3}g}%"


def _limits(t: Array) -> tuple[float, float]:
    if not t.size:
        return -5.0, 5.0
    low, high = np.quantile(t, [0.001, 0.999])
    pad = max(0.12 * (high - low), 0.3)
    return float(low - pad), float(min(high + pad, 30))


def _log_ratios(pairs: ArrayLike) -> Array:
    """The log of each of the two parts over the remainder, where all three are present."""
    shares = np.asarray(pairs, dtype=float)
    remainder = 1 - shares.sum(axis=1)
    inside = (shares > 0).all(axis=1) & (remainder > 1e-12)
    return np.asarray(np.log(shares[inside] / remainder[inside, None]))


def _placed(first: Array, second: Array, *, logit_scale: bool) -> tuple[Array, Array, Array]:
    """Where log ratios fall on the axes, and the factor that their density takes on there."""
    total = np.logaddexp(0, np.logaddexp(first, second))
    if logit_scale:
        not_first, not_second = np.logaddexp(0, second), np.logaddexp(0, first)
        return first - not_first, second - not_second, np.exp(not_first + not_second - total)
    return np.exp(first - total), np.exp(second - total), np.exp(3 * total - first - second)


def _levels(density: Array, masses: Array) -> list[float]:
    """The heights above which lie `MASSES` of the mass, for those that the grid holds."""
    order = np.argsort(-density, axis=None)
    cells = np.searchsorted(masses.ravel()[order].cumsum(), MASSES)
    return sorted(set(density.ravel()[order[cells[cells < len(order)]]].tolist()))
