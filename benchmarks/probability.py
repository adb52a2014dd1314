"""Whether probabilities lie within their stated errors, and how often their intervals cover."""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import probability_truths as truths
from benchmarks.measure import cpu_seconds, paper_counts, show, twins_counts
from benchmarks.probability_truths import Case
from cotaxa import GaussianCopula, Table
from cotaxa.analyses.models.focus import Composition, compositions_of
from cotaxa.families.probability.events import Box, by_counting
from cotaxa.families.registry import FAMILIES

PARTS = ("few", "many", "counted", "intervals")
SAMPLES = 150
INTERVALS = [
    # The family, the first taxon's least share, tables, and copies of each subject's sample.
    ("dirichlet", 0.95, 200, 1),
    ("dirichlet", 0.95, 60, 3),
    ("dirichlet_multinomial", 0.95, 20, 1),
    ("logistic_normal", 0.995, 15, 1),
    ("latent_copula", 0.55, 8, 1),
    ("gaussian_copula", 0.9, 8, 1),
]


def fitted(family: str, composition: Composition) -> Any:
    return FAMILIES[family].fit(composition.prepared(FAMILIES[family].support), rng=0)


def few_parts(focus: Composition) -> Iterator[Case]:
    yield from (truths.dirichlet(127), truths.msig(3), truths.msig(127), truths.mixture(30))
    yield from (truths.logistic_normal(3, 1e-8), truths.latent(3, 0.96))
    yield from truths.flat([0.004, 0.08], 1)
    yield next(truths.flat([1e-4, 1e-3, 0.01], 1))
    yield truths.in_turn(fitted("gaussian_copula", focus), {0: 0.495, 1: 0.495})


def many_parts(whole: Composition) -> Iterator[Case]:
    yield from (truths.logistic_normal(127, 0.999999), truths.latent(127, 0.96))
    yield from (truths.orthant(30, 20, 1), truths.orthant(127, 6, 2.5))
    yield from truths.flat([0.3] * 124, 0.03)
    y = whole.prepared("zeros")
    largest, *others = y.mean().sort_values(ascending=False).index
    margins = list(GaussianCopula.fit(y[[*others, largest]]).margins)
    yield from truths.one_factor(margins, [0.9], [0.9, 0.97])


def counted(whole: Composition) -> Iterator[Case]:
    """Fits to a whole real table, against counts of their own draws."""
    first, second = whole.prepared("zeros").mean().nlargest(3).index[1:]
    for family in "gaussian_copula", "fgm_copula", "latent_copula":
        model, above = fitted(family, whole), {first: 0.3, second: 0.15}
        box = Box.of(model.place, len(model.taxa), above.items(), [])
        found = by_counting(model.sample_compositions, box, np.random.default_rng(1), 2**25)
        yield Case("two high", model, above, {}, found.value, found.standard_error)


def errors(title: str, cases: Iterator[Case], seeds: int) -> None:
    rows, scores = [], []
    for number, case in enumerate(cases):
        ask = partial(case.model.probability, case.above, case.below)
        runs = [cpu_seconds(partial(ask, rng=1000 * number + seed)) for seed in range(1, seeds + 1)]
        seconds, values, stated = np.array([(t, p.value, p.standard_error) for t, p in runs]).T
        scores += list(z := np.abs(values - case.truth) / np.hypot(stated, case.truth_error))
        rows.append(
            {
                "family": case.model.name,
                "parts": len(case.model.taxa),
                "event": case.name,
                "truth": case.truth,
                "its_error": case.truth_error / case.truth,
                "ratio": values.mean() / case.truth,
                "stated_error": stated.mean() / case.truth,
                "largest_z": z.max(),
                "cpu_s": np.median(seconds),
            }
        )
    within = [int((np.array(scores) < z).sum()) for z in (2, 3)]
    show(f"{title}: of {len(scores)}, {within} within 2 and 3 errors", pd.DataFrame(rows))


def coverage(
    focus: Composition, family: str, limit: float, tables: int, copies: int
) -> dict[str, Any]:
    """Tables are drawn from a fit to the twins' focus, whose own probability is the truth."""
    model, rng = fitted(family, focus), np.random.default_rng(1)
    above, ends = {model.taxa[0]: limit}, []
    truth = model.probability(above, rng=rng).value
    for _ in range(tables):
        subject = np.arange(SAMPLES) // copies
        y = pd.DataFrame(model.sample(SAMPLES // copies, rng)[subject], columns=model.taxa)
        found = model.fit(y, rng=rng).probability(above, table=y, subject=subject, rng=rng)
        ends.append((found.ci_low, found.ci_high))
    low, high = np.array(ends).T
    return {
        "family": family,
        "copies": copies,
        "truth": truth,
        "tables": tables,
        "covered": int(((low <= truth) & (truth <= high)).sum()),
        "median_low": np.median(low),
        "median_high": np.median(high),
    }


def main(parts: tuple[str, ...] = PARTS) -> None:
    twins = twins_counts()
    twins = twins.loc[:, (twins > 0).mean() >= 0.1]
    focus = compositions_of(Table.from_frame(twins), None, 4, 0.5)[1]
    whole = compositions_of(Table.from_frame(paper_counts()), None, 4, 0.5)[0]
    if "few" in parts:
        errors("Few random numbers", few_parts(focus), 3)
    if "many" in parts:
        errors("Many random numbers", many_parts(whole), 2)
    if "counted" in parts:
        errors("The paper's table", counted(whole), 1)
    if "intervals" in parts:
        show("95% intervals", pd.DataFrame([coverage(focus, *each) for each in INTERVALS]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[*PARTS, []])
    main(tuple(parser.parse_args().parts) or PARTS)
