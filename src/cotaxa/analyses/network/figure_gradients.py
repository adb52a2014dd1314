"""The taxa that load on each hidden gradient."""

import numpy as np
import seaborn as sns

from cotaxa.analyses.network.result import Network
from cotaxa.analyses.style import BLUE, GREY, RED, Drawing, new_figure, shortened
from cotaxa.tables.table import Table

MOST_GRADIENTS = 4
TAXA = 12


def draw_gradients(found: Network, table: Table) -> Drawing:
    names = found.loadings.columns[:MOST_GRADIENTS]
    best = found.agreements[found.agreements["best"]].set_index("structure")
    figure = new_figure(0.5 + 1.9 * len(names))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for axes, name in zip(panels, names, strict=True):
        loadings = found.loadings[name]
        shown = loadings[loadings.abs().nlargest(TAXA).index].sort_values(ascending=False)
        places = np.arange(len(shown))
        sns.barplot(
            x=shown.to_numpy(),
            y=places,
            hue=shown.to_numpy() > 0,
            palette={True: RED, False: BLUE},
            saturation=1,
            orient="y",
            errorbar=None,
            legend=False,
            ax=axes,
        )
        axes.set_yticks(places, list(table.labels[shown.index]), fontsize=7)
        axes.axvline(0, color=GREY, linewidth=0.8)
        title = name.capitalize()
        if name in best.index:
            column, agreement = best.loc[name, ["column", "agreement"]]
            title += f": R² {agreement:.2f} with {shortened(str(column))}"
        axes.set_title(title, loc="left")
    panels[-1].set(xlim=(-1, 1), xlabel="Loading: the taxon's correlation with the gradient")
    caption = "The taxa that follow each hidden gradient most closely. Its direction is arbitrary."
    if len(names) < found.loadings.shape[1]:
        caption += f" These are the first {len(names)} gradients of {found.loadings.shape[1]}."
    return Drawing("network_gradients", figure, caption)
