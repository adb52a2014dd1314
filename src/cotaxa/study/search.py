"""The one search for structure that was not declared: by evidence, and never by a name."""

import numpy as np
import pandas as pd

from cotaxa.arrays import Array, IntArray
from cotaxa.study.checks import Finding, Role
from cotaxa.study.design import Design
from cotaxa.study.likeness import Strata, commonest, members, orthonormal
from cotaxa.study.numbering import starts_again
from cotaxa.study.spans import Codes, arms_of, as_codes, declared_columns, span_of
from cotaxa.study.subjects import crossing, is_nested, numbered

FALSE_ALARM = 0.01
"""The chance of taking any of the columns that lie within arms, and that of taking any other."""
LEAST_SHARE = 0.01
"""Of the variance. In a large study nearly every column explains a little."""
MOST_FOUND = 6
MOST_BATCHES = 100
FEWEST_ON_A_SCALE = 8
"""So many distinct numbers can show whether they are amounts or codes."""
FEWEST_TO_RESPOND = 6
"""So many subjects can show how much their responses vary."""
NEARLY_ALL = 0.95
_LEVEL: tuple[Role, str] = ("level", "")


def search(profiles: Array, terms: Array, design: Design, metadata: pd.DataFrame) -> list[Finding]:
    """Take the column that explains most beyond `terms`, and ask again, until none is left."""
    columns = {str(name): as_codes(column) for name, column in metadata.items()}
    candidates = {(name, ""): own.codes for name, own in columns.items() if own.could_group}
    levels = [numbered(level) for _, level in design.clusters.items()]
    if design.subject is not None:
        candidates |= _responses(str(design.subject.name), design.subjects, design)
    cages = {key for key in candidates if not key[1] and _replicates(columns[key[0]], design)}
    tested, arms = {True: len(cages), False: max(len(candidates) - len(cages), 1)}, arms_of(design)
    unexplained = Strata(profiles, terms).residuals
    found: list[Finding] = []
    while candidates and len(found) < MOST_FOUND:
        strata = Strata(profiles, terms, levels)
        plain = {}
        for key, labels in candidates.items():
            evidence = strata.likeness(labels)
            matters = key in cages or evidence.share >= LEAST_SHARE
            if matters and evidence.p < FALSE_ALARM / tested[key in cages]:
                plain[key] = evidence
        if not plain:
            break
        name, within = best = max(plain, key=lambda key: plain[key].gain)
        labels = candidates.pop(best)
        role, follows = _role(columns[name], design, unexplained) if not within else _LEVEL
        if not within and role != "quantity" and columns[name].values.max() > 1:
            for arm, own in arms.items():
                cells = crossing(labels, own)
                fits = all(is_nested(cells, each) or is_nested(each, cells) for each in levels)
                is_better = fits and strata.likeness(cells).gain > plain[best].gain
                if is_better and starts_again(labels, own, profiles, terms):
                    (role, follows), within, labels = _LEVEL, arm, cells
                    break
        found.append(Finding(name, role, within, follows, plain[best].share))
        if role == "level":
            levels.append(labels)
            candidates |= {} if within else _responses(name, labels, design)
        else:
            own_terms = columns[name].curve() if role == "quantity" else columns[name].indicators()
            terms = np.hstack([terms, own_terms])
    return found


def _responses(name: str, labels: IntArray, design: Design) -> dict[tuple[str, str], IntArray]:
    """Subjects that are in several arms, as in a crossover, may each respond in their own way."""
    first = list(arms_of(design).items())[: int(labels.max() + 1 >= FEWEST_TO_RESPOND)]
    return {(name, arm): crossing(labels, own) for arm, own in first if not is_nested(labels, own)}


def _role(own: Codes, design: Design, unexplained: Array) -> tuple[Role, str]:
    """It follows from how the labels lie in the design, and from no difference between arms."""
    sizes = np.bincount(own.values + 1)[1:]
    if own.numbers is not None and sizes.size >= FEWEST_ON_A_SCALE and _is_smooth(own, unexplained):
        return "quantity", ""
    for name, arms in arms_of(design).items():
        if _is_part(own, arms, design.subjects):
            return "part", name
    are_many = sizes.size >= min(sizes @ sizes / sizes.sum(), MOST_BATCHES)
    if are_many or _is_followed(own.codes, design) or _replicates(own, design):
        return _LEVEL
    spanned = orthonormal(own.indicators())
    for name, column in declared_columns(design):
        block = span_of(column, design)[:, : None if column.dtype == "category" else 1]
        if np.linalg.norm(spanned.T @ orthonormal(block, intercept=False), 2) ** 2 > 1 / 2:
            return "entangled", name
    return "batch", ""


def _is_smooth(own: Codes, residuals: Array) -> bool:
    """Whether a curve in the numbers explains most of what their values do."""
    spanned, z = orthonormal(own.curve()), members(own.values + 1)
    by_value = ((z @ residuals) ** 2).sum(axis=1) @ (1 / np.maximum(z.sum(axis=1), 1))
    free = len(spanned) - z.shape[0] + 1
    noise = ((residuals**2).sum() - by_value) / max(free, 1)
    by_curve = ((spanned.T @ residuals) ** 2).sum() - noise * (spanned.shape[1] - 1)
    chance = (spanned.shape[1] - 1) / (z.shape[0] - 2)
    return bool(by_curve / (by_value - noise * (z.shape[0] - 2)) > (1 + chance) / 2)


def _is_followed(labels: IntArray, design: Design) -> bool:
    """Whether times repeat in the table, but hardly within a label: each is then a series."""
    if design.time is None:
        return False
    times = numbered(design.time)
    repeats, left = (labels.size - each.max() - 1 for each in (times, crossing(labels, times)))
    return bool(left < repeats / 10)


def _is_part(own: Codes, arms: IntArray, subjects: IntArray) -> bool:
    """Whether the labels divide the arms, and the same subjects go through most of them.

    Such labels are the conditions of repeated measures, and no units to which arms were assigned.
    """
    known = (own.values >= 0) & (arms > 0)
    labels, arms, subjects = (pd.factorize(each[known])[0] for each in (own.values, arms, subjects))
    if not known.any() or (held := commonest(arms, labels, NEARLY_ALL)) is None:
        return False
    stays = np.unique(crossing(subjects, arms), return_index=True)[1]
    further = crossing(crossing(subjects, arms), labels).max() + 1 - stays.size
    possible = (np.bincount(held, minlength=arms.max() + 1)[arms[stays]] - 1).clip(0).sum()
    return bool(stays.size > 1.5 * (subjects.max() + 1) and further > possible / 2 > 0)


def _replicates(own: Codes, design: Design) -> bool:
    """Whether each label lies in one arm, and most arms have several: the units of the design."""
    for arms in arms_of(design).values():
        if (known := (own.values >= 0) & (arms > 0)).any():
            arm = pd.factorize(arms[known])[0]
            held = commonest(arm, pd.factorize(own.values[known])[0], NEARLY_ALL)
            if held is not None and np.mean(np.bincount(held, minlength=arm.max() + 1) > 1) > 1 / 2:
                return True
    return False
