"""What the first step settles for all stages, and what it tells the user."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

from cotaxa.analyses.registry import ANALYSES
from cotaxa.errors import CotaxaError
from cotaxa.workflow.prepare import write_prepared
from cotaxa.workflow.reporting import assemble


@pytest.fixture
def prepared(run, tmp_path):
    """Prepares 30 people x 4 samples, in which a column called `tube` marks the people."""
    rng = np.random.default_rng(3)
    abundance = np.exp(rng.normal(size=(30, 40)).repeat(4, axis=0) + rng.normal(0, 0.5, (120, 40)))
    counts = rng.multinomial(5000, abundance / abundance.sum(axis=1, keepdims=True))
    samples = pd.Index([f"s{number}" for number in range(120)], name="sample_id")
    files = {"table": str(tmp_path / "gut.csv"), "metadata": str(tmp_path / "samples.csv")}
    pd.DataFrame(counts, samples).add_prefix("OTU").to_csv(files["table"])
    metadata = {"tube": [f"t{number // 4}" for number in range(120)], "arm": ["a", "b"] * 60}
    pd.DataFrame(metadata, samples).to_csv(files["metadata"])

    def prepare(analysis=ANALYSES["mixtures"], **settings):
        [(entry, found)] = run.prepare(**files, **settings, stages=[])
        write_prepared(entry, found, tmp_path / "work")
        report = assemble(entry | {"stages": []}, {"gut/table": tmp_path / "work"})
        return found.dataset(analysis, entry), report.chapters[-1].section

    return prepare


def test_a_column_that_marks_repeats_is_used_and_named(prepared):
    dataset, section = prepared()
    assert dataset.design.n_subjects == 30
    assert dataset.table.metadata.columns.empty
    assert not dataset.design.subject.astype(str).str.contains("t").any()
    assert "'tube'" in section.alerts[-1]
    assert "found in the metadata by a test of variance components: tube" in section.methods


def test_repeats_that_no_column_marks_raise_a_check_and_change_nothing(prepared, tmp_path):
    pd.read_csv(tmp_path / "samples.csv").drop(columns="tube").to_csv(
        tmp_path / "samples.csv", index=False
    )
    dataset, section = prepared()
    assert dataset.design.n_units == 120
    assert "no column marks them" in section.alerts[-1]
    assert not any("marks" in alert for alert in prepared(subject=False)[1].alerts)


@pytest.mark.parametrize(
    ("said", "count"), [({"subject": False}, 120), ({"subject": "arm", "as_declared": True}, 2)]
)
def test_what_the_user_says_of_subjects_holds_in_every_stage(prepared, said, count):
    for analysis in ANALYSES.values():
        dataset, section = prepared(analysis, **said)
        assert (dataset.design.n_units, dataset.design.found) == (count, ())
    assert "tube" not in " ".join(section.alerts)


def test_an_analysis_sees_all_metadata_on_request(prepared):
    analysis = replace(ANALYSES["margins"], all_metadata=True)
    dataset, _ = prepared(analysis, group="arm", subject=False, filters=[{"drop": {"tube": "t0"}}])
    assert list(dataset.table.metadata["tube"][:5]) == ["t1"] * 4 + ["t2"]
    assert dataset.design.group.name == "arm"


def test_dropped_samples_and_taxa_are_named(prepared, tmp_path):
    dataset, _ = prepared(filters=[{"drop": {"tube": "t1"}}, {"most_abundant": 39}])
    dropped = pd.read_csv(tmp_path / "work/files/dropped.tsv", sep="\t")
    [taxon] = {f"OTU{number}" for number in range(40)} - set(dataset.table.taxon_ids)
    assert list(dropped["id"]) == ["s4", "s5", "s6", "s7", taxon]


def test_the_design_is_saved_without_the_values_of_a_found_column(prepared, tmp_path):
    prepared(group="arm", effects={"reference": {"arm": "b"}})
    text = (tmp_path / "work/files/design.yaml").read_text()
    saved = yaml.safe_load(text)
    assert saved["declared"]["group"]["arm"]["reference"] == "b"
    assert (saved["unit"], saved["independent_units"]) == ("tube", 30)
    assert [(each["column"], each["role"]) for each in saved["found"]] == [("tube", "level")]
    assert "t29" not in text
    assert pd.read_csv(tmp_path / "work/files/subjects.tsv", sep="\t")["unit"].nunique() == 30


def test_a_formula_alone_declares_its_columns(prepared):
    design = prepared(formula="~ ARM")[0].design
    assert (design.formula, list(design.covariates), design.group) == ("arm", ["arm"], None)


def test_groups_take_the_given_order(prepared):
    group = prepared(group="arm", group_order=["b", "a"])[0].design.group
    assert (list(group.cat.categories), group.cat.ordered) == (["b", "a"], True)
    with pytest.raises(CotaxaError, match=r"order of 'arm'.*'a'"):
        prepared(group="arm", group_order=["b", "c"])
