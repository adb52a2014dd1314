"""Figures of the margins stage."""

from collections.abc import Iterator
from textwrap import fill

import pandas as pd
import seaborn as sns
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from cotaxa.analyses.charts import panels
from cotaxa.analyses.densities import DASHES, draw_margins
from cotaxa.analyses.margins.stage import MarginComparison
from cotaxa.analyses.models.focus import shares_of
from cotaxa.analyses.style import GREY, MARKERS, PALETTE, Drawing, legend_outside, new_figure
from cotaxa.margins.distributions import MARGIN_FAMILIES
from cotaxa.tables.table import Table

_MOST_TAXA = 9
_LINES = {
    family: {"color": colour, "linestyle": dashes}
    for family, colour, dashes in zip(MARGIN_FAMILIES, PALETTE, DASHES, strict=False)
}


def draw(result: MarginComparison, table: Table) -> Iterator[Drawing]:
    fitted = result.fits[result.fits["best"] & ~result.fits["fallback"]]
    if len(fitted):
        yield _densities(result, table, fitted["taxon"].tolist()[:_MOST_TAXA])
    if len(fitted) > _MOST_TAXA:
        yield _overview(fitted)


def _densities(result: MarginComparison, table: Table, taxa: list[str]) -> Drawing:
    shares, columns = shares_of(table), min(len(taxa), 3)
    figure = new_figure(0.5 + 1.7 * -(-len(taxa) // columns))
    for number, ax in enumerate(panels(figure, len(taxa), columns)):
        best = result.best[taxon := taxa[number]]
        curves = [
            (result.margin(taxon, family), line | {"linewidth": 2 if family == best.family else 1})
            for family, line in _LINES.items()
        ]
        draw_margins(ax, shares[taxon], curves, logit_scale=True)
        title = f"{MARGIN_FAMILIES[best.family].title}; {best.zero_probability:.0%} zeros"
        ax.set_title(title, fontsize="small", loc="left")
        ax.set(xlabel=fill(table.display(taxon), 32), yticks=[])
        ax.set_ylabel("" if number % columns else "density")
    handles = [
        Line2D([], [], label=MARGIN_FAMILIES[name].title, **line) for name, line in _LINES.items()
    ]
    figure.legend(
        handles=[Patch(color=GREY, label="sample"), *handles], loc="outside upper center", ncols=5
    )
    caption = (
        "Four distributions fitted to the non-zero shares of the most abundant taxa, over the "
        "sample's own density. The best by BIC is drawn thick and named above its panel. Shares "
        "are on the logit scale."
    )
    return Drawing("margin_densities", figure, caption)


def _overview(fitted: pd.DataFrame) -> Drawing:
    figure = new_figure(3.0)
    ax = figure.add_subplot()
    families, counts = list(MARGIN_FAMILIES), fitted["family"].value_counts()
    sns.scatterplot(
        fitted,
        x=1 - fitted["zero_probability"],
        y="ks_distance",
        hue="family",
        hue_order=families,
        style="family",
        style_order=families,
        markers=list(MARKERS[: len(families)]),
        linewidth=0,
        alpha=0.8,
        ax=ax,
    )
    ax.set(
        xlabel="samples that have the taxon",
        ylabel="largest gap between cdfs",
        xlim=(0, 1.02),
        ylim=(0, 1.1 * fitted["ks_distance"].max()),
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    labels = [f"{each.title} ({counts.get(name, 0)})" for name, each in MARGIN_FAMILIES.items()]
    legend_outside(ax, "right upper", labels, title="best by BIC (taxa)")
    caption = (
        "Each taxon's best distribution, and how far it is from the non-zero shares at worst "
        "(the Kolmogorov-Smirnov distance). Chance alone makes the gap larger for rarer taxa."
    )
    return Drawing("margin_fit", figure, caption)
