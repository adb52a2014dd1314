"""The summaries behind the charts of a taxon's card."""

import pandas as pd
import pytest

from cotaxa import Table
from cotaxa.report.profiles import profiles
from cotaxa.study.dataset import Dataset

SAMPLES = list("abcdefgh")
METADATA = {"arm": list("xxxxyyyy"), "day": [0, 7, 0, 7, 0, 7, 0, 9], "mouse": list("ppqqrrss")}
FIRST = [0, 10, 0, 30, 50, 60, 70, 80]


def summarised(**design):
    counts = [[each * depth, (100 - each) * depth] for depth, each in enumerate(FIRST, start=1)]
    table = Table.from_matrix(counts, SAMPLES, ["one", "two"], ["", ""])
    return profiles(Dataset.of(table.with_metadata(pd.DataFrame(METADATA, SAMPLES)), **design))


def test_means_are_of_shares_by_group_and_visit():
    found = summarised(group="arm", time="day", subject="mouse")
    assert (found.sizes, found.visits) == ({"x": 4, "y": 4}, {"0": 0, "7": 7, "9": 9})
    assert found.means.loc["one"].tolist() == pytest.approx([0.1, 0.65])
    assert found.prevalences.loc["one"].tolist() == [0.5, 1]
    courses = [own.loc["one"].fillna(-1).tolist() for own in found.courses.values()]
    assert courses == [pytest.approx([0, 0.2, -1]), pytest.approx([0.6, 0.6, 0.8])]


@pytest.mark.parametrize("design", [{}, {"group": "mouse", "subject": "mouse"}, {"time": "day"}])
def test_neither_subjects_nor_visits_nor_other_columns_become_groups(design):
    found = summarised(**design)
    assert (found.group, found.sizes, found.means.shape) == ("", {}, (2, 0))
    assert list(found.courses) == ["All samples"] * ("time" in design)
