import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.signal import lfilter
from scipy.stats import fisher_exact

import cotaxa
from benchmarks.effects_designs import Implant
from benchmarks.real_data import commonest, study
from cotaxa import CotaxaError


def community(logs, seed=0, depth=20_000, spread=0.7):
    """Counts whose log abundances are `logs` plus each taxon's own level and noise."""
    rng = np.random.default_rng(seed)
    abundance = np.exp(logs + rng.normal(0, 1, logs.shape[1]) + rng.normal(0, spread, logs.shape))
    return pd.DataFrame(rng.poisson(abundance / abundance.sum(axis=1, keepdims=True) * depth))


def changes(found, term):
    return found.table.query("term == @term").set_index("taxon").sort_index()


def raised(samples, taxa, by):
    """Samples by 30 taxa of log changes: `by`, in log2, for these taxa."""
    logs = np.zeros((samples, 30))
    logs[:, taxa] = np.log(2) * np.reshape(by, (-1, 1))
    return logs


ARMS = pd.DataFrame({"arm": ["a"] * 40 + ["b"] * 40})
SECOND = (ARMS["arm"] == "b").to_numpy()


@pytest.mark.parametrize(
    ("design", "least_recall"),
    [
        (Implant(), 0.55),
        (Implant(changed=25, one_way=True), 0.6),
        (Implant(depth=0.2), 0.5),
        (Implant(confounded=True), 0.4),
    ],
)
def test_changes_in_real_samples_are_found_and_sized(paper_counts, design, least_recall):
    rng, frames = np.random.default_rng(0), []
    for _ in range(24):
        counts, covariates, truth = design.draw(paper_counts, rng)
        frames.append(changes(cotaxa.effects(counts, covariates), "arm[b]").assign(truth=truth))
    rows = pd.concat(frames)
    true = rows[rows["truth"] != 0]
    assert true["selected"].mean() > least_recall
    false = [
        (f["selected"] & (f["truth"] == 0)).sum() / max(f["selected"].sum(), 1) for f in frames
    ]
    assert np.mean(false) < 0.12
    assert (true["log2_fold_change"] / true["truth"]).mean() == pytest.approx(1, abs=0.1)
    assert true["truth"].between(true["ci_low"], true["ci_high"]).mean() >= 0.9


@pytest.mark.parametrize("arms", [(80, 80), (10, 10), (150, 12)])
def test_depth_alone_is_no_change(paper_counts, arms):
    rng, design = np.random.default_rng(0), Implant(changed=0, depth=0.1, arms=arms)
    rows = pd.concat(cotaxa.effects(*design.draw(paper_counts, rng)[:2]).table for _ in range(8))
    assert rows["selected"].sum() <= 4
    assert (rows["p"] < 0.05).mean() < 0.075


def test_real_shifts_of_the_whole_community_are_kept(shared):
    counts, metadata = study("central-park-soil")
    counts = commonest(counts).sample(100, random_state=0)
    rank = counts.div(counts.sum(axis=1), axis=0).corrwith(metadata["ph"], method="spearman")
    rows = changes(cotaxa.effects(counts, metadata[["ph"]]), "ph")
    assert rows["selected"][rank.abs() > 0.5].mean() > 0.9

    counts, metadata = study("vandeputte")
    found = cotaxa.effects(counts, metadata[["diagnosis"]], reference={"diagnosis": "control"})
    assert found.terms.at[0, "share_changed"] > 0.5


@pytest.mark.parametrize("size", [2, 6])
def test_small_and_large_changes_have_their_size_in_counts_and_proportions(size):
    counts = community(raised(80, [0, 1, 2], size * SECOND))
    for table in (counts, counts.div(counts.sum(axis=1), axis=0)):
        rows = changes(cotaxa.effects(table, ARMS), "arm[b]")
        assert rows["log2_fold_change"][:3].mean() == pytest.approx(size, rel=0.12)
        assert rows["selected"][:3].all()
        assert rows["selected"][3:].sum() <= 1


def test_the_reference_is_the_first_level_or_the_one_that_is_set():
    counts = community(raised(80, [0], 2 * SECOND))
    usual = changes(cotaxa.effects(counts, ARMS), "arm[b]")["log2_fold_change"]
    ordered = ARMS.astype(pd.CategoricalDtype(["b", "a"], ordered=True))
    for found in (
        cotaxa.effects(counts, ordered),
        cotaxa.effects(counts, ARMS, reference={"arm": "B"}),
    ):
        assert changes(found, "arm[a]")["log2_fold_change"].to_numpy() == pytest.approx(-usual)


