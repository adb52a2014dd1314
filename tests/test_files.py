import io

import numpy as np
import pandas as pd
import pytest

from cotaxa.files import write_tsv


def cells(source):
    return pd.read_csv(source, sep="\t", dtype=str, keep_default_na=False, skip_blank_lines=False)


def test_every_number_is_read_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=40_000) * 10.0 ** rng.integers(-320, 300, 40_000)
    values[:5] = np.nan, np.inf, -np.inf, 0, 1
    write_tsv(pd.DataFrame({"x": values, "n": range(40_000)}), tmp_path / "a.tsv")
    read = cells(tmp_path / "a.tsv")
    np.testing.assert_array_equal([float(cell or "nan") for cell in read["x"]], values)
    assert list(map(int, read["n"])) == list(range(40_000))


@pytest.mark.parametrize(
    "column",
    [
        ["a\tb", 'a "b"', "a\nb", "", None, "é菌", "NaN"],
        [1, True, 1.5, "x", None],
        [True, False],
        [-3, 4],
        [0.25, np.nan],
        pd.array([1, None], "Int64"),
        pd.array([0.5, None], "Float64"),
        pd.Categorical(["a", None, "b"]),
        pd.to_datetime(["2020-01-02", None]),
        [],
    ],
)
@pytest.mark.parametrize("width", [1, 2])
def test_cells_are_those_that_pandas_writes(tmp_path, column, width):
    frame = pd.concat([pd.DataFrame({'the\t"name"': column})] * width, axis="columns")
    write_tsv(frame, tmp_path / "a.tsv")
    expected = cells(io.StringIO(frame.to_csv(sep="\t", index=False)))
    pd.testing.assert_frame_equal(cells(tmp_path / "a.tsv"), expected)


def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path):
    texts = ["=1+1", "@a", "-b", "\rc", "-0.5"]
    write_tsv(pd.DataFrame({"=x": texts, "y": pd.Categorical(texts)}), tmp_path / "a.tsv")
    safe = ["'=1+1", "'@a", "'-b", "'\rc", "-0.5"]
    assert cells(tmp_path / "a.tsv").to_dict("list") == {"'=x": safe, "y": safe}
