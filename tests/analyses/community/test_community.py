"""Against SciPy, Anderson's sums of squares, enumeration, and nulls with a known structure."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import pdist, squareform

from cotaxa import CotaxaError, Table, community
from cotaxa.analyses.community import figures, text
from cotaxa.analyses.community.depth import diversity

pytestmark = pytest.mark.filterwarnings("ignore::cotaxa.study.checks.CheckWarning")


def sequenced(logs, rng, depth=3000):
    abundance = np.exp(logs + np.linspace(2, -4, logs.shape[1]))
    return pd.DataFrame(rng.multinomial(depth, abundance / abundance.sum(axis=1, keepdims=True)))


def test_diversity_is_the_mean_over_all_sets_of_so_many_reads():
    reads = np.repeat([0, 1, 2], [5, 3, 1])
    subsets = [np.bincount(each) for each in combinations(reads, 4)]
    richness = np.mean([np.count_nonzero(each) for each in subsets])
    shannon = np.mean([stats.entropy(each) for each in subsets])
    simpson = np.mean([16 / (each @ each) for each in subsets])
    found = diversity(sparse.csr_array([[5, 3, 1]] * 400), 4, np.random.default_rng(0))
    assert found[:, 0] == pytest.approx(richness)
    assert found.mean(axis=0)[1:] == pytest.approx([shannon, simpson], rel=0.02)


@pytest.mark.parametrize("distance", ["bray-curtis", "jaccard", "aitchison"])
def test_r2_is_andersons_from_the_distances_within_groups(distance):
    rng = np.random.default_rng(1)
    counts = sequenced(rng.normal(size=(30, 40)), rng, rng.integers(500, 3000, 30))
    group, logs = np.repeat(list("abc"), [5, 10, 15]), np.log(counts + 0.5)
    squares = squareform(
        {
            "bray-curtis": pdist(counts.div(counts.sum(axis=1), axis=0), "braycurtis"),
            "jaccard": pdist(counts > 0, "jaccard"),
            "aitchison": pdist(logs.sub(logs.mean(axis=1), axis=0)),
        }[distance]
        ** 2
    )
    within = sum(squares[group == g][:, group == g].sum() / (group == g).sum() for g in "abc")
    [r2] = community(counts, group=group, distance=distance, rng=0).tests["r2"]
    assert r2 == pytest.approx(1 - within / (squares.sum() / 30), rel=1e-4)


def test_r2_of_each_column_is_what_it_adds_to_the_others():
    rng = np.random.default_rng(2)
    about = pd.DataFrame({"age": rng.normal(size=40), "sex": ["f", "m"] * 20})
    counts = sequenced(rng.normal(size=(40, 20)) + np.outer(about["age"], rng.normal(size=20)), rng)
    logs = np.log(counts + 0.5).to_numpy()
    ratios = logs - logs.mean(axis=1, keepdims=True)

    def left(*columns):
        return np.linalg.lstsq(np.column_stack([np.ones(40), *columns]), ratios)[1].sum()

    age, sex = about["age"], about["sex"] == "m"
    expected = (np.array([left(sex), left(age)]) - left(age, sex)) / left()
    tests = community(counts, about, distance="aitchison", rng=0).tests
    assert list(tests["r2"]) == pytest.approx(expected, rel=1e-4)


def test_the_ordination_keeps_the_distances_of_samples_in_three_dimensions():
    rng = np.random.default_rng(3)
    counts = sequenced(rng.normal(size=(12, 4)), rng)
    logs = np.log(counts + 0.5)
    places = community(counts, distance="aitchison", rng=0).ordination
    assert pdist(places) == pytest.approx(pdist(logs.sub(logs.mean(axis=1), axis=0)), rel=1e-3)


def caged(rng, change=0):
    cage = np.arange(48) // 3
    logs = rng.normal(size=(16, 40))[cage] + 0.5 * rng.normal(size=(48, 40))
    logs[cage % 2 == 1, :6] += change
    return sequenced(logs, rng), {"group": cage % 2, "subject": cage}


def shallow(rng, change=0):
    arm = np.arange(40) % 2
    logs = rng.normal(size=(40, 40))
    logs[arm == 1, :6] += change
    return sequenced(logs, rng, np.where(arm, 200, 2000)), {"group": arm}


def within_plates(rng, change=0):
    plate, arm = np.arange(48) // 16, np.arange(48) % 2
    logs = 2 * rng.normal(size=(3, 40))[plate] + rng.normal(size=(48, 40))
    logs[arm == 1, :6] += change
    return sequenced(logs, rng), {"group": arm, "subject": plate}


@pytest.mark.parametrize("design", [caged, shallow, within_plates])
def test_nulls_are_seldom_rejected_and_a_change_is_found(design):
    rng = np.random.default_rng(4)

    def p_values(change):
        counts, parts = design(rng, change)
        whole = community(counts, **parts, rng=rng, permutations=99)
        return [*whole.tests.loc[0, ["p", "dispersion_p"]], whole.diversity_tests["p"][0]]

    nulls = np.array([p_values(0) for _ in range(60)], float)
    assert ((nulls <= 0.05).sum(axis=0) <= 8).all()
    assert nulls.mean(axis=0) == pytest.approx(0.5, abs=0.15)
    assert np.mean([p_values(-3)[0] <= 0.05 for _ in range(10)]) >= 0.8


def test_unequal_spread_is_found():
    rng = np.random.default_rng(5)
    counts = sequenced(rng.normal(size=(40, 30)) * np.repeat([0.4, 1.0], 20)[:, None], rng)
    assert community(counts, group=np.arange(40) // 20, rng=0).tests["dispersion_p"][0] <= 0.01


def test_one_nearly_empty_sample_does_not_set_the_depth():
    counts, parts = shallow(np.random.default_rng(6))
    counts.iloc[0] = [3] + [0] * 39
    whole = community(counts, **parts, rng=0)
    assert whole.depth == 200
    assert list(whole.diversity.index[whole.diversity["richness"].isna()]) == [0]


def test_shares_give_what_their_counts_give():
    counts, parts = shallow(np.random.default_rng(7), 1)
    shares = counts.div(counts.sum(axis=1), axis=0)
    one, other = (community(each, **parts, rng=0) for each in (counts, shares))
    pd.testing.assert_frame_equal(one.diversity, other.diversity)
    pd.testing.assert_frame_equal(one.tests, other.tests, rtol=1e-5)


def test_bars_are_at_the_lowest_rank_that_a_few_clades_fill():
    lineages = [f"k__B;p__P;c__C;o__O;f__F{n % 4};g__G{n}" for n in range(40)]
    counts = pd.DataFrame(np.random.default_rng(8).poisson(20, (10, 40)), columns=lineages)
    rows = community(counts, group=["a", "b"] * 5, rng=0).composition
    assert set(rows["rank"]) == {"family"}
    shares = counts.div(counts.sum(axis=1), axis=0)
    [share] = rows.query("level == 'b' and clade == 'F1'")["mean_share"]
    assert share == pytest.approx(shares.iloc[1::2, 1::4].sum(axis=1).mean())


@pytest.mark.parametrize(
    "parts",
    [{}, {"group": ["a"] * 6}, {"group": list("abcdef")}, {"time": [0, 1, 2, 0, 1, None]}],
    ids=str,
)
@pytest.mark.parametrize("spread", [0, 1])
def test_a_table_with_nothing_to_test_is_still_described(parts, spread):
    counts = 50 + spread * np.random.default_rng(9).integers(0, 40, (6, 3))
    whole = community(counts, **parts, rng=0)
    assert (
        "the median richness is 3 taxa"
        in text.section(whole, Table.from_frame(pd.DataFrame(counts))).parts[1].finding
    )
    assert len(list(figures.draw(whole))) == 3 + ("time" in parts)


def test_two_cages_cannot_show_a_difference():
    counts, _ = caged(np.random.default_rng(10))
    cage = np.arange(6) // 3
    whole = community(counts[:6], group=cage, subject=cage, rng=0)
    assert not (whole.tests["p"] <= 0.05).any()
    assert "differs" not in text.section(whole, Table.from_frame(counts[:6])).finding


def test_an_unknown_distance_is_refused():
    with pytest.raises(CotaxaError, match="bray-curtis"):
        community([[1, 2], [3, 4]], distance="unifrac")


def test_a_slope_of_diversity_is_given_with_its_unit():
    rng = np.random.default_rng(0)
    ph = pd.Series(rng.uniform(4, 8, 80), name="pH")
    counts = pd.DataFrame(rng.poisson(np.c_[np.exp(ph), np.full((80, 5), 50)]))
    whole = community(counts, ph, rng=0)
    assert (
        "lower per unit of pH (" in text.section(whole, Table.from_frame(counts)).parts[1].finding
    )
