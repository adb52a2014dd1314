"""What a contrast compares, and why one has no test, as the result's tables say it."""

import pandas as pd

from cotaxa.errors import some
from cotaxa.study.terms import Contrast

REASONS = {
    "constant": "having one value in all the samples that are used",
    "confounded": "being confounded with other columns",
    "too few units": "resting on too few independent units",
}
"""Why a term has no test, to follow its name in a sentence."""


def describe(contrast: Contrast) -> str:
    """To follow "higher", as "in fat against chow, from day 0 to day 14"."""
    return ", ".join(phrases(contrast))


def phrases(contrast: Contrast) -> list[str]:
    """One for each difference, groups first, and one for the level that it is within."""
    groups: list[str] = []
    others = []
    for each in contrast.differences:
        if each.level is None or each.reference is None:
            others.append(f"per {each.per}")
        elif each.level.time is not None:
            others.append(f"from {each.reference.words} to {each.level.words}")
        else:
            link = "relative to" if groups else "against"
            groups.append(f"in {each.level.words} {link} {each.reference.words}")
    if within := contrast.within:
        others.append(f"{'within' if within.time is None else 'at'} {within.words}")
    return groups + others


def explain(untested: pd.DataFrame) -> str:
    """The first few untested terms of each reason."""
    groups = untested.groupby("reason", sort=False)["term"]
    return "; ".join(f"{some(terms)}, {REASONS[str(reason)]}" for reason, terms in groups)
