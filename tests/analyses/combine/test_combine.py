"""Studies with a known truth, under other names, references and ranks."""

import numpy as np
import pandas as pd
import pytest

from cotaxa import CotaxaError, Table, combine, effects, network
from cotaxa.analyses.combine.pooling import pool
from cotaxa.analyses.combine.text import section
from cotaxa.analyses.effects.stage import EffectsResult, write
from cotaxa.cli.main import main
from cotaxa.tables.write import write_taxa

GENERA = [f"Genus{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
LINEAGES = [f"k__Bacteria;p__P;c__C;o__O;f__F;g__{genus}" for genus in GENERA]


def study(seed, changes=None, taxa=GENERA, levels=("control", "case"), column="group", **options):
    rng = np.random.default_rng(seed)
    logs = rng.normal(4, 0.7, (80, len(taxa)))
    for taxon, change in (changes or {}).items():
        logs[40:, taxon] += change
    about = pd.DataFrame({column: np.repeat(levels, 40)})
    return effects(pd.DataFrame(rng.poisson(np.exp(logs)), columns=taxa), about, **options)


def test_random_effects_follow_dersimonian_and_laird_by_hand():
    # Weights 100, 25 and 25 give a mean of 0.3, and tau squared is (Q - 2) / 75.
    rows = pd.DataFrame(
        {"study": list("abc"), "estimate": [0.1, 0.6, 0.8], "error": [0.1, 0.2, 0.2]}
    )
    rows = rows.assign(item=0, size=2 * rows["estimate"], bound=False, selected=False)
    q = 100 * 0.2**2 + 25 * 0.3**2 + 25 * 0.5**2
    weights = 1 / (rows["error"] ** 2 + (q - 2) / 75)
    [found] = pool(rows, 0.05).itertuples()
    assert found.size == pytest.approx(2 * np.average(rows["estimate"], weights=weights))
    assert found.standardised_error == pytest.approx(weights.sum() ** -0.5)
    assert found.heterogeneity == pytest.approx((q - 2) / q)


def test_a_large_study_cannot_carry_a_finding_past_small_ones():
    rows = pd.DataFrame({"study": list("abc"), "estimate": [0.5, 0.2, 0.3], "error": [0.05, 1, 1]})
    rows = rows.assign(item=0, size=rows["estimate"], bound=False, selected=[True, False, False])
    [found] = pool(rows, 0.05).itertuples()
    assert found.p < 1e-9
    assert (found.selected, found.verdict) == (False, "one study")


def test_each_kind_of_finding_gets_its_verdict():
    changes = [{1: 1, 2: 2, 3: 1.5}, {1: 1, 3: -1.5}, {1: 1}]
    table = combine({str(n): study(n, each) for n, each in enumerate(changes)}).table
    table = table.set_index("taxon")
    assert list(table.loc[GENERA[1:4], "verdict"]) == ["holds", "one study", "conflict"]
    assert list(table.index[table["selected"]]) == ["Genusb"]
    assert table.at["Genusb", "ci_low"] < 1 / np.log(2) < table.at["Genusb", "ci_high"]


@pytest.mark.parametrize(
    "other",
    [
        {"reference": {"group": "case"}},
        {"levels": ("Healthy", "CASE"), "column": "diagnosis"},
        {"taxa": LINEAGES},
    ],
    ids=str,
)
def test_other_references_and_names_give_the_same(other):
    plain, found = (
        combine({"a": study(0, {1: 2}), "b": study(1, {1: 2}, **each)}).table.set_index("taxon")
        for each in ({}, other)
    )
    assert found.at["Genusb", "selected"]
    numbers = ["standardised", "standardised_error"]
    pd.testing.assert_frame_equal(plain[numbers], found[numbers], check_like=True, atol=1e-3)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"levels": ("control", "adenoma")}, "same names"),
        ({"taxa": [f"{each};s__alba" for each in LINEAGES]}, "rank of species.*--rank genus"),
        ({"load": np.random.default_rng(0).lognormal(20, 1, 80)}, "absolute"),
    ],
    ids=["levels", "rank", "load"],
)
def test_studies_that_cannot_be_aligned_are_refused(other, message):
    with pytest.raises(CotaxaError, match=message):
        combine({"a": study(0), "b": study(1, **other)})


