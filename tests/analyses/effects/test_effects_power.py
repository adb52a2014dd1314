import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import cotaxa
from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.effects.power import simulate
from cotaxa.cli.main import main

SPREADS = np.linspace(0.5, 1.6, 20)


def draw(samples, rng, folds=1):
    abundance = rng.lognormal(0, SPREADS, (samples, 20)) * folds
    return pd.DataFrame(rng.poisson(abundance / abundance.sum(axis=1, keepdims=True) * 5000))


def test_power_matches_new_studies_and_counts_subjects_not_samples():
    rng, second, finds = np.random.default_rng(0), np.arange(50) >= 25, []
    for number in range(40):
        changed = np.arange(20) % 5 == number % 5
        counts = draw(50, rng, np.where(np.outer(second, changed), 0.4, 1))
        table = cotaxa.effects(counts, group=second).table
        finds.append(table.set_index("taxon")["selected"][np.flatnonzero(changed)])
    subject = np.repeat(np.arange(80), 2)
    pilot = pd.DataFrame(rng.poisson(draw(80, rng).to_numpy()[subject])).assign(never=0)
    rows = cotaxa.power(pilot, 25, 0.4, subject=subject, changed=0.2, rng=0).set_index("taxon")

    assert rows.loc["never", ["power", "subjects_needed"]].tolist() == pytest.approx(
        [0, np.nan], nan_ok=True
    )
    rows = rows.drop("never")
    assert rows["power"].mean() == pytest.approx(pd.concat(finds).mean(), abs=0.1)
    assert rows["power"].iloc[:5].mean() > rows["power"].iloc[-5:].mean() + 0.4
    assert ((rows["subjects_needed"] <= 25) == (rows["power"] >= 0.8)).all()


def test_a_taxon_that_vanishes_gets_the_z_that_effects_would_give_it():
    rng, second = np.random.default_rng(0), np.arange(10) >= 5
    folds = np.where(np.outer(second, np.arange(20) < 2), 1e-5, 1)
    tables = (cotaxa.effects(draw(10, rng, folds), group=second).table for _ in range(10))
    real = norm.isf(pd.concat(tables).query("taxon < 2")["p"] / 2).mean()
    curves = simulate(as_dataset(draw(80, rng)), np.array([5]), 1e-5, changed=0.1, fdr=0.05, rng=0)
    assert curves.strengths[0, :2].mean() * 5**0.5 == pytest.approx(real, abs=0.2)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pilot = draw(30, np.random.default_rng(0)).add_prefix("OTU").add_prefix("sample", axis=0)
    pilot.to_csv("pilot.tsv", sep="\t", index_label="sample_id")

    def call(*options):
        status = main(["power", "pilot.tsv", "--subjects", "80", "--fold", "2", *options])
        return status, *capsys.readouterr()

    return call


def test_the_command_writes_a_table_and_a_figure_but_replaces_nothing_unasked(command, tmp_path):
    (tmp_path / "power.png").write_text("mine")
    status, _, error = command()
    assert (status, (tmp_path / "power.png").read_text()) == (1, "mine")
    assert "--force" in error

    status, out, _ = command("--force", "--changed", "0.25")
    assert status == 0
    assert "25% of taxa" in out
    assert (tmp_path / "power.png").read_bytes().startswith(b"\x89PNG")
    chances = pd.read_csv("power.tsv", sep="\t", index_col="taxon")["power"]
    assert chances["OTU0"] > 0.9 > chances["OTU19"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fold", "-2"], "not its logarithm"),
        (["--fold", "1"], "other than 1"),
        (["--subjects", "2"], "from 5 to"),
        (["--subjects", "many"], "whole numbers"),
        (["--changed", "10"], "share of changed taxa"),
        (["--out", "pilot.tsv", "--force"], "overwrite the input"),
    ],
)
def test_refusals(command, options, message):
    status, _, error = command(*options)
    assert status == 1
    assert message in error