def test_several_groups_get_an_overall_test_and_every_pair():
    diet = pd.Series(list("xyz") * 40, name="diet")
    found = cotaxa.effects(community(raised(120, [0], diet.map({"x": 0, "y": 1, "z": -2}))), diet)
    assert list(found.terms["term"]) == ["diet[y]", "diet[z]"]
    assert list(found.overall.query("selected")["taxon"]) == [0]
    pairs = found.pairwise.query("taxon == 0").set_index("term")["log2_fold_change"]
    expected = {"diet[y - x]": 1, "diet[z - x]": -2, "diet[z - y]": -3}
    assert pairs.to_dict() == pytest.approx(expected, abs=0.6)


def test_a_numbered_batch_is_adjusted_for_whatever_its_name_and_other_numbers_are_slopes():
    rng = np.random.default_rng(0)
    batch = np.where(rng.random(80) < 0.15 + 0.6 * SECOND, 2, rng.choice([1, 3], 80))
    dose = rng.uniform(0, 20, 80)
    counts = community(raised(80, range(8), 3 * (batch == 2)) + raised(80, [9], dose / 5))
    for name in ("batch", "x"):
        found = cotaxa.effects(counts, ARMS.assign(dose=dose, **{name: batch}))
        assert list(found.terms["term"]) == ["arm[b]", "dose", name]
        assert not changes(found, "arm[b]")["selected"].any()
        assert changes(found, "dose").at[9, "log2_fold_change"] == pytest.approx(0.2, abs=0.05)
        assert set(found.overall.query("term == @name and selected")["taxon"]) >= set(range(8))


def test_repeats_do_not_pass_for_subjects():
    subject, p = np.repeat(np.arange(24), 6), []
    for seed in range(5):
        own = np.random.default_rng(seed + 100).normal(size=(24, 60))[subject]
        p.extend(cotaxa.effects(community(own, seed), None, subject, group=subject % 2).table["p"])
    assert 0.01 < np.mean(np.less(p, 0.05)) < 0.09


def test_time_and_its_interaction_with_the_group():
    subject, week = np.repeat(np.arange(30), 5), pd.Series(np.tile(np.arange(5), 30), name="week")
    arm = pd.Series(np.where(subject < 15, "a", "b"), name="arm")
    logs = np.random.default_rng(5).normal(size=(30, 30))[subject]
    logs += raised(150, [0], week + 3 * (arm == "b")) + raised(150, [1], week * (arm == "b"))
    found = cotaxa.effects(community(logs), arm, subject, time=week)
    assert changes(found, "week").at[0, "log2_fold_change"] == pytest.approx(1, abs=0.2)
    crossed = changes(found, "arm[b]:week").query("selected")["log2_fold_change"]
    assert crossed.to_dict() == pytest.approx({1: 1}, abs=0.3)


def test_drift_in_one_series_is_no_trend_and_no_course():
    frames = []
    for seed in range(8):
        steps = np.random.default_rng(seed + 100).normal(0, 0.5, (300, 30))
        logs = lfilter([1], [1, -0.9], steps, axis=0) + raised(300, [0], np.arange(300) / 30)
        frames.append(cotaxa.effects(community(logs, seed), time=range(300)).table)
    rows = pd.concat(frames)
    assert rows.query("taxon == 0 and term == 'time'")["p"].median() < 0.005
    assert 0.01 < (rows.query("taxon > 0")["p"] < 0.05).mean() < 0.09


def test_a_load_makes_changes_absolute():
    abundance = np.random.default_rng(0).lognormal(5, 0.5, (80, 30))
    abundance[SECOND, 1:] /= 4
    counts = np.random.default_rng(1).poisson(abundance / abundance.sum(axis=1)[:, None] * 1e4)
    relative = changes(cotaxa.effects(counts, ARMS), "arm[b]")["log2_fold_change"]
    found = cotaxa.effects(counts, ARMS, load=abundance.sum(axis=1))
    absolute = changes(found, "arm[b]")["log2_fold_change"]
    assert [relative[0], relative.median()] == pytest.approx([2, 0], abs=0.4)
    assert [absolute[0], absolute.median()] == pytest.approx([0, -2], abs=0.4)


