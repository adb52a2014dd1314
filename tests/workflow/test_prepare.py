"""What the first step settles for all stages, and what it tells the user."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cotaxa.analyses.registry import ANALYSES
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
    assert list(dataset.table.metadata) == ["tube"]
    assert "'tube'" in section.alerts[-1]
    assert "'tube'" in section.methods


def test_repeats_that_no_column_marks_reach_the_analyses_that_take_them(prepared):
    dataset, section = prepared(group="tube")
    assert 28 <= dataset.design.n_subjects <= 36
    assert "no column marks them" in section.alerts[-1]
    assert prepared(ANALYSES["network"], group="tube")[0].design.subject is None


@pytest.mark.parametrize(("subject", "count"), [(False, 120), ("arm", 2)])
def test_what_the_user_says_of_subjects_holds(prepared, subject, count):
    dataset, section = prepared(subject=subject)
    assert dataset.design.n_subjects == count
    assert "tube" not in " ".join(section.alerts)


def test_an_analysis_sees_the_design_that_it_declares_and_on_request_all_metadata(prepared):
    analysis = replace(ANALYSES["margins"], design=("group",), all_metadata=True)
    dataset, _ = prepared(analysis, group="arm", subject=False, filters=[{"drop": {"tube": "t0"}}])
    assert list(dataset.table.metadata["tube"][:5]) == ["t1"] * 4 + ["t2"]
    assert dataset.design.group.name == "arm"
    assert prepared(ANALYSES["margins"], group="arm")[0].design.group is None


def test_dropped_samples_and_taxa_are_named(prepared, tmp_path):
    dataset, _ = prepared(filters=[{"drop": {"tube": "t1"}}, {"most_abundant": 39}])
    dropped = pd.read_csv(tmp_path / "work/files/dropped.tsv", sep="\t")
    [taxon] = {f"OTU{number}" for number in range(40)} - set(dataset.table.taxon_ids)
    assert list(dropped["id"]) == ["s4", "s5", "s6", "s7", taxon]


def test_a_few_subjects_are_known_by_the_name_of_their_column(prepared, tmp_path):
    metadata = pd.read_csv(tmp_path / "samples.csv").drop(columns="tube")
    metadata.assign(PatientID=np.arange(120) // 40).to_csv(tmp_path / "samples.csv", index=False)
    dataset, section = prepared()
    assert dataset.design.n_subjects == 3
    assert "'PatientID'" in section.alerts[-1]
