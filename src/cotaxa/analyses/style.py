"""The look that all figures share, and how they are saved."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.cm import ScalarMappable
from matplotlib.collections import QuadMesh
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import PcolorImage
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from numpy.typing import ArrayLike
from PIL import Image

from cotaxa.analyses.lettering import font_families, legible
from cotaxa.analyses.lettering import shortened as shortened
from cotaxa.analyses.lettering import wrapped as wrapped
from cotaxa.analyses.pixels import in_few_colours
from cotaxa.files import replacing

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY, YELLOW, BLACK = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
    "#000000",
)
INK = "#262626"
GREY = "#BBBBBB"
DIVERGING = "RdBu_r"
SEQUENTIAL = "viridis"
MARKERS = "os^Dv<>PX*"
"""Shapes that tell groups apart where colour alone would not."""
PAGE_WIDTH = 7.2  # inches
DPI = 300
MOST_VECTOR_CELLS = 5_000


class Drawing(NamedTuple):
    name: str
    """The file name, without its ending. Never built from a taxon's or a group's name."""
    figure: Figure
    caption: str


def house_style() -> AbstractContextManager[None]:
    """Settings under which to draw and save. They keep a `$` in a name from starting a formula."""
    settings: Any = {
        **sns.axes_style("ticks"),
        **sns.plotting_context("paper"),
        "axes.titley": 1.0,  # or every pass measures the axes to place the title
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "font.family": font_families(),
        "legend.frameon": False,
        "pdf.fonttype": 42,
        "text.hinting": "none",  # it is for screens, and half the cost of text
        "text.parse_math": False,
    }
    return mpl.rc_context(settings)


def new_figure(height: float, width: float = PAGE_WIDTH) -> Figure:
    return Figure(figsize=(width, height), dpi=DPI, layout="constrained")


def new_canvas(height: float) -> Axes:
    """A blank figure as wide as the page, on which to place things by hand. Its unit is a point."""
    axes = Figure(figsize=(PAGE_WIDTH, height / 72), dpi=DPI).add_axes((0, 0, 1, 1))
    axes.set(xlim=(0, 72 * PAGE_WIDTH), ylim=(0, height), xticks=[], yticks=[])
    axes.set_axis_off()
    return axes


def legend_outside(
    axes: Axes, where: str, labels: Sequence[str] | None = None, **options: Any
) -> None:
    """Move seaborn's legend from `axes` to the figure's margin, such as the "upper center"."""
    legend: Any = axes.get_legend()
    labels = labels or [text.get_text() for text in legend.get_texts()]
    legend.remove()
    options["loc"] = f"outside {where}"
    axes.figure.legend(legend.legend_handles, labels, **options)


def ink_on(colour: str) -> str:
    """The colour of text on one of the palette's."""
    return "white" if colour in (BLUE, RED, GREEN, BLACK) else BLACK


def heat_map(
    axes: Axes, values: ArrayLike, colours: str, norm: Normalize, blank: str
) -> ScalarMappable:
    """Fill the axes with a cell for each value, `blank` for NaN, and give the colour bar's scale.

    seaborn's draws the whole figure once more, and its polygon for each cell takes three times as
    long for 30 taxa in 50,000 samples. Colours are looked up here, since doing so for each pixel is
    several times slower.
    """
    scale = ScalarMappable(norm, mpl.colormaps[colours].with_extremes(bad=blank))
    cells = scale.to_rgba(np.ma.masked_invalid(values), bytes=True)
    rows, columns = cells.shape[:2]
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    if rows * columns > MOST_VECTOR_CELLS:
        # `imshow` resamples in floating point, which takes five times as long.
        extent = -0.5, columns - 0.5, -0.5, rows - 0.5
        axes.add_image(PcolorImage(axes, *edges, cells, extent=extent))
    else:
        axes.pcolormesh(*edges, cells / 255, lw=0)
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    return scale


def save(drawing: Drawing, folder: Path) -> None:
    """Lay the figure out once, and write it as PNG and as PDF, with no date in either."""
    figure = drawing.figure
    _spell_out(figure)
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)  # or every pass measures the ticks to place no label
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    figure.set_layout_engine(None)
    picture = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba(), "raw")
    picture = picture.convert("RGB")
    if not _has_colour_bar(figure):  # which needs all its shades
        picture = in_few_colours(picture)
    with replacing(folder / f"{drawing.name}.png") as scratch:
        picture.save(scratch, "PNG", dpi=(DPI, DPI), compress_level=4)
    del canvas, picture
    FigureCanvasPdf(figure)  # frees the pixels, for the next figure
    with replacing(folder / f"{drawing.name}.pdf") as scratch:
        figure.savefig(scratch, metadata={"CreationDate": None})


def _has_colour_bar(figure: Figure) -> bool:
    """That is a mesh of values, where a heat map is one of colours."""
    panels = (each for axes in figure.axes for each in (axes, *axes.child_axes))
    meshes = (each for axes in panels for each in axes.collections if isinstance(each, QuadMesh))
    return any(np.ndim(mesh.get_array()) == 2 for mesh in meshes)  # type: ignore[arg-type]


def _spell_out(figure: Figure) -> None:
    """Replace what would be drawn as boxes. Searching an axis itself would build all its ticks."""
    artists: list[Any] = [*figure.texts, *figure.legends]
    for axes in figure.axes:
        artists += [each for each in axes.get_children() if not isinstance(each, Axis)]
        for axis in (axes.xaxis, axes.yaxis):
            artists.append(axis.label)
            places = list(axis.get_majorticklocs())
            labels = list(map(str, axis.get_major_formatter().format_ticks(places)))
            if labels != (spelt := list(map(legible, labels))):
                axis.set_ticks(places, spelt)
    for artist in artists:
        for text in artist.findobj(Text):
            text.set_text(legible(text.get_text()))
