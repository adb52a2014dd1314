import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.time_series import real_studies, unlinked
from cotaxa import network
from cotaxa.analyses.network import stage
from cotaxa.analyses.network.text import section
from cotaxa.analyses.network.time.figures import draw
from cotaxa.analyses.section import OVER_TIME
from cotaxa.analyses.style import house_style, save
from cotaxa.study.dataset import Dataset
from cotaxa.tables.table import Table

TAXA = [f"t{number}" for number in range(20)]


def cohort(subjects, visits, seed=0, *, linked=True, trend=0.0, drift=0.0):
    """t0 and t1 change together, t2 and t3 differ together between subjects, t4 leads t5."""
    rng = np.random.default_rng(seed)

    def normal(pair):
        values = rng.standard_normal((subjects, len(TAXA)))
        if linked:
            values[:, pair + 1] = 0.7 * values[:, pair] + 0.51**0.5 * values[:, pair + 1]
        return values

    level, state, rows = normal(2), normal(0) / 0.75**0.5, []
    slopes = trend * rng.standard_normal(len(TAXA))
    for visit in range(visits):
        state = 0.5 * state + normal(0) + 0.4 * linked * np.outer(state[:, 4], np.eye(20)[5])
        level = level + drift * rng.standard_normal(level.shape)
        rows.append(level + state + slopes * np.exp(-visit / 3))
    logs = 0.6 * np.concatenate(rows) + rng.normal(4.5, 0.3, (subjects * visits, 1))
    ids = [f"sample{number}" for number in range(len(logs))]
    about = {
        "person": [f"person{number:03}" for number in range(subjects)] * visits,
        "day": np.repeat(7 * np.arange(visits), subjects),
        "arm": [f"arm {number % 2}" for number in range(subjects)] * visits,
    }
    return pd.DataFrame(rng.poisson(np.exp(logs)), ids, TAXA), pd.DataFrame(about, ids)


def fit(counts, about, **options):
    return network(counts, subject=about.get("person"), time=about["day"], splits=1, **options)


def strong(edges):
    return set(map(tuple, edges[edges["q"] < 0.005].iloc[:, :2].to_numpy()))


@pytest.fixture(scope="module")
def study():
    return cohort(80, 10)


@pytest.fixture(scope="module")
def found(study):
    return fit(*study)


def test_each_edge_is_found_at_its_own_level_only(found):
    assert strong(found.within) == {("t0", "t1")}
    assert strong(found.between) == {("t2", "t3")}
    assert strong(found.lagged) == {("t4", "t5")}
    assert list(found.within) == list(found.between) == list(found.edges)
    assert (found.time.lag, found.time.unit) == (7, "day")


def test_the_intervals_hold_the_truth(found):
    within, between, lagged = (each.iloc[0] for each in (found.within, found.between, found.lagged))
    assert within.ci_low < 0.7 < within.ci_high < 0.85
    assert between.ci_low < 0.7 < between.ci_high
    assert 0.2 < lagged.ci_low < 0.37 < lagged.ci_high < 0.55


def test_persistence_and_the_share_between_subjects(found):
    middle = found.dynamics.drop(columns="taxon").median()
    assert middle["persistence"] == pytest.approx(0.5, abs=0.06)
    assert middle["between_share"] == pytest.approx(3 / 7, abs=0.06)
    assert middle["trend_share"] < 0.01


def test_the_order_of_rows_and_the_spelling_of_times_change_nothing(study, found):
    counts, about = study
    dates = pd.Timestamp("2024-02-20") + pd.to_timedelta(about["day"], "D")
    again = fit(
        counts.sample(frac=1, random_state=1), about.assign(day=dates.dt.strftime("%d/%m/%Y"))
    )
    for name in ("within", "between", "lagged"):
        pd.testing.assert_frame_equal(
            *(
                getattr(each, name).head(1).filter(regex="^(?!stability)")
                for each in (found, again)
            ),
            atol=1e-3,
        )


def test_repeating_every_sample_adds_no_evidence(study, found):
    twice = fit(*(pd.concat([each, each.rename(index="{}b".format)]) for each in study))
    assert twice.time.visits == found.time.visits
    widths = [(each.lagged["ci_high"] - each.lagged["ci_low"]).mean() for each in (found, twice)]
    assert widths[1] == pytest.approx(widths[0], rel=0.05)


def test_missed_visits_and_missing_times(study):
    counts, about = study
    again = fit(counts.sample(frac=0.7, random_state=2), about.assign(day=about["day"].iloc[20:]))
    assert strong(again.within) == {("t0", "t1")}
    assert strong(again.lagged) == {("t4", "t5")}
    assert set(again.left_out["lacks"]) == {"a value of 'day'"}


