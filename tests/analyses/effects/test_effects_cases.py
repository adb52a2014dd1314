"""Designed studies in which ASV1 to ASV3 rise, ASV4 to ASV6 fall, and nothing else changes."""

import numpy as np
import pandas as pd
import pytest

from cotaxa import read_table
from cotaxa.analyses.effects import Settings, figures, stage, text
from cotaxa.study.dataset import Dataset
from cotaxa.tables.table import Table

SIGNS = {f"ASV{number}": 1 if number < 4 else -1 for number in range(1, 7)}
TRIAL = {"group": "arm", "subject": "subject"}


@pytest.fixture
def run(shared):
    def call(name, **design):
        folder = shared / "design-cases" / name
        table = read_table(folder / "table.tsv", metadata=folder / "metadata.tsv")
        result = stage.run(Dataset.of(table, **design), Settings(), seed=0)
        assert len(list(figures.draw(result, table))) >= 2
        return result.effects, text.section(result, table)

    return call


@pytest.mark.parametrize(
    ("name", "design", "term", "size", "opening"),
    [
        (
            "genotype-by-diet",
            {"formula": "diet * genotype"},
            "diet[fat]:genotype[KO]",
            4,
            "In fat against chow, in KO relative to WT",
        ),
        (
            "response-that-recovers",
            TRIAL | {"time": "day"},
            "arm[treated]:day[14]",
            2.5,
            "In treated against control, from day 0 to day 14",
        ),
        (
            "trial-headline",
            TRIAL | {"time": "timepoint"},
            "arm[drug]:timepoint[post]",
            2,
            "In drug against placebo, from baseline to post",
        ),
    ],
)
def test_the_question_leads_and_the_six_are_found_at_their_size(
    run, name, design, term, size, opening
):
    found, section = run(name, **design)
    rows = found.selected.query("term == @term").set_index("taxon")["log2_fold_change"]
    assert len(rows) <= 7
    assert np.mean([rows[taxon] * sign for taxon, sign in SIGNS.items()]) == pytest.approx(
        size, rel=0.2
    )
    assert section.finding.startswith(opening)


def test_cages_that_differ_give_no_finding(run):
    found, _ = run("mice-within-cages", group="diet", subject=["cage", "mouse"], time="week")
    assert found.units == 10
    assert found.selected.empty


def test_a_pair_is_estimated_although_nothing_can_be_compared_with_the_reference(run):
    design = {"group": "Condition", "covariates": ["Week", "Media"]}
    found, section = run("reference-is-the-inoculum", **design, reference={"Condition": "Source"})
    taxa = set(found.pairwise.query("selected and term == 'Condition[Liquid - Bead]'")["taxon"])
    assert len(taxa) >= 4
    assert taxa <= set(SIGNS)
    assert "Condition[Bead]" in set(found.untested["term"])
    assert section.finding.startswith("In Liquid against Bead")


def test_a_taxon_that_one_side_lacks_is_not_counted_as_out_of_reach():
    rng, arm = np.random.default_rng(0), np.repeat(["control", "treated"], 40)
    counts = rng.poisson(rng.lognormal(4, 0.7, (80, 20)))
    counts[:40, :3] = 0
    table = Table.from_frame(pd.DataFrame(counts), pd.DataFrame({"arm": arm}))
    result = stage.run(Dataset.of(table, group="arm"), Settings(), seed=0)
    assert "found in 17 of the 17 taxa whose change" in text.section(result, table).limit
