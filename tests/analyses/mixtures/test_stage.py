import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cotaxa import CotaxaError, DirichletMultinomial, DMMixture, Table, load_model
from cotaxa.analyses.mixtures import stage
from cotaxa.analyses.mixtures.clusters import grouping
from cotaxa.analyses.mixtures.figures import draw
from cotaxa.analyses.mixtures.resampling import heldout_logliks
from cotaxa.analyses.mixtures.text import section
from cotaxa.analyses.style import house_style
from cotaxa.parallel import Shard, gather, run_shard
from cotaxa.study.dataset import Dataset
from cotaxa.study.subjects import deal_folds, number_subjects

SMALL = stage.MixtureSettings(max_k=3, starts=1, folds=4, resamples=4)
DESIGN = {"subject": "person", "group": "diet"}


def run(table, settings=SMALL, jobs=1, threads=1, **design):
    dataset = Dataset.of(table, **design)
    tasks = stage.tasks(dataset, settings, seed=3)
    shards = [run_shard(tasks, "", shard=Shard(n, jobs), threads=threads) for n in range(jobs)]
    done = gather(pickle.loads(pickle.dumps(shards)))
    return stage.combine(dataset, settings, done, seed=3, threads=threads)


def text_of(result, table):
    found = section(result, table)
    said = (text for part in (found, *found.parts) for text in (part.finding, *part.paragraphs))
    return " ".join([*said, found.methods])


@pytest.fixture(scope="module")
def table():
    alpha = [[40, 12, 12, 1, 1], [2, 1, 1, 12, 40]]
    counts = np.vstack(
        [DirichletMultinomial(a).sample(n, rng=n) for a, n in zip(alpha, (40, 20), strict=True)]
    )
    frame = pd.DataFrame(counts, columns=["Blautia", "=b", "$c$", "<d>", "Dorea"])
    about = {"person": np.arange(60) // 2, "diet": ["meat"] * 40 + ["plants"] * 18 + [None] * 2}
    return Table.from_frame(frame, pd.DataFrame(about))


@pytest.fixture(scope="module")
def result(table):
    return run(table, **DESIGN)


def test_planted_types_are_found_and_described(result, table):
    types = result.types
    assert types.assignments["cluster"].tolist() == [1] * 40 + [2] * 20
    assert types.clusters["subjects"].tolist() == [20, 10]
    assert types.clusters["stability"].min() > 0.95
    richest = types.drivers[types.drivers["contrast"] > 0].groupby("cluster")["taxon"].first()
    assert richest.tolist() == ["Blautia", "Dorea"]
    assert types.grouping.counts.to_numpy().tolist() == [[40, 0], [0, 18]]
    text = text_of(result, table)
    assert result.verdict.verdict == "distinct" and "as 2 types, with 2 stable" in text
    assert "Type 2 is led by Dorea" in text
    shares = table.data.div(table.data.sum(axis=1), axis=0)["Dorea"]
    dorea = types.contrasts.set_index("taxon").loc["Dorea", ["share_a", "share_b"]]
    assert list(dorea) == pytest.approx([shares[:40].mean(), shares[40:].mean()], abs=1e-3)
    listings = (each for part in section(result, table).parts for each in part.listings)
    naming = [each for each in listings if each.names_samples]
    assert [each.file for each in naming] == ["mixtures/assignments.tsv"]
    assert "differ by diet" in text
    assert "raise max_k" not in text


def test_files_do_not_depend_on_the_split(result, table, tmp_path):
    stage.write(result, table, tmp_path / "one")
    stage.write(run(table, jobs=3, threads=2, **DESIGN), table, tmp_path / "three")
    one, three = (
        {path.name: path.read_text() for path in (tmp_path / name / "mixtures").iterdir()}
        for name in ("one", "three")
    )
    assert one == three
    assert {"selection.tsv", "assignments.tsv", "equalities.tsv", "model.json"} < set(one)
    assert "\t'=b\t" in one["equalities.tsv"]
    tied = load_model(tmp_path / "one/mixtures/constrained_model.json")
    assert tied.alpha[0, 1] == tied.alpha[0, 2]


def test_figures_render(result, table):
    with house_style():
        drawings = list(draw(result, table))
        for drawing in drawings:
            drawing.figure.draw_without_rendering()
    assert len({drawing.name for drawing in drawings}) == 6
    heat_map = drawings[2].figure.axes[0]
    assert {label.get_text() for label in heat_map.get_yticklabels()} == set(table.taxon_ids)


@pytest.mark.parametrize(("subjects", "repeats"), [(100, 1), (25, 6)])
def test_one_component_comes_out_as_one(subjects, repeats):
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(subjects), repeats)
    counts = rng.multinomial(3000, rng.dirichlet(rng.lognormal(0, 1, 25), subjects)[people])
    table = Table.from_frame(pd.DataFrame(counts), pd.DataFrame({"person": people}))
    result = run(table, subject="person")
    assert result.types.mixture.k == 1
    if repeats > 1:
        assert result.types.selection["laplace"].idxmin() > 0
        assert not result.verdict.criteria_agree


