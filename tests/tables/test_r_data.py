"""The files are written by R itself, with data/make.R."""

import gzip
import lzma
from pathlib import Path

import numpy as np
import pytest

from cotaxa import CotaxaError, read_table
from cotaxa.study.dataset import Dataset

DATA = Path(__file__).with_name("data")
COUNTS = {"ASV1": {"A": 5, "B": 1, "C": 2}, "ASV2": {"A": 0, "B": 7, "C": 3}}
SAMPLES = {
    "diet": ["1", None, "3"],
    "stage": ["egg", "adult", "egg"],
    "day": ["1", "2", "3"],
    "bmi": ["22.5", None, "19"],
    "ill": ["TRUE", None, "FALSE"],
    "subject": ["7", None, "1e+05"],
    "cage": ["100000", None, "2"],
    "town": ["Köln", "NA", None],
    "note": ["Zoë? a\\b", None, "x y"],
    "seen": ["2020-03-01", None, "9999-12-31"],
    "born": ["1969-12-31", None, "2001-02-03"],
    "taken": ["2020-03-01 00:30:00+01:00", None, "2020-07-01 12:00:00+02:00"],
    "since": ["0", None, "2.5"],
    "barcode": ["1000", None, "9007199254740993"],
    "frozen": ["2020-03-01 08:15:00", None, "2020-12-31 00:00:00"],
    "scaled": ["-1", "0", "1"],
}
PHYLOSEQ = ["phyloseq.rds", "ascii.rds", "version2.rds", "native.rds", "workspace.RData"]
EXPERIMENTS = ["experiment.rds", "frame.rds", "triplets.rds", "delayed.rds", "ranged.rds"]


@pytest.mark.parametrize("name", [*PHYLOSEQ, *EXPERIMENTS, "tree.rds"])
def test_one_study_however_r_holds_it(name):
    table = read_table(DATA / name)
    assert table.data.to_dict() == COUNTS
    assert list(table.labels) == ["Bacteria", "Rothia"]
    nested = {"site.depth": ["5", "5", "8"]} if name == "tree.rds" else {}
    facts = table.metadata.astype(object)
    assert facts.where(facts.notna(), None).to_dict("list") == SAMPLES | nested

    design = Dataset.of(table, covariates=["diet", "stage", "day"], time="taken").design
    diet, stage, day = (column for _, column in design.covariates.items())
    assert (list(diet.cat.categories), diet.cat.ordered) == (["3", "1"], False)
    assert (list(stage.cat.categories), stage.cat.ordered) == (["egg", "adult"], True)
    assert day.tolist() == [1, 2, 3]
    assert design.time["C"] == pytest.approx(122 + 10.5 / 24)  # the clocks went forward


@pytest.mark.parametrize("name", ["matrix.rds", "zstd.rds"])
def test_a_plain_matrix(name):
    assert read_table(DATA / name).data.to_dict() == COUNTS


def test_the_chosen_assay_is_named():
    assert "Of its 3 assays, 'counts' was read." in read_table(DATA / "experiment.rds").notes


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two.RData", "2 tables: 'ps', 'se'"),
        ("pending.rds", "as.matrix"),
        ("logs.rds", "before any log"),
    ],
)
def test_refusals(name, message):
    with pytest.raises(CotaxaError, match=message):
        read_table(DATA / name)


def test_a_file_that_is_cut_short_is_refused(save):
    for whole in (
        lzma.decompress((DATA / "workspace.RData").read_bytes()),
        gzip.decompress((DATA / "ascii.rds").read_bytes()),
        (DATA / "zstd.rds").read_bytes(),
    ):
        for size in np.linspace(30, len(whole) - 4, 12, dtype=int):
            with pytest.raises(CotaxaError, match="cut short"):
                read_table(save(whole[:size]))


def test_sparse_positions_outside_the_matrix_are_refused(save):
    whole = gzip.decompress((DATA / "tree.rds").read_bytes())
    for right, wrong in (([0, 0, 1, 0, 1], [0, 0, 1, 0, 10**9]), ([0, 1, 3, 5], [0, 10**9, 3, 5])):
        right, wrong = (np.array(each, ">i4").tobytes() for each in (right, wrong))
        with pytest.raises(CotaxaError, match="damaged"):
            read_table(save(whole.replace(right, wrong)))


def test_a_list_in_the_place_of_attributes_is_refused(save):
    number_with_attributes, list_of_null = "525 1 7", "19 1 254"
    with pytest.raises(CotaxaError, match="damaged"):
        read_table(save(f"A 2 0 0 {number_with_attributes} {list_of_null} ".replace(" ", "\n")))
