"""A design's terms, its model matrix, and the contrasts that are asked of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from math import prod
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.errors import CotaxaError, some
from cotaxa.study.design import Design
from cotaxa.study.formulas import formula_columns, renamed
from cotaxa.study.variables import Difference, Level, Variable, categories, numbers, times

MOST_REGRESSORS = 1000
MOST_CROSSINGS = 6
"""Of the signs `*` and `:` in one product, each of which may double its terms."""
MOST_CONTRASTS = 200
"""A term with more is compared only with its reference levels."""


class NothingTestedError(CotaxaError):
    """The design leaves no term that can be tested."""


class Contrast(NamedTuple):
    """A difference in one column, or a difference of differences, perhaps `within` one level."""

    differences: tuple[Difference, ...]
    weights: Array
    """Of the columns of `Terms.matrix` or, for a main effect, of `Terms.additive`."""
    within: Level | None = None

    @property
    def term(self) -> str:
        """The column or the interaction that it is a part of, such as `arm:day`."""
        return ":".join(each.column for each in self.differences)

    @property
    def is_main(self) -> bool:
        return len(self.differences) == 1 and self.within is None

    @property
    def is_pairwise(self) -> bool:
        return any(each.is_pairwise for each in self.differences)

    @property
    def is_bend(self) -> bool:
        return any(each.kind == "bend" for each in self.differences)

    @property
    def span(self) -> float:
        """What makes its size comparable to a difference of two groups: 1, or a slope's 2 SD."""
        return prod(2 * each.spread for each in self.differences)

    @property
    def sides(self) -> tuple[BoolArray, BoolArray] | None:
        """The samples of the level and of the reference, if it compares just two sets."""
        first, *others = self.differences
        levels = [first.level, first.reference, *([self.within] if self.within else [])]
        sets = [each.members for each in levels if each and each.members is not None]
        if others or len(sets) < len(levels):
            return None
        inside = sets[2] if self.within else True
        return sets[0] & inside, sets[1] & inside

    def name(self, *, as_pair: bool = False) -> str:
        """Such as `age`, `diet[fat]:genotype[KO]`, `diet[fat] | genotype[KO]` or `diet[b - c]`."""

        def part(each: Difference) -> str:
            if each.level is None or each.reference is None:
                return each.column
            if each.is_pairwise or (as_pair and each.level.time is None):
                return f"{each.column}[{each.level.label} - {each.reference.label}]"
            return each.level.name

        within = f" | {self.within.name}" if self.within else ""
        return ":".join(map(part, self.differences)) + within


@dataclass(frozen=True)
class Terms:
    """The linear model of a design in which no value is missing.

    Every column has a main effect, and an interaction brings all the lower ones that it contains.
    Without a formula, time interacts with the first column of categories.
    """

    variables: Mapping[str, Variable]
    """The columns that vary."""
    places: Mapping[tuple[str, ...], slice]
    """Each term's columns of `matrix`, main effects first. The term `()` is the intercept."""
    matrix: Array
    unreported: tuple[str, ...]
    """The batches that were found, which are only adjusted for."""

    @classmethod
    def of(cls, design: Design) -> Self:
        """The terms of `design`, from which `complete_rows` has left out what it must."""
        columns = design.columns.rename(columns=str)
        variables = {
            name: _variable(columns[name], design)
            for name in columns
            if columns[name].nunique() > 1
        }
        if not variables.keys() - set(design.found):
            given = columns.columns.difference(design.found)
            raise NothingTestedError(
                f"There is nothing to compare: {some(given)} has one value in all samples."
                if len(given)
                else "There is nothing to compare. Give covariates, a group or a time."
            )
        asked = [tuple(n for n in term if n in variables) for term in _asked(design, variables)]
        lower = (
            part for term in asked for k in range(len(term)) for part in combinations(term, k + 1)
        )
        terms: dict[frozenset[str], tuple[str, ...]] = {}
        for term in sorted([(), *lower, *((name,) for name in variables)], key=len):
            terms.setdefault(frozenset(term), term)
        sizes = [prod(_coding(variables[n], t).shape[1] for n in t) for t in terms.values()]
        if sum(sizes) > MOST_REGRESSORS:
            raise NothingTestedError(
                f"The columns {some(variables)} need {sum(sizes):,} regressors, and the limit is "
                f"{MOST_REGRESSORS:,}. Merge levels, or give fewer interactions."
            )
        ends = np.cumsum(sizes).tolist()
        places = {
            t: slice(end - size, end)
            for t, size, end in zip(terms.values(), sizes, ends, strict=True)
        }
        bases = {name: each.basis for name, each in variables.items()}
        matrix = np.hstack([_block(variables, term, bases, len(columns)) for term in places])
        return cls(variables, places, matrix, design.found)

    @property
    def additive(self) -> Array:
        """The matrix without interactions, from which the main effects are estimated."""
        return self.matrix[:, : max(at.stop for term, at in self.places.items() if len(term) < 2)]

    def contrasts(self) -> Iterator[Contrast]:
        """Each term's contrasts. After an interaction's come those within each of its levels."""
        for term in self.places:
            if term and term[0] not in self.unreported:
                yield from self._crossing(term, None)
            for name in reversed(term if len(term) > 1 else ()):
                for level in self.variables[name].levels:
                    others = tuple(other for other in term if other != name)
                    yield from (each for each in self._crossing(others, level) if not each.is_bend)

    def _crossing(self, term: tuple[str, ...], within: Level | None) -> Iterator[Contrast]:
        is_main, lists = len(term) == 1 and within is None, []
        for name in term:
            own = self.variables[name]
            lists.append([d for d in own.differences if is_main or own.levels or d.kind != "bend"])
        if prod(map(len, lists)) > MOST_CONTRASTS:
            lists = [[each for each in own if not each.is_pairwise] for own in lists]
        means = {name: each.basis.mean(axis=0) for name, each in self.variables.items()}
        for differences in product(*lists):
            at = means | {each.column: each.heights for each in (*differences, within) if each}
            rows = {name: heights[None] for name, heights in at.items()}
            weights = [
                _block(self.variables, other, rows, 1)[0] * set(term).issubset(other)
                for other in self.places
                if len(other) < 2 or not is_main
            ]
            yield Contrast(differences, np.concatenate(weights), within)