def test_invented_clusters_are_a_continuum_and_the_largest_k_is_flagged():
    table = Table.from_frame(pd.DataFrame(DirichletMultinomial(np.ones(30)).sample(100, rng=0)))
    result = run(table, SMALL.model_copy(update={"k": 3}))
    assert result.types.clusters["stability"].max() < 0.6
    text = text_of(result, table)
    assert result.verdict.verdict == "continuum" and "3 parts may only cut up a continuum" in text
    assert "is led by" not in text and not section(result, table).facts
    assert "raise max_k" in text


@pytest.mark.parametrize("settings", [{"k": 1}, {"max_k": 1}], ids=str)
def test_one_type_by_request_is_no_evidence_against_types(table, settings):
    result = run(table, SMALL.model_copy(update=settings))
    assert result.verdict.verdict == "untested"
    assert section(result, table).finding == "Not tested: the settings ask for one type."


def test_heldout_scores_come_from_the_training_samples_alone(table):
    counts = table.data.to_numpy()
    scores = heldout_logliks(counts[::2], counts[1::2], 2, np.random.default_rng(0))
    for k in (1, 2):
        expected = DMMixture.fit(counts[::2], k=k, rng=0).logpmf(counts[1::2])
        np.testing.assert_allclose(scores[k - 1], expected, atol=0.02)


def test_subjects_stay_together_and_unknown_ones_stand_alone():
    codes = number_subjects(pd.Series(["a", None, "b", "a", None]), 5)
    assert codes.tolist() == [0, 2, 1, 0, 3]
    parts = deal_folds(codes, 5, np.random.default_rng(0))
    assert parts[0] == parts[3]
    assert sorted(set(parts)) == [0, 1, 2, 3]


def test_the_group_test_counts_subjects_not_samples():
    rng = np.random.default_rng(0)
    clusters, groups = np.repeat([0, 1, 0, 1], [3, 1, 1, 3]), np.repeat(["a", "b"], 4)
    subjects = np.repeat(np.arange(8), 10)
    found = grouping(clusters[subjects], 2, pd.Series(groups[subjects]), subjects, rng)
    assert found.pvalue == pytest.approx(stats.fisher_exact([[3, 1], [1, 3]]).pvalue, abs=0.04)
    assert found.cramers_v == pytest.approx(stats.contingency.association(found.counts))


def test_a_group_that_changes_within_subjects_is_tested_there():
    rng = np.random.default_rng(0)
    visits, subjects = np.tile([0, 1], 12), np.repeat(np.arange(12), 2)
    assert grouping(visits, 2, pd.Series(visits), subjects, rng).pvalue < 0.01
    assert grouping(subjects % 2, 2, pd.Series(visits), subjects, rng).pvalue == 1


def test_proportions_that_hide_their_counts_need_a_depth(tmp_path):
    shares = Table.from_frame(pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(8), 30)))
    given = run(shares, SMALL.model_copy(update={"depth": 500}))
    assert "rounded to counts at 500 reads" in text_of(given, shares)
    assert stage.tasks(Dataset.of(shares), SMALL, seed=0) == []
    result = run(shares)
    stage.write(result, shares, tmp_path)
    assert not list(tmp_path.iterdir())
    assert not list(draw(result, shares))
    assert "skipped: the table holds proportions" in text_of(result, shares)


@pytest.mark.parametrize("people", ["abc", "aaa"])
def test_a_tiny_table(people, tmp_path):
    about = pd.DataFrame({"person": list(people), "diet": ["x", None, None]})
    table = Table.from_frame(pd.DataFrame([[5, 1], [3, 3], [9, 2]]), about)
    result = run(table, stage.MixtureSettings(), **DESIGN)
    stage.write(result, table, tmp_path)
    assert pd.read_csv(tmp_path / "mixtures/selection.tsv", sep="\t")["k"].tolist() == [1, 2, 3]
    assert result.verdict.verdict == "untested" and "too few" in text_of(result, table)
    assert " nan" not in text_of(result, table)
    with house_style():
        assert len(list(draw(result, table))) == 5


def test_refusals(table):
    with pytest.raises(CotaxaError, match="more components than the 60 samples"):
        stage.tasks(Dataset.of(table), stage.MixtureSettings(k=61), seed=0)
    with pytest.raises(CotaxaError, match="nearest are 'diet'"):
        Dataset.of(table, group="deit")
    with pytest.raises(CotaxaError, match=r"folds.*1 cannot be used"):
        stage.MixtureSettings(folds=1)
    alike = Table.from_frame(pd.DataFrame(np.tile([500, 300, 200], (8, 1))))
    with pytest.raises(CotaxaError, match="leaves one empty"):
        run(alike, SMALL.model_copy(update={"k": 2}))


def test_moves_between_distinct_types_answer_the_question_of_time(table):
    timed = Table.from_frame(table.data, table.metadata.assign(day=np.arange(60) % 2))
    parts = section(run(timed, subject="person", time="day"), timed).parts
    [moves] = [each for each in parts if each.question]
    assert "stays the same in 100% of 30 steps between visits, against 56%" in moves.finding
