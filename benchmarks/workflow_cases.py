"""The inputs and commands that `benchmarks.workflow` times."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml

from benchmarks.real_data import STUDIES, commonest, study
from cotaxa.files import write_tsv

SMALL, LARGE = (60, 15), (2_000, 200)
EXTREMES = ((2_000, 2_000), (20_000, 500))
STAGES = ("margins", "models", "tests", "network", "mixtures", "effects", "community")
SETUP = """
import cotaxa, numpy as np
table = cotaxa.read_table({table!r}, metadata={metadata!r})
x, about = table.data, table.metadata
y = x.iloc[:, :5] + 0.5
y = y.div(y.sum(axis=1), axis=0)
"""
PYTHON = {
    "read_table": "",
    "network": "cotaxa.network(x, rng=0)",
    "goodness_of_fit": "cotaxa.goodness_of_fit(cotaxa.MSIG, y, repeats=199, rng=0)",
    "probability": "cotaxa.MSIG.fit(y).probability(above={y.columns[0]: 0.9}, rng=0)",
    "LatentCopula": "cotaxa.LatentCopula.fit(x, rng=0).sample(1000, rng=1)",
    "DMMixture": "cotaxa.DMMixture.fit(x, k=3, rng=0)",
    "network, time": "cotaxa.network(x, subject=about['person'], time=about['visit'], rng=0)",
    "network, tables": "cotaxa.network({'a': x.iloc[:, ::2], 'b': x.iloc[:, 1::2]}, rng=0)",
    "effects": "cotaxa.effects(x, about[['arm']], rng=0)",
    "find_types": "cotaxa.find_types(x, rng=0)",
    "power": "cotaxa.power(x, subjects=[30], fold=0.25, rng=0)",
}
STUDY_DESIGNS = {
    "central-park-soil": "--covariates ph",
    "ecam": "--subject subject --time day_of_life --group delivery",
    "hmp-v35": "--subject subject --group site",
    "hmp2-ibd": "--subject subject --group diagnosis",
    "moving-pictures": "--subject subject --time day",
    "oaks": "--group tree",
    "twins-uk": "--subject family --covariates age",
    "vandeputte": "--group diagnosis",
}

CUTS = {
    "central-park-soil": (500, {}),
    "baxter-otus": (490, {"group": "diagnosis"}),
    "hmp-v35": (2_000, {"subject": "subject", "group": "area"}),
}
"""How many samples of a study to take with its 200 commonest taxa, and their design."""


class Case(NamedTuple):
    input: str
    interface: str
    feature: str
    words: list[str]
    """The command's arguments."""
    is_new: bool = False
    """Whether version 0.2.0 lacks it."""
    follows: bool = False
    """Whether it runs in the folder that the case before it left."""
    cold: bool = False
    """Whether it also runs with no compiled code. That costs the same at any size."""


@cache
def simulated(samples: int, taxa: int, folder: Path) -> tuple[str, str]:
    """Log-normal communities of three types, with taxa in pairs and uneven depths, and metadata."""
    rng = np.random.default_rng(taxa)
    centres = np.linspace(2.5, -2.5, taxa) + rng.normal(0, 0.6, (3, taxa))
    latent = rng.standard_normal((samples, taxa))
    latent[:, 1::2] = 0.8 * latent[:, 1::2] + 0.6 * latent[:, : taxa - 1 : 2]
    abundance = np.exp(1.5 * latent + centres[rng.integers(3, size=samples)])
    depths = rng.lognormal(np.log(max(50 * taxa, 5000)), 0.5, samples).astype(np.int64)
    reads = rng.multinomial(depths, abundance / abundance.sum(axis=1, keepdims=True))
    person, visit = np.divmod(np.arange(samples), 5)
    ids = [f"sample{number}" for number in range(samples)]
    table = pd.DataFrame(reads, ids).add_prefix("taxon")
    about = {"arm": np.where(person % 2, "a", "b"), "person": person, "visit": visit}
    return _saved(table, pd.DataFrame(about, ids), folder / f"{samples}x{taxa}")