def complete_rows(design: Design) -> BoolArray:
    """The samples that have a value in every column of the model."""
    return np.asarray(design.columns.notna().all(axis="columns"), dtype=bool)


def _variable(column: pd.Series, design: Design) -> Variable:
    subjects: IntArray = design.subjects
    if column.dtype != "category":
        if design.time is not None and column.name == str(design.time.name):
            return times(column, subjects, design.visits, design.time_unit)
        return numbers(column, subjects)
    if column.nunique() > min(len(column) / 2, MOST_REGRESSORS):
        raise NothingTestedError(
            f"The column {column.name!r} has {column.nunique()} different values in {len(column)} "
            "samples, too many to compare. Merge them into fewer categories or, if the column says "
            "whose sample it is, give it as the subject."
        )
    return categories(column.cat.remove_unused_categories())


def _asked(design: Design, variables: Mapping[str, Variable]) -> list[tuple[str, ...]]:
    """The formula's terms, or else the interaction of time with the first categories."""
    if design.formula:
        from formulaic import Formula

        # It sees only names of our own making, and expands them without evaluating anything.
        names = formula_columns(design.formula)
        safe = renamed(design.formula, lambda name: f"x{names.index(name)}").replace("`", "")
        if any(part.count("*") + part.count(":") > MOST_CROSSINGS for part in _summands(safe)):
            raise CotaxaError(
                f"The formula crosses too many columns. The limit is {MOST_CROSSINGS + 1}."
            )
        return [
            tuple(names[int(factor.expr[1:])] for factor in term.factors)
            for term in Formula(f"0 + {safe}")
        ]
    columns = design.columns.drop(columns=list(design.found), errors="ignore")
    groups = [str(name) for name in columns.select_dtypes("category") if str(name) in variables]
    time = [] if design.time is None else [str(design.time.name)]
    return [tuple(dict.fromkeys([*groups[:1], *time]))] if time else []


def _summands(formula: str) -> list[str]:
    """A sum in brackets stays whole.

    >>> _summands("a*(b+c)+d")
    ['a*(b+c)', 'd']
    """
    depths = np.cumsum([(sign == "(") - (sign == ")") for sign in formula])
    return "".join(
        "|" if s == "+" and not d else s for s, d in zip(formula, depths, strict=True)
    ).split("|")


def _coding(variable: Variable, term: tuple[str, ...]) -> Array:
    """Levels or knots by regressors. The first is left to the intercept."""
    return variable.crossed if len(term) > 1 else np.eye(variable.basis.shape[1])[:, 1:]


def _block(
    variables: Mapping[str, Variable], term: tuple[str, ...], rows: Mapping[str, Array], count: int
) -> Array:
    """A term's regressors at these `rows` of each variable's basis: all their products."""
    parts = (rows[name] @ _coding(variables[name], term) for name in term)
    start = np.ones((count, 1))
    return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(count, -1), parts, start)
