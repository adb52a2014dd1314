"""Fonts for the names in figures, whatever their script."""

import re
import textwrap
from functools import cache

from anyascii import anyascii
from matplotlib import font_manager
from matplotlib.textpath import text_to_path

MAIN_FONT = "DejaVu Sans"
"""Matplotlib's own, so it is on every machine. It has Latin, Greek and Cyrillic."""
OTHER_SCRIPTS = (
    *(f"Noto Sans CJK {region}" for region in ("JP", "SC", "TC", "KR")),
    *(f"Noto Sans {script}" for script in ("Devanagari", "Bengali", "Tamil", "Thai", "Ethiopic")),
    *("Source Han Sans", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei", "IPAGothic", "NanumGothic"),
    *("Droid Sans Fallback", "Hiragino Sans", "Apple SD Gothic Neo", "Arial Unicode MS"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)


@cache
def font_families() -> list[str]:
    """The main font, then those for other scripts that this machine has."""
    installed = set(font_manager.fontManager.get_font_names())
    return [MAIN_FONT, *(name for name in OTHER_SCRIPTS if name in installed)]


def text_size(text: str, weight: str, points: float) -> tuple[float, float]:
    """The width and height of some lines of text, in points."""
    font = font_manager.FontProperties(size=points, weight=weight)
    lines = text.split("\n")
    widths = (text_to_path.get_text_width_height_descent(each, font, False)[0] for each in lines)
    return max(widths), 1.2 * points * len(lines)


def legible(text: str) -> str:
    """`text`, with any character that no font here can draw spelt in Latin letters."""
    return "".join(map(_drawable, text))


@cache
def _drawable(character: str) -> str:
    files = (
        font_manager.findfont(font_manager.FontProperties(family=[name]))
        for name in font_families()
    )
    if not character.isprintable():
        return character if character == "\n" else " "
    if character.isascii() or any(
        font_manager.get_font(file).get_char_index(ord(character)) for file in files
    ):
        return character
    return anyascii(character)


def wrapped(name: str, width: int = 32, lines: int = 3) -> str:
    """`name` in full, on as few lines of `width` characters as it takes, and at most `lines`.

    >>> print(wrapped("Lachnospiraceae_NK4A136_group (OTU 17)", 24))
    Lachnospiraceae_NK4A136_
    group (OTU 17)
    """
    text = legible(name)
    if len(text) <= width:
        return text
    # textwrap breaks lines at white space. Underscores may break too, and an id in brackets not.
    marked = shortened(text, width * lines).replace("_", "_\v")
    marked = re.sub(r"\(.{,16}\)$", lambda found: found[0].replace(" ", "\xa0"), marked)
    parts = textwrap.wrap(marked, width + marked[:width].count("\v"), replace_whitespace=False)
    return "\n".join(parts).replace("\v", "").replace("\xa0", " ")


def shortened(name: str, longest: int = 60) -> str:
    """`name` without its middle if it is long, since both ends tell taxa apart."""
    half = longest // 2
    return name if len(name) <= longest else f"{name[:half]}…{name[1 - half :]}"