def test_answers_to_different_questions_are_not_matched():
    one, other = (
        study(n, levels=("no", "yes"), column=c) for n, c in enumerate(["smokes", "runs"])
    )
    with pytest.raises(CotaxaError, match="same names"):
        combine({"a": one, "b": other})


def test_otus_that_only_share_a_number_are_not_matched():
    def otus(seed, shift):
        counts = np.random.default_rng(seed).poisson(50, (20, 12))
        lineages = [LINEAGES[1 + (n + shift) % 3] for n in range(12)]
        table = Table.from_matrix(
            counts, list(map(str, range(20))), [f"OTU{n}" for n in range(12)], lineages
        )
        return effects(table, group=["a", "b"] * 10)

    assert len(combine({"a": otus(0, 0), "b": otus(1, 0)}).table) == 12
    with pytest.raises(CotaxaError, match="shares only 0"):
        combine({"a": otus(0, 0), "b": otus(1, 1)})


def test_a_taxon_of_one_study_is_listed_with_its_findings():
    result = combine({"a": study(0), "b": study(1, {25: 2}, taxa=[*GENERA[:25], "Alone"])})
    assert dict(zip(result.unmatched["id"], result.unmatched["findings"], strict=True)) == {
        "Genusz": 0,
        "Alone": 1,
    }
    assert "Alone" not in set(result.table["taxon"])


def test_a_study_cannot_confirm_itself():
    with pytest.raises(CotaxaError, match="same samples"):
        combine({"a": study(0), "b": study(0)})


def test_an_edge_holds_if_several_studies_have_it_in_any_order_of_taxa():
    def linked(seed, pairs):
        rng = np.random.default_rng(seed)
        logs = rng.normal(size=(200, 26))
        for a, b in pairs:
            logs[:, b] = 0.7 * logs[:, a] + 0.7 * logs[:, b]
        counts = pd.DataFrame(rng.poisson(np.exp(5 + logs)), columns=GENERA)
        return network(counts.iloc[:, rng.permutation(26)], rng=0)

    edges = combine({"a": linked(0, [(1, 2), (3, 4)]), "b": linked(1, [(1, 2)])}).edges
    verdicts = {
        frozenset(row[:2]): row[2] for row in edges[["taxon_a", "taxon_b", "verdict"]].values
    }
    assert verdicts[frozenset(GENERA[1:3])] == "holds"
    assert verdicts[frozenset(GENERA[3:5])] == "one study"
    assert edges["selected"].sum() == 1


def test_the_command_reads_folders_without_samples_and_replaces_nothing_unasked(tmp_path, capsys):
    taxa = ["=Odd", *GENERA[1:]]
    found = {name: study(seed, {0: 1.5}, taxa) for seed, name in enumerate(["paris", "boston"])}
    folders = [tmp_path / name / "results/gut" for name in found]
    for folder, each in zip(folders, found.values(), strict=True):
        write(EffectsResult(each), each.dataset.table, folder)
        write_taxa(each.dataset.table, folder / "taxa.tsv")
    command = ["combine", *map(str, folders), "--out", str(tmp_path / "both")]
    assert main(command) == 0
    assert "Higher: =Odd" in capsys.readouterr().out
    saved = pd.read_csv(tmp_path / "both/effects.tsv", sep="\t")
    assert saved["taxon"][0] == "'=Odd"
    assert list(saved["q"]) == pytest.approx(list(combine(found).table["q"]))
    assert "paris and boston" in (tmp_path / "both/report.html").read_text()
    assert main(command) == 1
    assert main([*command, "--force"]) == 0
    assert main(["combine", *map(str, folders), "--out", str(folders[0]), "--force"]) == 1


def test_the_report_words_what_holds_and_what_one_study_lacks():
    studies = {"a": study(0, {1: 2}), "b": study(1, {1: 2}, taxa=[*GENERA[:25], "Alone"])}
    found = section(combine(studies))
    assert found.finding.startswith("Of 25 shared taxa, 1 change holds")
    assert f"Higher: {GENERA[1]}." in found.finding
    assert found.parts[-1].finding.startswith("2 taxa are in only one study")
