"""What a label may mean besides itself: a missing value, a control, or another label."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from cotaxa.errors import some
from cotaxa.study.checks import Check
from cotaxa.tables.names import words

_GAP = (
    r"#n/a|#[a-z/0]+[!?]|<na>|nan|\?+|missing(?::.*|[ _](?:data|value))?|restricted[ _]access"
    r"|no[ _]data|not[ _](?:available|collected|determined|known|provided|recorded|reported"
    r"|specified)"
)
_INAPPLICABLE = r"n[./]a\.?|not[ _]applicable"
_PERHAPS = r"na|n[./]d\.?|null|unk(?:nown)?|unspecified|[-.\N{EN DASH}\N{EM DASH}]+"

NO_VALUE = re.compile(_GAP, re.IGNORECASE)
"""Missing in any column. "Not applicable" is an answer in a covariate, such as a tumour's site."""
NO_GROUP = re.compile(f"{_GAP}|{_INAPPLICABLE}", re.IGNORECASE)
NO_SUBJECT = re.compile(f"{_GAP}|{_INAPPLICABLE}|{_PERHAPS}|none", re.IGNORECASE)
NO_NUMBER = re.compile(rf"{NO_SUBJECT.pattern}|n[ad]\.?|missing\b.*|not[ _]\w+", re.IGNORECASE)

CONTROLS = (
    *("control", "controls", "ctrl", "ctl", "con", "placebo", "vehicle", "sham", "mock"),
    *("untreated", "uninfected", "unexposed", "naive", "healthy", "hc", "normal"),
    *("wt", "wildtype", "wild", "baseline"),
)
"""Words that name a control, the surest first."""
_WITHOUT = re.compile(
    r"(?:no|not|never|without|pre|before)(?![a-z])|non(?!e$)|pretreat", re.IGNORECASE
)
"""How the name of a control may start, as `nonIBD` and `no antibiotics` do."""


def reference_first(levels: Sequence[str]) -> list[str]:
    """`levels`, with the one most like a control first, and any that may be a gap last.

    >>> reference_first(["CD", "NA", "UC", "nonIBD"])
    ['nonIBD', 'CD', 'UC', 'NA']
    """

    def unlikeness(level: str) -> tuple[int, int]:
        return len(words(level).difference(CONTROLS)), min(
            CONTROLS.index(word) for word in words(level).intersection(CONTROLS)
        )

    doubtful = _perhaps_missing(levels)
    sure = [level for level in levels if level not in doubtful]
    controls = [
        *sorted((level for level in sure if words(level).intersection(CONTROLS)), key=unlikeness),
        *filter(_WITHOUT.match, sure),
        *(level for level in doubtful if level.lower() == "none"),
    ]
    return list(dict.fromkeys([*controls[:1], *sure, *doubtful]))


def label_checks(given: pd.Series, typed: pd.Series) -> Iterator[Check]:
    """The doubts about a column of categories, from its cells as `given` and as `typed`."""
    name, levels = str(given.name), list(typed.cat.categories)
    gaps = given[typed.isna()].dropna().astype(str).str.strip()
    if len(gaps := gaps[gaps != ""]):
        yield Check(
            name,
            f"In {name!r}, {some(gaps.unique())} was read as a missing value, in {len(gaps):,} of "
            f"{len(given):,} samples. If it is an answer, give it another name.",
        )
    if doubtful := _perhaps_missing(levels):
        yield Check(
            name,
            f"In {name!r}, {some(doubtful)} counts as a value like any other. If it stands for a "
            "missing value, leave those cells empty.",
        )
    alike = defaultdict(list)
    for level in levels:
        alike[_outline(level)].append(level)
    if sets := [each for each in alike.values() if len(each) > 1]:
        more = f", as do {len(sets) - 1:,} more such sets" if len(sets) > 1 else ""
        yield Check(
            name,
            f"In {name!r}, {some(sets[0])} look alike but count as different{more}. If they are "
            "the same, spell them one way.",
        )


def _perhaps_missing(levels: Sequence[str]) -> list[str]:
    is_sign = "+" in levels
    return [each for each in levels if NO_SUBJECT.fullmatch(each) and not (is_sign and each == "-")]


def _outline(label: str) -> str:
    """A label without case, separators, and the zeros that a spreadsheet drops.

    >>> [_outline(label) for label in ("M-01", "m1", "1.10", "1.01", "1-11", "CD4-")]
    ['m1', 'm1', '1.1', '1.01', '1-11', 'cd4-']
    """
    joined = re.sub(r"(?<=[^\W\d])[ _-](?=\w)|(?<=\d)[ _-](?=[^\W\d])", "", label.casefold())
    return re.sub(r"(?<![\d.])0+(?=\d)|(\.\d*?[1-9])0+\b", r"\1", joined)
