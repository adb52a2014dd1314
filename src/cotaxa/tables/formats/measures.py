"""Tables with several measures of each sample, as from CoverM and Bracken, or of just one sample.

The read count is the data, or else the abundance.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from cotaxa.errors import some
from cotaxa.tables.formats.source import InputFile
from cotaxa.tables.headings import MEASURES, describes_rows, measure_rank
from cotaxa.tables.names import ABOUT_TAXA, words
from cotaxa.tables.notes import Note
from cotaxa.tables.raw import RawTable
from cotaxa.tables.text.collect import collect
from cotaxa.tables.text.head import Head
from cotaxa.tables.text.layout import find_layout

_MARKS = " _.:|-()[]"
_ANY = "|".join(measure.pattern for measure in MEASURES)
_AFTER = re.compile(rf"(?P<sample>.+?)[ _.:|(\[-]+(?P<measure>{_ANY})[)\]]?", re.I)
_BEFORE = re.compile(rf"(?P<measure>{_ANY})[ _.:|-]+(?P<sample>.+)", re.I)
_HINT = re.compile(_ANY, re.I)


class _Choice(NamedTuple):
    measure: str
    samples: dict[int, str]
    others: dict[int, str]
    """The columns of the other measures, and their names."""


def recognises(source: InputFile) -> bool:
    return _choose(source) is not None


def read(source: InputFile) -> RawTable:
    head, choice = source.head, _choose(source)
    assert choice is not None
    neutral = ["a" if at in choice.samples else name for at, name in enumerate(head.header)]
    layout = find_layout(replace(head, header=neutral), choice.others)
    rest = [at for at in layout.values if at not in choice.samples]
    layout.values, layout.annotations = choice.samples, sorted(layout.annotations + rest)
    if "name" in head.keys:
        layout.ids = [head.keys.index("name")]
        layout.annotations = [at for at in layout.annotations if at not in layout.ids]
    text = f"Of each sample's measures, {choice.measure!r} was read"
    left_out = some(dict.fromkeys(choice.others.values()), 6)
    head.notes.append(Note(f"{text}, and not {left_out}." if left_out else f"{text}."))
    raw = collect(replace(head, above=[], below=[]), layout)
    is_relative = raw.is_relative or "%" in choice.measure
    return replace(
        raw, taxa_in=None if len(choice.samples) > 1 else "rows", is_relative=is_relative
    )


def _choose(source: InputFile) -> _Choice | None:
    head = source.head
    header = _joined(head)
    if not _HINT.search("\n".join(header[:40] + header[-40:])):
        return None
    names = {at: header[at] for at in head.numeric if at or _AFTER.fullmatch(header[0])}
    return _of_several(names) or _of_one(names, source.file.name)


def _joined(head: Head) -> list[str]:
    """The header, or if a row of measures stands below a row of samples, the two joined."""
    rows = [*head.above[-1:], head.header, *head.below[:1]]
    for samples, measures in pairwise(rows):
        repeated = [name for name, uses in Counter(measures).most_common(9) if name and uses > 1]
        if len(repeated) > 1 and any(map(_HINT.fullmatch, repeated)):
            padded = samples + [""] * (len(measures) - len(samples))
            # A sample's name spreads over its merged cells.
            spread: Iterable[str] = accumulate(padded, lambda last, name: name or last)
            joined = [" ".join(pair).strip() for pair in zip(spread, measures, strict=False)]
            return joined + head.header[len(joined) :]
    return head.header


def _of_several(names: dict[int, str]) -> _Choice | None:
    """The best measure whose samples all have the same other measures."""
    for pattern, step in ((_AFTER, 1), (_BEFORE, -1)):
        found: dict[str, dict[int, str]] = defaultdict(dict)
        for at, name in names.items():
            if match := pattern.fullmatch(name):
                found[match["measure"]][at] = match["sample"]
        ordered = sorted((name[::step], at) for at, name in names.items())
        for measure in sorted(found, key=measure_rank):
            samples = found[measure]
            each = [_measures_of(sample[::step], ordered) for sample in samples.values()]
            shared = set.intersection(*(set(its.values()) for its in each))
            columns = {
                at: name[::step] for its in each for at, name in its.items() if name in shared
            }
            # Samples can be named alike, as RA_1 and HC_1 are.
            known = sum(not name or _is_measure(name[::step]) for name in shared)
            if known < 2 or 2 * len(columns) <= len(names):
                continue
            if "" in shared and measure_rank(measure) > 1:  # as in S1 beside S1 (%)
                samples = {at: names[at] for at, name in columns.items() if not name}
                measure = "the one without a name"
            others = {at: name for at, name in columns.items() if at not in samples}
            return _Choice(measure, dict(sorted(samples.items())), others)
    return None


def _is_measure(name: str) -> bool:
    return bool(describes_rows(name) or _HINT.fullmatch(name) or words(name) & ABOUT_TAXA)


def _measures_of(sample: str, ordered: list[tuple[str, int]]) -> dict[int, str]:
    """What follows `sample` in each heading that starts with it as a whole word."""
    following = (ordered[at] for at in range(bisect_left(ordered, (sample,)), len(ordered)))
    alike = takewhile(lambda each: each[0].startswith(sample), following)
    rests = {at: name[len(sample) :] for name, at in alike}
    return {at: rest.strip(_MARKS) for at, rest in rests.items() if rest[:1] in _MARKS}


def _of_one(names: dict[int, str], file_name: str) -> _Choice | None:
    """The report of one sample, in which no column of numbers could be another sample."""
    best = min(names, key=lambda at: measure_rank(names[at]), default=None)
    if best is None or measure_rank(names[best]) == len(MEASURES):
        return None
    others = {at: name for at, name in names.items() if at != best}
    if not all(_is_measure(name) and not re.search(r"\d", name) for name in others.values()):
        return None
    sample = re.sub(r"(\.(tsv|csv|txt|xlsx|gz))+$", "", file_name, flags=re.I)
    return _Choice(names[best], {best: sample}, others)
