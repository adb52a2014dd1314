"""Figures of the models stage, for each focus composition, or else for the whole table."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cotaxa.analyses.charts import name_rows, panels
from cotaxa.analyses.densities import DASHES, MASSES, draw_contours, draw_margins
from cotaxa.analyses.models.stage import Composition, FittedModels
from cotaxa.analyses.style import BLACK, GREY, MARKERS, PALETTE, Drawing, new_figure
from cotaxa.families.base import Model
from cotaxa.families.marginals import SampledMarginal
from cotaxa.families.registry import FAMILIES
from cotaxa.tables.table import Table

_DRAWS = 20_000
_MOST_TAXA = 4
_MOST_PAIRS = 15
_COLOURS = PALETTE[:6]

Draws = dict[str, pd.DataFrame]
"""Shares drawn from each family."""


def draw(result: FittedModels, table: Table) -> Iterator[Drawing]:
    for number, composition in enumerate(result.compositions[1:] or result.compositions):
        models = [fit.model for fit in composition.fits.values() if fit.model is not None]
        if not models:
            continue
        taus = result.taus[result.taus["composition"] == composition.name]
        taxa = _most_abundant(composition)
        draws = {model.name: _draws(model, taxa) for model in models}
        drawings = [_margins(composition, models, draws, taxa)]
        if len(taxa) > 1:
            drawings.append(_contours(composition, models, draws, _strongest_pair(taus, taxa)))
            drawings += [_taus(composition, models, taus)] if len(taus) else []
        for name, figure, caption in drawings:
            ending = f"_{number + 1}" if number else ""
            yield Drawing(name + ending, figure, f'Composition "{composition.name}". {caption}')


def _draws(model: Model, taxa: list[str]) -> pd.DataFrame:
    shares = model.sample_compositions(min(_DRAWS, 2**20 // len(model.taxa)), rng=0)
    return pd.DataFrame(shares[:, list(map(model.place, taxa))], columns=taxa)


def _most_abundant(composition: Composition) -> list[str]:
    means = composition.prepared("zeros").iloc[:, :-1].mean()
    return list(means.sort_values(ascending=False, kind="stable").index[:_MOST_TAXA])


def _strongest_pair(taus: pd.DataFrame, taxa: list[str]) -> list[str]:
    among = taus[taus["taxon_a"].isin(taxa) & taus["taxon_b"].isin(taxa)]
    strengths = among.loc[among["source"] == "sample", "tau"].abs().dropna()
    return (
        list(taus.loc[strengths.idxmax(), ["taxon_a", "taxon_b"]]) if len(strengths) else taxa[:2]
    )


def _number(model: Model) -> int:
    return list(FAMILIES).index(model.name)


def _colour(model: Model) -> str:
    return _COLOURS[_number(model) % len(_COLOURS)]


def _line(model: Model) -> dict[str, Any]:
    # Neighbours in the registry share a panel, and the later of two alike is the more broken.
    dashes = DASHES[(_number(model) + (model.support != "positive")) % len(DASHES)]
    return {"color": _colour(model), "linestyle": dashes, "linewidth": 1.2, "label": model.title}


def _seen_by(model: Model, composition: Composition) -> pd.DataFrame:
    """The sample's shares as this family was given them."""
    return composition.prepared("positive" if model.support == "positive" else "zeros")


def _margins(
    composition: Composition, models: list[Model], draws: Draws, taxa: list[str]
) -> Drawing:
    without = [model for model in models if model.support == "positive"]
    groups = [
        group for group in (without, [each for each in models if each not in without]) if group
    ]
    figure = new_figure(0.9 + 1.6 * len(groups))
    axes = figure.subplots(len(groups), len(taxa), squeeze=False)
    for group, row in zip(groups, axes, strict=True):
        shares = _seen_by(group[0], composition)
        for taxon, ax in zip(taxa, row, strict=True):
            curves = [(SampledMarginal(draws[m.name][taxon].to_numpy()), _line(m)) for m in group]
            draw_margins(ax, shares[taxon], curves, logit_scale=True)
            ax.set_yticks([])
        row[0].set_ylabel(f"density: families\n{'without' if group is without else 'with'} zeros")
    for taxon, ax in zip(taxa, axes[-1], strict=True):
        ax.set_xlabel(fill(composition.display(taxon), 24))
    handles = [Patch(color=GREY, label="sample"), *(Line2D([], [], **_line(m)) for m in models)]
    figure.legend(handles=handles, loc="outside upper center", ncols=3)
    caption = (
        "What each joint model implies for single taxa, over the sample's density, on the logit "
        "scale. Each row shows the sample as its families saw it: "
        + ("with the pseudocount, or " if composition.pseudocount and without else "")
        + "non-zero shares alone."
    )
    return Drawing("model_margins", figure, caption)


def _contours(
    composition: Composition, models: list[Model], draws: Draws, pair: list[str]
) -> Drawing:
    columns = min(len(models), 4 if len(models) > 6 else 3)
    rows = -(-len(models) // columns)
    figure = new_figure(0.6 + (2.6 if columns < 3 else 1.9) * rows)
    axes = panels(figure, len(models), columns, sharex=True, sharey=True)
    # The first panel is drawn last and sets the limits: a pseudocount reaches lowest.
    for model, ax in reversed(list(zip(models, axes, strict=False))):
        both = _seen_by(model, composition)[pair], draws[model.name][pair]
        draw_contours(ax, *both, colour=_colour(model), logit_scale=True)
        ax.set_title(model.title, fontsize="medium")
        ax.tick_params(labelsize="x-small")
    figure.supxlabel(composition.display(pair[0]), fontsize="medium")
    figure.supylabel(fill(composition.display(pair[1]), 30 * rows), fontsize="medium")
    masses = ", ".join(f"{mass:.0%}" for mass in sorted(MASSES))
    caption = (
        "Two taxa together: the sample's contours in solid black and each model's dashed, "
        f"enclosing {masses} of the samples that have both. Samples and model draws are smoothed "
        "alike, so a good model's contours follow the black ones. Shares are on the logit scale."
    )
    return Drawing("model_contours", figure, caption)


def _taus(composition: Composition, models: list[Model], taus: pd.DataFrame) -> Drawing:
    wide = taus.pivot(index=["taxon_a", "taxon_b"], columns="source", values="tau")
    strongest = wide["sample"].abs().sort_values(ascending=False).index[:_MOST_PAIRS]
    wide = wide.loc[strongest].sort_values("sample")
    figure = new_figure(1.1 + 0.36 * len(wide))
    ax, rows = figure.add_subplot(), np.arange(len(wide))
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.vlines(wide["sample"], rows - 0.45, rows + 0.45, BLACK, linewidth=2, label="sample")
    for place, model in enumerate(models):
        aside = 0.7 * ((place + 0.5) / len(models) - 0.5)
        marks: Any = {"marker": MARKERS[_number(model) % len(MARKERS)], "ms": 3.5, "linestyle": ""}
        ax.plot(wide[model.name], rows + aside, **_line(model) | marks)
    names = (fill(" and ".join(map(composition.display, pair)), 44) for pair in wide.index)
    name_rows(ax, names, fontsize="small")
    ax.set_xlabel("Kendall's tau between shares")
    figure.legend(loc="outside upper center", ncols=4)
    caption = (
        "Rank correlations in the sample (black bars) and under each model. Shares must sum to 1, "
        "which by itself makes taus negative, and no covariate or group is adjusted for, so these "
        "are not evidence of interaction."
    )
    return Drawing("model_taus", figure, caption)
