import re

import numpy as np
import pandas as pd
import pytest

from cotaxa import Table
from cotaxa.analyses.effects import Settings, figures, stage, text
from cotaxa.analyses.section import OVER_TIME
from cotaxa.study.dataset import Dataset


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    abundance = rng.lognormal(5, 0.5, (60, 12))
    abundance[::3, 0] *= 8
    ids = [f"s{number}" for number in range(60)]
    counts = pd.DataFrame(rng.poisson(abundance), ids, ["=Dorea", *"abcdefghijk"])
    columns = {"Diet": ["fish", "meat", "plants"] * 20, "cells": counts.sum(axis=1), "tube": ids}
    return Table.from_frame(counts, pd.DataFrame(columns, ids))


def test_the_files_figure_and_words_follow_the_settings(table, tmp_path):
    dataset = Dataset.of(table, group="diet", reference={"diet": "meat"}, load="cells")
    result = stage.run(dataset, Settings(), seed=0)
    stage.write(result, table, tmp_path)
    top = pd.read_csv(tmp_path / "effects/effects.tsv", sep="\t").iloc[0]
    assert list(top[["taxon", "term", "reference"]]) == ["'=Dorea", "Diet[fish]", "meat"]
    assert top["ci_low"] < 3 < top["ci_high"]
    assert len(pd.read_csv(tmp_path / "effects/pairwise.tsv", sep="\t")) == 3 * 12

    finding = text.section(result, table).finding
    assert f"{2 ** top['log2_fold_change']:.1f} times higher" in finding
    assert "In fish against meat" in finding
    assert "total load" in finding
    _, drawing = figures.draw(result, table)
    assert drawing.figure.axes[0].get_yticklabels()[0].get_text() == "=Dorea"


def test_a_group_that_cannot_be_compared_does_not_fail_the_run(table, tmp_path):
    result = stage.run(Dataset.of(table, group="tube"), Settings(), seed=0)
    stage.write(result, table, tmp_path)
    section = text.section(result, table)
    assert pd.read_csv(tmp_path / "effects/effects.tsv", sep="\t").empty
    assert "too many to compare" in section.finding
    assert not section.failures


def test_the_report_answers_for_the_group_first_and_for_every_pair_of_its_levels():
    rng, level = np.random.default_rng(0), np.arange(90) % 3
    dose = rng.normal(size=90)
    logs = rng.normal(5, 0.5, (90, 12)) + np.outer(dose, np.arange(12) == 5)
    logs[:, 0] += np.array([0, 0.25, -0.25])[level]
    counts = pd.DataFrame(rng.poisson(np.exp(logs))).rename(index=str).add_prefix("t")
    columns = {"diet": np.array(list("abc"))[level], "dose": dose, "cage": np.arange(90) % 2}
    table = Table.from_frame(counts, pd.DataFrame(columns, counts.index))

    def section(group):
        dataset = Dataset.of(table, group=group, covariates=["dose"])
        return text.section(stage.run(dataset, Settings(), seed=0), table)

    assert "In c against b" in section("diet").finding
    assert "In c against b" in section("diet").facts["t0"][0]
    assert section("cage").finding.startswith("None of 12 taxa was shown to differ in cage 1")


def course(**design):
    """In arm b alone, t0 rises over the weeks. In both arms, t1 does. No other taxon changes."""
    rng, (subject, week) = np.random.default_rng(0), np.divmod(np.arange(120), 3)
    logs = rng.normal(5, 0.4, (120, 12))
    logs[:, 0] += week * (subject % 2)
    logs[:, 1] += week
    counts = pd.DataFrame(rng.poisson(np.exp(logs))).rename(index=str).add_prefix("t")
    counts["t11"] = 0
    columns = {"arm": np.where(subject % 2, "b", "a"), "mouse": subject, "week": week}
    columns |= {"sex": np.where(subject < 20, "f", "m"), "hour": np.arange(120)}
    table = Table.from_frame(counts, pd.DataFrame(columns, counts.index))
    result = stage.run(Dataset.of(table, **design), Settings(), seed=0)
    return result.effects, text.section(result, table)


def test_a_trial_leads_with_the_change_from_baseline_and_time_has_its_own_answer():
    found, section = course(group="arm", subject="mouse", time="week", covariates=["sex"])
    assert section.finding.startswith("In b against a, from week 0 to week ")
    (part,) = (each for each in section.parts if each.question == OVER_TIME)
    changing = found.overall.query("term == 'week'")["selected"].sum()
    assert part.finding.startswith(f"{changing} of 11 taxa differ over week")
    assert "No taxon was shown to differ with sex." in section.paragraphs
    for words in ("log2 fold change", "with a as the reference", "40 independent units, by mouse"):
        assert words in section.methods


def test_every_taxon_has_its_estimate_or_the_reason_why_not():
    found, section = course(group="arm", subject="mouse")
    assert not any(part.question for part in section.parts)
    assert set(section.facts) == set(found.labels.index)
    assert "being absent" in section.facts["t11"][0]
    row = found.table.query("not selected and ci_low < 0 < ci_high").iloc[0]
    fact = section.facts[row["taxon"]][0]
    assert "not shown to differ" in fact
    low, high = re.findall(r"interval (\S+) times lower to (\S+) times higher", fact)[0]
    assert [float(low), float(high)] == pytest.approx(
        [2 ** -row["ci_low"], 2 ** row["ci_high"]], abs=0.05
    )


def test_the_samples_of_one_series_are_not_called_independent():
    _, section = course(time="hour")
    assert "Stretches of each series" in section.methods
    assert "independent" not in section.methods + section.limit


def test_the_finding_on_time_is_not_repeated_where_time_is_the_question():
    _, section = course(time="hour")
    assert section.finding.startswith("None of 11 taxa was shown to differ over hour")
    assert [part.finding for part in section.parts if part.question == OVER_TIME] == [""]
