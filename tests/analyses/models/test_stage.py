"""The margins and models stages, from a table to files, figures and report sections."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from cotaxa import MSIG, ConvergenceError, CotaxaError, Table
from cotaxa.analyses.densities import MASSES, draw_contours
from cotaxa.analyses.margins import figures as margin_figures
from cotaxa.analyses.margins import stage as margins
from cotaxa.analyses.margins import text as margin_report
from cotaxa.analyses.models import figures as model_figures
from cotaxa.analyses.models import stage as models
from cotaxa.analyses.models import text as model_report
from cotaxa.analyses.models.focus import compositions_of
from cotaxa.analyses.style import house_style
from cotaxa.families.marginals import SampledMarginal
from cotaxa.families.saved import read_saved
from cotaxa.study.dataset import Dataset

FEW = models.ModelSettings(families=["msig", "gaussian_copula", "dirichlet_multinomial"])


@pytest.fixture(scope="module")
def table(twins_counts):
    return Table.from_frame(twins_counts.loc[:, (twins_counts > 0).mean() > 0.7])


@pytest.fixture(scope="module")
def result(table):
    return models.run(Dataset.of(table), models.ModelSettings(), seed=1)


def test_the_text_names_only_the_copula_that_was_fitted_and_what_taus_ignore(table):
    found = model_report.section(models.run(Dataset.of(table), FEW, seed=1), table)
    text = " ".join([*found.paragraphs, found.methods])
    assert "Gaussian copula was truncated" in text and "FGM" not in text
    assert "not adjusted for covariates" in found.listings[-1].caption


def test_margins_file_has_every_taxon_and_family(twins_counts, tmp_path):
    table = Table.from_frame(twins_counts)
    margins.write(margins.run(Dataset.of(table), None, seed=1), table, tmp_path)
    rows = pd.read_csv(tmp_path / "margins.tsv", sep="\t")
    taxa = rows.groupby("taxon")
    assert len(taxa) == 130 and (taxa["best"].sum() == 1).all()
    assert taxa.size().equals(4 - 3 * (taxa["nonzero"].first() < 5))
    assert rows.loc[taxa["bic"].idxmin(), "best"].all()
    row = rows.set_index(["taxon", "family"]).loc["Prevotella", "beta"]
    y = twins_counts["Prevotella"] / twins_counts.sum(axis=1)
    a, b, _, _ = stats.beta.fit(y[y > 0], floc=0, fscale=1)
    loglik = stats.beta.logpdf(y[y > 0], a, b).sum()
    loglik += stats.bernoulli.logpmf(y == 0, (y == 0).mean()).sum()
    distance = stats.kstest(y[y > 0], stats.beta(a, b).cdf).statistic
    assert list(row[["a", "b", "loglik", "bic", "ks_distance"]]) == pytest.approx(
        [a, b, loglik, 3 * np.log(278) - 2 * loglik, distance]
    )


def test_default_focus_skips_the_unclassified_bin(table, result):
    whole, focus = result.compositions
    assert whole.data.columns[-1] == "Uknown"
    assert list(focus.data)[:2] == ["Bacteroides", "Faecalibacterium"]
    assert list(focus.data)[4:] == ["rest"]
    assert np.array_equal(focus.depths, table.data.sum(axis=1))


def test_every_family_is_fitted_and_saved(table, result, tmp_path):
    models.write(result, table, tmp_path)
    assert len(list((tmp_path / "models").iterdir())) == 16
    model, labels = read_saved(tmp_path / "models/msig.focus.json")
    focus = result.compositions[1]
    assert labels["rest"] == "the rest"
    assert model.loglik(focus.prepared("positive")) == focus.fits["msig"].loglik
    treated = [name for name, fit in focus.fits.items() if fit.pseudocount]
    assert treated == ["dirichlet", "logistic_normal", "msig"]
    section = model_report.section(result, table)
    assert not section.failures
    assert "Dirichlet, logistic normal and MSIG cannot have zeros" in " ".join(section.paragraphs)


def test_threads_and_other_families_change_nothing(table, result):
    other = models.run(Dataset.of(table), FEW, seed=1, threads=2)
    for mine, theirs in zip(other.compositions, result.compositions, strict=True):
        for name, fit in mine.fits.items():
            assert fit.model.to_json() == theirs.fits[name].model.to_json()
    assert len(other.taus.merge(result.taus)) == len(other.taus) > 0


def test_foci_are_named_by_the_user(table):
    chosen = {"one": ["bacteroides"], "two": ["Alistipes", "Uknown", "Alistipes"]}
    found = {each.name: list(each.data) for each in compositions_of(table, chosen, 4, 0.5)[1:]}
    assert found == {"one": ["Bacteroides", "rest"], "two": ["Alistipes", "Uknown", "rest"]}
    for taxa, message in [
        (["Bacteriodes"], "'Bacteroides'"),
        ({"a/b": ["Alistipes"]}, "cannot be named"),
        ({"Whole": ["Alistipes"]}, "cannot be named"),
        ({"none": []}, "is empty"),
    ]:
        with pytest.raises(CotaxaError, match=message):
            compositions_of(table, taxa, 4, 0.5)


def test_proportions_get_a_pseudocount_on_their_own_scale(table):
    depths = table.data.sum(axis=1)
    percent = Table.from_frame(100 * table.data.div(depths, axis=0))
    whole = models.run(Dataset.of(percent), FEW, seed=1).compositions[0]
    assert 0.5 / depths.max() <= whole.fits["msig"].pseudocount < 0.5 / depths.median()
    assert whole.depths is None and "read counts" in whole.fits["dirichlet_multinomial"].skipped


def test_a_failed_fit_is_reported_and_not_saved(table, monkeypatch, tmp_path):
    def diverge(y, rng):
        raise ConvergenceError("It did not converge.")

    monkeypatch.setattr(MSIG, "fit", diverge)
    failed = models.run(
        Dataset.of(table), models.ModelSettings(families=["msig", "dirichlet"]), seed=1
    )
    models.write(failed, table, tmp_path)
    assert not list(tmp_path.glob("models/msig.*"))
    assert "MSIG could not be fitted" in model_report.section(failed, table).failures[0]


@pytest.mark.parametrize(
    "counts",
    [
        [[3, 5], [0, 9], [4, 1]],
        [[3, 5, 1], [0, 0, 0], [9, 0, 0], [4, 1, 7], [2, 2, 3]],
        [[0.2, 0.8], [0.5, 0.5]],
    ],
)
def test_tiny_tables_reach_the_report(counts):
    table = Table.from_frame(pd.DataFrame(counts).add_prefix("$taxon_"))
    for result, figures, report in (
        (margins.run(Dataset.of(table), None, seed=1), margin_figures, margin_report),
        (
            models.run(Dataset.of(table), models.ModelSettings(), seed=1),
            model_figures,
            model_report,
        ),
    ):
        section = report.section(result, table)
        assert section.paragraphs and not section.failures
        with house_style():
            for drawing in figures.draw(result, table):
                drawing.figure.draw_without_rendering()


def test_figures_name_their_taxa(table, result):
    fitted = margins.run(Dataset.of(table), None, seed=1)
    with house_style():
        drawings = [*margin_figures.draw(fitted, table), *model_figures.draw(result, table)]
    figures = {drawing.name: drawing.figure for drawing in drawings}
    assert len(figures) == 5 and len(figures["model_contours"].axes) == 8
    for name in ("margin_densities", "model_margins"):
        assert "Bacteroides" in [ax.get_xlabel() for ax in figures[name].axes]


def test_the_samples_taus_are_in_view_where_a_model_misses_them(table):
    found = models.run(Dataset.of(table), models.ModelSettings(families=["dirichlet"]), seed=1)
    with house_style():
        *_, drawing = model_figures.draw(found, table)
    taus = found.taus.query("composition == 'focus' and source == 'sample'")["tau"]
    low, high = drawing.figure.axes[0].get_xlim()
    assert low < taus.min() < taus.max() < high


def test_a_smoothed_sample_keeps_its_mass_between_zero_and_one():
    shares = np.append(np.random.default_rng(0).beta(0.4, 2, 300), np.zeros(100))
    y = 1 / (1 + np.exp(-np.linspace(-30, 30, 1000)))
    smoothed = SampledMarginal(shares)
    assert np.trapezoid(smoothed.pdf(y), y) == pytest.approx(0.75, abs=0.002)
    assert not smoothed.pdf([-0.01, 1.01]).any()


def test_contours_stay_in_the_simplex_and_enclose_their_mass():
    y = np.random.default_rng(0).dirichlet([3, 4, 5], 20_000)[:, :2]
    ax = Figure().subplots()
    draw_contours(ax, y, y)
    for path, mass in zip(ax.collections[0].get_paths(), MASSES, strict=True):
        assert path.vertices.min() > 0 and path.vertices.sum(axis=1).max() < 1
        assert path.contains_points(y).mean() == pytest.approx(mass, abs=0.03)
        heights = stats.dirichlet.pdf(path.vertices.T, [3, 4, 5])
        assert heights.std() < 0.15 * heights.mean()


def test_the_latent_copula_has_the_design_or_says_what_it_lacks(table):
    n, settings = table.shape[0], models.ModelSettings(families=["latent_copula"])
    columns = {"arm": np.arange(n) % 2, "age": [None, *range(1, n)], "who": np.arange(n) // 2}
    table = table.with_metadata(pd.DataFrame(columns, table.sample_ids).assign(id=table.sample_ids))

    def fit(**design):
        result = models.run(Dataset.of(table, subject="who", **design), settings, seed=0)
        return result.compositions[1].fits["latent_copula"]

    found = fit(group="arm", covariates=["age"])
    assert [each.name for each in found.model.covariates] == ["arm", "age"]
    assert found.model.population.subject == "who" and found.note.endswith(": 1.")
    found = fit(group="id")
    assert not found.model.covariates and "too many different values" in found.note


def test_the_simulator_keeps_the_runs_reference(table):
    arms = np.resize(["active", "control"], table.shape[0])
    table = table.with_metadata(pd.DataFrame({"arm": arms}, table.sample_ids))
    dataset = Dataset.of(table, group="arm", reference={"arm": "active"})
    model, _ = models._in_design(table.data, dataset.design, np.random.default_rng(0))
    assert model.covariates[0].levels == ("active", "control")