def test_absent_taxa_and_incomplete_samples_are_accounted_for():
    counts = community(np.zeros((80, 30)))
    counts.loc[SECOND, 0], counts[1] = 0, 0
    found = cotaxa.effects(counts, ARMS.drop(index=7))
    rows = changes(found, "arm[b]")
    assert rows.at[0, "selected"]
    assert -16 < rows.at[0, "log2_fold_change"] < -5
    assert rows["absent_from"][rows["absent_from"] != ""].to_dict() == {0: "b"}
    assert np.isnan(rows.at[1, "p"])
    assert not rows.at[1, "selected"]
    assert list(found.left_out["sample_id"]) == [7]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to compare"),
        ({"covariates": ARMS, "reference": {"arm": "c"}}, "'c' is not a value of 'arm'"),
        ({"covariates": ARMS, "reference": {"leg": "a"}}, "neither the group nor"),
        ({"covariates": ARMS, "load": np.arange(80)}, "numbers above 0"),
        ({"covariates": ARMS, "fdr": 5}, "fdr"),
        ({"covariates": ARMS.assign(site=ARMS["arm"])}, "confounded with other"),
        ({"covariates": ARMS, "subject": np.arange(80) // 40}, "too few independent"),
        ({"covariates": np.arange(80) // 79}, "too few independent units"),
        ({"covariates": ARMS, "formula": "arm + exec('x')"}, "cannot be read"),
        ({"covariates": ARMS, "formula": "*".join(["arm"] * 9)}, "too many columns"),
        ({"group": np.arange(80)}, "80 different values"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(CotaxaError, match=message):
        cotaxa.effects(community(np.zeros((80, 30))), **arguments)


def test_the_order_of_samples_and_taxa_changes_nothing():
    counts, rng = community(raised(80, [3], 2 * SECOND)), np.random.default_rng(1)
    shuffled = counts.iloc[rng.permutation(80), rng.permutation(30)]
    first, second = (changes(cotaxa.effects(each, ARMS), "arm[b]") for each in (counts, shuffled))
    np.testing.assert_allclose(first["p"], second["p"], rtol=1e-3)


def test_a_group_of_numbers_is_in_their_order_and_takes_one_as_reference():
    counts, dose = community(raised(80, [3], 2 * SECOND)), pd.Series(5 + 5 * SECOND, name="dose")
    assert list(cotaxa.effects(counts, group=dose).terms["term"]) == ["dose[10]"]
    found = cotaxa.effects(counts, group=dose.mask(dose.index == 0), reference={"dose": 10})
    assert changes(found, "dose[5.0]").loc[3, "log2_fold_change"] == pytest.approx(-2, abs=0.5)


@pytest.mark.parametrize("start", [pd.Timedelta(0), pd.Timestamp("2024-01-01", tz="UTC")])
def test_dates_and_durations_are_in_days(start):
    days = np.arange(80)
    counts = community(raised(80, [3], days / 20))
    when = pd.DataFrame({"when": start + pd.to_timedelta(days, "D")})
    slope = changes(cotaxa.effects(counts, when), "when").loc[3, "log2_fold_change"]
    assert slope == pytest.approx(1 / 20, rel=0.25)
    model = cotaxa.LatentCopula.fit(counts, when, rng=0)
    early, late = (model.sample(50, 0, covariates=when.iloc[[day] * 50]) for day in (5, 75))
    assert late[:, 3].mean() > 4 * early[:, 3].mean()


def test_a_real_shift_along_a_gradient_is_not_removed_as_chance(shared):
    """Antibiotics deplete Roseburia, which a plain paired test within these people also shows."""
    counts, metadata = study("hmp2-ibd")
    found = cotaxa.effects(
        counts, metadata[["diagnosis", "age", "antibiotics"]], metadata["subject"]
    )
    rows = changes(found, "antibiotics[Yes]").loc[["Roseburia hominis", "Roseburia inulinivorans"]]
    assert rows["selected"].all()
    assert (rows["ci_high"] < 0).all()


def test_a_bloom_changes_no_other_taxon(paper_counts):
    rng, second = np.random.default_rng(0), np.arange(160) >= 80
    counts = paper_counts.iloc[rng.permutation(289)[:160], :80].to_numpy()
    left = rng.binomial(counts, np.where(second, 0.1, 1)[:, None])
    bloom = (counts - left).sum(axis=1) + rng.poisson(counts.sum(axis=1) / 50)
    found = cotaxa.effects(np.column_stack([bloom, left]), group=second)
    assert 0 in set(found.selected["taxon"])
    assert len(found.selected) <= 3
    assert found.terms.at[0, "typical_log2_change"] == pytest.approx(np.log2(0.1), abs=0.3)


def test_presence_is_told_from_amount_and_is_sized_by_a_bound():
    counts = community(raised(80, [1], 2 * SECOND))
    counts.loc[np.arange(80) % 10 < np.where(SECOND, 9, 2), 0] = 0
    found = cotaxa.effects(counts, ARMS)
    rows = changes(found, "arm[b]")
    assert list(rows.loc[[0, 1], "differs_in"]) == ["presence", "amount"]
    assert list(rows.loc[[0, 1], "bound"]) == [True, False]
    logs = np.log2(counts[0].clip(lower=0.5))
    assert rows.at[0, "log2_fold_change"] == pytest.approx(
        logs[SECOND].mean() - logs[~SECOND].mean(), rel=0.3
    )
    assert rows.at[0, "ci_low"] == -np.inf
    groups = found.by_group.query("taxon == 0").set_index("level")
    assert groups["prevalence"].to_dict() == {"a": 0.8, "b": 0.1}
    shares = (counts[0] / counts.sum(axis=1)).groupby(ARMS["arm"])
    assert list(groups["mean_share"]) == pytest.approx(list(shares.mean()))
    assert list(groups["median_share"]) == pytest.approx(list(shares.median()))


def test_in_crohns_disease_most_taxa_change_and_akkermansia_in_presence(shared):
    counts, metadata = study("vandeputte")
    found = cotaxa.effects(counts, metadata["diagnosis"])
    rows = changes(found, "diagnosis[CD]")
    assert "most taxa differ" in found._repr_html_()
    assert rows.at["Faecalibacterium", "ci_high"] < 0
    row = rows.loc["Akkermansia"]
    assert list(row[["differs_in", "bound", "present", "present_in_reference"]]) == [
        "presence",
        True,
        2,
        33,
    ]
    assert -4 < row["log2_fold_change"] < 0


def test_two_main_effects_are_no_interaction_and_each_group_has_its_own_contrast():
    columns = pd.DataFrame({"diet": ["chow", "fat"] * 100, "gene": ["WT"] * 100 + ["KO"] * 100})
    fat, knocked = (columns["diet"] == "fat").to_numpy(), (columns["gene"] == "KO").to_numpy()
    logs = raised(200, range(1, 7), -4 * fat - 4 * knocked) + raised(200, [0], 2 * fat * knocked)
    found = cotaxa.effects(community(logs, depth=5000), columns.assign(x=1), formula="diet * gene")
    crossed = changes(found, "diet[fat]:gene[KO]").query("selected")["log2_fold_change"]
    assert crossed.to_dict() == pytest.approx({0: 2}, abs=0.6)
    own = [changes(found, f"diet[fat] | gene[{g}]").at[0, "log2_fold_change"] for g in ("WT", "KO")]
    assert own == pytest.approx([0, 2], abs=0.6)


def test_a_taxon_that_is_absent_from_both_sides_does_not_follow_the_shift():
    site, arm = np.repeat(list("xy"), 40), np.tile(list("ab"), 40)
    counts = community(raised(80, [0], 6 * (arm == "b")))
    counts.loc[site == "y", 1] = 0
    found = cotaxa.effects(counts, pd.DataFrame({"arm": arm, "site": site}), formula="arm * site")
    assert set(changes(found, "arm[b] | site[y]").query("selected").index) == {0}


def test_ordered_groups_get_a_trend():
    step = np.arange(120) % 4
    dose = pd.Series(pd.Categorical.from_codes(step, list("zyxw"), ordered=True), name="dose")
    rows = changes(cotaxa.effects(community(raised(120, [0], step / 2)), dose), "dose")
    assert rows.query("selected")["log2_fold_change"].to_dict() == pytest.approx({0: 0.5}, abs=0.2)


def test_a_course_that_returns_is_found_as_a_curve(shared):
    counts, metadata = study("ecam")
    genus = counts.columns.str.contains("g__Bifidobacterium")
    counts = commonest(counts.loc[:, ~genus], 40).assign(bifido=counts.loc[:, genus].sum(axis=1))
    found = cotaxa.effects(counts, None, metadata["subject"], time=metadata["month"])
    assert found.overall.set_index("taxon").at["bifido", "q"] < 1e-4
    course = found.table.query("taxon == 'bifido' and level != ''")["log2_fold_change"].to_numpy()
    assert course.max() > 2 + max(course[-1], 0)


def test_a_crossover_leads_with_the_treatment_or_its_change_from_each_baseline():
    subject, visit = np.repeat(np.arange(16), 4), np.tile(np.arange(4), 16)
    diet = pd.Series(np.where((visit // 2 + subject) % 2, "fibre", "control"), name="diet")
    logs = np.random.default_rng(1).normal(size=(16, 30))[subject]
    counts = community(logs + raised(64, [0], 3 * (diet == "fibre") * (visit % 2)))
    assert cotaxa.effects(counts, diet, subject, time=visit // 2).question == "diet"
    found = cotaxa.effects(counts, diet, subject, time=visit % 2)
    assert found.question == "diet:time"
    visits = found.visits.query("taxon == 0").set_index(["measure", "time"])["log2_fold_change"]
    expected = {("change from baseline", 1): 3, ("at the visit", 0): 0, ("at the visit", 1): 3}
    assert visits.to_dict() == pytest.approx(expected, abs=1)


def test_results_have_labels_a_summary_and_plots():
    counts = community(raised(80, [0], 2 * SECOND)).add_prefix("k__Bacteria;g__<b>")
    found = cotaxa.effects(counts, ARMS)
    assert found.selected.at[0, "label"] == "<b>0"
    assert "&lt;b&gt;0 is" in found._repr_html_()
    assert "<b>" not in found._repr_html_()
    axes = found.plot().axes[0]
    assert axes.get_title() == "<b>0"
    shown = np.sort(np.concatenate([dots.get_ydata() for dots in axes.lines]))
    np.testing.assert_allclose(shown, np.sort(100 * counts.iloc[:, 0] / counts.sum(axis=1)))
    pyplot.close("all")
    for arguments, message in ((["course"], "no 'course' plot"), ([None, ["x"]], "no taxon 'x'")):
        with pytest.raises(CotaxaError, match=message):
            found.plot(*arguments)


def test_colonisers_do_not_pass_for_the_taxa_that_stand_still():
    rng, later = np.random.default_rng(0), np.arange(140) >= 70
    residents = rng.lognormal(6, 1, (140, 25))
    colonisers = rng.lognormal(np.where(later, -2, -9)[:, None], 3, (140, 200))
    counts = rng.poisson(np.hstack([residents, colonisers]))
    found = cotaxa.effects(counts, group=later)
    truth = -np.log2(counts.sum(axis=1)[later].mean() / counts.sum(axis=1)[~later].mean())
    assert found.terms.at[0, "typical_log2_change"] == pytest.approx(truth, abs=0.4)
    assert (found.selected["taxon"] < 25).sum() <= 4


def test_the_course_shows_the_taxon_that_changes_over_time():
    week, arm = np.repeat([0, 1], 40), np.tile(["a", "b"], 40)
    counts = community(raised(80, [0], 3 * (arm == "b")) + raised(80, [1], 3 * week))
    found = cotaxa.effects(counts, group=arm, time=week)
    assert [found.plot(kind).axes[0].get_title() for kind in ("samples", "course")] == ["0", "1"]
    pyplot.close("all")


def patchy(rng, samples):
    """Ten common taxa, and fifty that half of the samples have."""
    logs = np.where(rng.random((samples, 60)) < 0.5, 0, -30.0)
    logs[:, :10] = 0
    return community(logs, rng.integers(2**30))


def test_four_against_four_seldom_find_a_taxon_that_chance_put_in_one_arm():
    rng, arms = np.random.default_rng(0), pd.DataFrame({"arm": list("aaaabbbb")})
    tables = (cotaxa.effects(patchy(rng, 8), arms, subject=False).table for _ in range(150))
    assert np.mean([each["selected"].any() for each in tables]) < 0.08


@pytest.mark.parametrize("size", [4, 10])
def test_a_taxon_of_one_arm_alone_is_about_as_sure_as_by_fishers_test(size):
    counts = community(np.zeros((2 * size, 30)), depth=np.resize([9000, 30_000], (2 * size, 1)))
    counts.iloc[size:, 0] = 0
    arms = pd.DataFrame({"arm": np.repeat(["a", "b"], size)})
    found = changes(cotaxa.effects(counts, arms, subject=False), "arm[b]")
    exact = fisher_exact([[size, 0], [0, size]]).pvalue
    assert exact / 30 < found.loc[0, "p"] < 3 * exact
    assert exact / 3 < found.loc[0, "presence_p"] < 5 * exact