def _saved(table: pd.DataFrame, metadata: pd.DataFrame, folder: Path) -> tuple[str, str]:
    paths = str(folder / "table.tsv"), str(folder / "metadata.tsv")
    for frame, path in zip((table, metadata), paths, strict=True):
        write_tsv(frame.copy().reset_index(names="sample_id"), path)  # or pandas warns of fragments
    return paths


def name_of(size: tuple[int, int]) -> str:
    return f"{size[0]:,} x {size[1]:,}"


def whole_run(size: tuple[int, int], folder: Path) -> Case:
    table, metadata = simulated(*size, folder)
    words = ["run", table, "--metadata", metadata, "--group", "arm"]
    return Case(name_of(size), "cotaxa", "run", words, cold=size == SMALL)


def one_stage(stage: str, size: tuple[int, int], folder: Path) -> Case:
    run = whole_run(size, folder)
    words = [*run.words, "--only", stage]
    return run._replace(feature=f"run --only {stage}", words=words, is_new=stage == "community")


def in_snakemake(size: tuple[int, int], folder: Path) -> Case:
    return _unfiltered(name_of(size), *simulated(*size, folder), group="arm")


def cuts(folder: Path) -> Iterator[Case]:
    for name, (samples, design) in CUTS.items():
        counts, metadata = study(name)
        counts = commonest(counts.sample(samples, random_state=0), 200)
        paths = _saved(counts, metadata.loc[counts.index], folder / name)
        yield _unfiltered(f"{name}, {name_of(counts.shape)}", *paths, **design)


def _unfiltered(name: str, table: str, metadata: str, **design: str) -> Case:
    """With all of the table's taxa, which the default filters would cut to 500."""
    dataset = {"table": table, "metadata": metadata, **design}
    config = {"filters": [{"occurrences": 1}], "datasets": {"timed": dataset}}
    path = Path(table).with_name("config.yaml")
    path.write_text(yaml.safe_dump(config))
    return Case(name, "snakemake", "all stages", ["--configfile", str(path)])


TWINS = Case("twins", "snakemake", "all stages", [], cold=True)


def targets(folder: Path) -> Iterator[Case]:
    yield (run := whole_run(SMALL, folder))
    yield run._replace(feature="run, nothing to do", follows=True, cold=False)
    yield TWINS
    yield Case("twins", "snakemake", "nothing to do", [], follows=True)
    (path := folder / "fdr.yaml").write_text("network: {fdr: 0.1}")
    yield Case("twins", "snakemake", "a new fdr", ["--configfile", str(path)], follows=True)


def python(size: tuple[int, int], folder: Path) -> Iterator[Case]:
    table, metadata = simulated(*size, folder)
    for name, code in PYTHON.items():
        words = ["-c", SETUP.format(table=table, metadata=metadata) + code]
        yield Case(name_of(size), "python", name, words, cold=size == SMALL)


def stages(size: tuple[int, int], folder: Path) -> Iterator[Case]:
    return (one_stage(stage, size, folder) for stage in STAGES)


def commands(size: tuple[int, int], folder: Path) -> Iterator[Case]:
    yield in_snakemake(size, folder)
    table, model = simulated(*size, folder)[0], "results/timed/models/latent_copula.whole.json"
    for words in (
        ["inspect", table],
        ["simulate", model, "--samples", "1000", "--seed", "1"],
        ["probability", model, "--above", "taxon0=0.5"],
        ["assign", "results/timed/mixtures/model.json", table],
        ["power", table, "--subjects", "30", "--fold", "0.25"],
    ):
        yield Case(name_of(size), "cotaxa", words[0], words, follows=True, cold=size == SMALL)


def studies() -> Iterator[Case]:
    for metadata in sorted(STUDIES.glob("*/metadata.tsv")):
        name, tables = metadata.parent.name, sorted(map(str, metadata.parent.glob("*.tsv.gz")))
        design = STUDY_DESIGNS.get(name, "").split()
        words = ["run", *tables, "--metadata", str(metadata), *design]
        yield Case(name, "cotaxa", "run", words)
