"""Saved figures are fit for a journal, whatever script their names are in."""

import numpy as np
import pytest
from matplotlib.colors import Normalize
from PIL import Image

from cotaxa.analyses import lettering
from cotaxa.analyses.style import Drawing, heat_map, house_style, new_figure, save


def draw(folder, names):
    with house_style():
        figure = new_figure(2)
        axes = figure.subplots()
        axes.barh(range(len(names)), 1)
        axes.set_yticks(range(len(names)), names)
        axes.set_title(names[0])
        axes.set(facecolor="0.95", xlim=(0, 3))
        save(Drawing("bars", figure, ""), folder)
    return [label.get_text() for label in axes.get_yticklabels()]


def test_a_figure_has_300_dpi_a_white_ground_and_text_as_text(tmp_path):
    draw(tmp_path, ["Dorea"])
    with Image.open(tmp_path / "bars.png") as picture:
        assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert picture.size == (2160, 600)
        assert picture.convert("RGB").getpixel((0, 0)) == (255, 255, 255)
        assert picture.convert("L").getpixel((1800, 300)) == pytest.approx(242, abs=4)
    pdf = (tmp_path / "bars.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


@pytest.mark.parametrize("side", [2, 200])
def test_a_heat_map_has_its_first_row_on_top(tmp_path, side):
    values = np.kron([[0, 1], [1, np.nan]], np.ones((side // 2, side // 2)))
    figure = new_figure(2, 2)
    heat_map(figure.subplots(), values, "gray", Normalize(0, 1), "red")
    figure.axes[0].set_axis_off()
    save(Drawing("map", figure, ""), tmp_path)
    with Image.open(tmp_path / "map.png") as picture:
        corners = np.asarray(picture.convert("RGB"))[150::300, 150::300]
    np.testing.assert_allclose(corners, [[[0] * 3, [255] * 3], [[255] * 3, [255, 0, 0]]], atol=4)


@pytest.mark.filterwarnings("error:Glyph")
def test_a_script_that_no_font_has_is_spelt_in_latin_letters(tmp_path, monkeypatch):
    monkeypatch.setattr(lettering, "OTHER_SCRIPTS", ())
    for cached in (lettering.font_families, lettering._drawable):
        cached.cache_clear()
    assert draw(tmp_path, ["乳酸菌", "Бактерии β"]) == ["RuSuanJun", "Бактерии β"]
