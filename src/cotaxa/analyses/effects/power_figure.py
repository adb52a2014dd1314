"""Power against the number of subjects."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from cotaxa.analyses.effects.power import FEWEST_SUBJECTS, PowerCurves
from cotaxa.analyses.style import BLUE, GREY, INK, new_figure
from cotaxa.analyses.wording import percent
from cotaxa.arrays import IntArray

MOST_LINES = 200


def power_figure(curves: PowerCurves, subjects: IntArray, target: float) -> Figure:
    sizes = np.geomspace(max(subjects.min() / 2, FEWEST_SUBJECTS), subjects.max() * 4, 60)
    chances = curves.at(sizes)
    figure = new_figure(height=4.2)
    axes = figure.subplots()
    lines = axes.plot(
        sizes, chances[:, :: len(curves.taxa) // MOST_LINES + 1], color=GREY, lw=0.5, alpha=0.6
    )
    lines[0].set_label("one taxon")
    axes.plot(sizes, chances.mean(axis=1), color=BLUE, lw=2, label="mean of all taxa")
    axes.plot(subjects, curves.at(subjects).mean(axis=1), "o", color=BLUE, label="planned sizes")
    axes.axhline(target, color=INK, lw=0.6, ls="--", label=f"{percent(target)} power")
    axes.set(xscale="log", xlim=sizes[[0, -1]], ylim=(0, 1.01))
    axes.set(xlabel="Subjects in each arm", ylabel="Chance of finding the change")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_title(
        f"{percent(curves.changed)} of taxa multiplied by {curves.fold:g}, at a false discovery "
        f"rate of {percent(curves.fdr)}"
    )
    figure.legend(loc="outside lower center", ncols=4)
    return figure