@pytest.mark.parametrize("subjects", [1, 3])
def test_long_series_of_one_or_a_few_subjects(subjects):
    counts, about = cohort(subjects, 450 // subjects, seed=1)
    found = fit(counts, about if subjects > 1 else about[["day"]])
    assert strong(found.within) == {("t0", "t1")}
    assert strong(found.lagged) == {("t4", "t5")}
    assert found.between.empty
    assert found.dynamics["between_share"].notna().all() == (subjects > 1)


@pytest.mark.parametrize("staggered", [False, True])
def test_a_shared_trend_is_no_association(staggered):
    counts, about = cohort(40, 12, seed=2, linked=False, trend=3)
    about["day"] += staggered * np.tile(np.random.default_rng(0).integers(300, size=40), 12)
    found = fit(counts, about)
    assert not strong(found.within) | strong(found.between) | strong(found.lagged)
    assert not strong(found.edges)
    assert found.dynamics["trend_share"].median() > 0.05


def test_taxa_that_colonise_late_predict_nothing_by_coincidence(shared):
    infants = dict(real_studies(shared / "data/studies"))["he-formula-trial"]
    assert unlinked(infants, "swapped", False, np.random.default_rng(1))["lagged false"] <= 1


def test_slow_drift_is_no_association():
    counts, about = cohort(1, 400, seed=3, linked=False, drift=0.2)
    found = fit(counts, about[["day"]])
    assert not strong(found.within) | strong(found.lagged)


def test_two_visits_give_no_lagged_network():
    found = fit(*cohort(120, 2, seed=4))
    assert strong(found.within) == {("t0", "t1")}
    assert found.lagged.empty
    assert "third" in found.time.skipped["lagged"]
    assert found.dynamics["persistence"].isna().all()


def test_a_taxon_that_changes_in_no_subject(study):
    counts, about = study
    alone = counts.index[:8]
    about = about.assign(person=about["person"].drop(alone))
    found = fit(counts.assign(t19=counts["t19"] * counts.index.isin(alone)), about, gradients=1)
    assert np.isfinite(found.lagged[["coefficient", "q"]]).all(axis=None)
    assert strong(found.lagged) == {("t4", "t5")}


def run(counts, about, **design):
    table = Table.from_frame(counts, about.astype(str))
    dataset, settings = Dataset.of(table, time="day", **design), stage.Settings(splits=1)
    results = [task() for task in stage.tasks(dataset, settings, seed=1)]
    return stage.combine(dataset, settings, results, seed=1), table


def test_files_figures_and_text(study, tmp_path):
    result, table = run(*study, subject="person", group="arm", covariates=["day"])
    stage.write(result, table, tmp_path)
    lagged, courses = (
        pd.read_csv(tmp_path / f"network/{name}.tsv", sep="\t")
        for name in ("lagged", "trajectories")
    )
    assert lagged.loc[0, ["source", "target", "target_label"]].tolist() == ["t4", "t5", "t5"]
    counts, about = study
    shares = (counts["t3"] / counts.sum(axis=1))[(about["day"] == 14) & (about["arm"] == "arm 1")]
    row = courses.query("taxon == 't3' and time == 14 and series == 'arm 1'").squeeze()
    assert (row["samples"], row["mean"]) == (40, pytest.approx(shares.mean(), rel=1e-4))
    with house_style():
        for drawing in draw(result.network, table):
            save(drawing, tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == 3
    text = section(result, table)
    levels, lags, _ = (part for part in text.parts if part.question == OVER_TIME)
    assert f"{len(result.network.selected)} pair" in text.finding
    assert "within" not in text.finding
    assert levels.finding.startswith(f"{result.network.within.selected.sum()} pair")
    assert "Within subjects, t0 and t1 rise and fall together" in levels.finding
    assert "one taxon predicts another 7 days later" in lags.finding
    assert [layer.directed for layer in text.graph.layers[:4]] == [False, False, False, True]
    assert "person0" not in repr(text)


@pytest.mark.parametrize(
    ("rows", "design", "alert"),
    [
        (slice(None), {}, "taken as one series with 10 values"),
        (slice(80), {"subject": "person"}, "No network in time"),
    ],
)
def test_times_that_make_no_series_are_reported(study, rows, design, alert, tmp_path):
    result, table = run(*(each.iloc[rows] for each in study), **design)
    stage.write(result, table, tmp_path)
    assert pd.read_csv(tmp_path / "network/within.tsv", sep="\t").empty
    assert alert in section(result, table).alerts[0]


def test_a_time_with_few_samples_joins_a_neighbour_in_the_trajectories(study):
    counts, about = study
    odd = about.assign(day=about["day"].mask(about.index == "sample85", 10))
    courses = fit(counts, odd).time.trajectories.query("taxon == 't0'")
    assert courses["samples"].tolist() == [80, 79, 81, *[80] * 7]


def test_the_stretches_of_two_long_series_are_not_called_subjects():
    counts, about = cohort(2, 120)
    counts.iloc[2::4] = np.random.default_rng(0).poisson(counts.iloc[::4])
    text = section(*run(counts, about, subject="person"))
    words = " ".join(
        [text.limit, text.methods, *(p for part in text.parts for p in part.paragraphs)]
    )
    assert set(re.findall(r"(?:of|from) (\d+) subjects", words)) == {"2"}
