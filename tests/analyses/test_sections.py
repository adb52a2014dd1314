"""Every kind of table gets whole sentences, within the budget of its section."""

import re

import numpy as np
import pandas as pd
import pytest

from cotaxa import Table
from cotaxa.analyses.community import Settings
from cotaxa.analyses.community import text as community_text
from cotaxa.analyses.community.estimate import estimate_community
from cotaxa.analyses.goodness import text as goodness_text
from cotaxa.analyses.goodness.stage import compare_models
from cotaxa.analyses.margins import text as margins_text
from cotaxa.analyses.margins.stage import compare_margins
from cotaxa.analyses.mixtures import stage as mixtures
from cotaxa.analyses.mixtures import text as mixtures_text
from cotaxa.analyses.models import text as models_text
from cotaxa.analyses.models.stage import fit_models
from cotaxa.report.data import data_section
from cotaxa.study.dataset import Dataset
from cotaxa.tables.filters import apply_filters

BROKEN = re.compile(r"\bnan\b|<NA>|None\b| [.,;:)]|\( |\(\)|[,.]{2}|\b1 (samples|taxa)|[{}]")
DESIGN = {"subject": ["cage", "mouse"], "group": "diet", "time": "day", "covariates": ["age"]}


def study(samples, taxa, *, proportions=False):
    rng, place = np.random.default_rng(0), np.arange(samples)
    abundance = rng.lognormal(3, 1, (samples, taxa))
    abundance[place // 6 % 2 == 0, :2] *= 30
    data = pd.DataFrame(rng.poisson(abundance)).add_prefix("Genus")
    about = {"cage": place // 6, "mouse": place // 3, "day": place % 3}
    about |= {"diet": np.where(place // 6 % 2, "fat", "chow"), "age": rng.uniform(3, 9, samples)}
    data = data.div(data.sum(axis=1), axis=0) if proportions else data
    return apply_filters(Table.from_frame(data, pd.DataFrame(about)), [])


def sections(table, ledger, design):
    dataset, families = Dataset.of(table, **design), ["dirichlet", "dirichlet_multinomial"]
    search = mixtures.MixtureSettings(max_k=2, starts=1, resamples=2)
    done = [task() for task in mixtures.tasks(dataset, search, seed=0)]
    quick = {"replicates": 19, "resamples": 10, "repeats": 10}
    compared = compare_models(table, families, design=dataset.design, rng=0, **quick)
    yield data_section(dataset, ledger, {})
    yield community_text.section(estimate_community(dataset, Settings(), 0), table)
    yield mixtures_text.section(mixtures.combine(dataset, search, done, seed=0), table)
    yield goodness_text.section(compared, table)
    yield models_text.section(fit_models(table.data, families, rng=0), table)
    yield margins_text.section(compare_margins(table.data), table)


@pytest.mark.parametrize(
    ("shape", "proportions", "design"),
    [
        ((72, 6), False, DESIGN),
        ((12, 5), False, DESIGN),
        ((6, 5), False, {"subject": "cage", "time": "age"}),
        ((30, 5), True, {"group": "diet"}),
        ((30, 5), False, {}),
        ((2, 2), False, {}),
    ],
    ids=["full", "two cages", "one subject", "proportions", "no design", "tiny"],
)
def test_sentences_are_whole_and_few(shape, proportions, design):
    for section in sections(*study(*shape, proportions=proportions), design):
        parts = [section, *section.parts]
        first = [section.limit, *(each.finding for each in parts)]
        said = [*first, section.methods, *(text for each in parts for text in each.paragraphs)]
        assert [text for text in said if BROKEN.search(text)] == []
        assert len(" ".join(first).split()) <= 110
