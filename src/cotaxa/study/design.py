"""Who gave each sample, when, in which group and under which conditions: parsed once."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.arrays import BoolArray, IntArray
from cotaxa.errors import CotaxaError, some
from cotaxa.study.checks import Check, Finding
from cotaxa.study.columns import as_labels, parse
from cotaxa.study.formulas import formula_columns
from cotaxa.study.levels import with_reference
from cotaxa.study.reading import ColumnReader
from cotaxa.study.subjects import joined, n_clusters, number_subjects, numbered

Column: TypeAlias = pd.Series | ArrayLike
Subject: TypeAlias = pd.DataFrame | Column | Literal[False] | None
"""A column for each level of grouping. False says that all samples are independent."""


@dataclass(frozen=True, eq=False)
class Design:
    """The typed columns of a study. Every part is in the table's order, indexed like it.

    Categories are pandas Categoricals of text, whose first level is the reference. Numbers are
    floats. Either is NaN where it is missing. A part keeps the name of its column.
    """

    covariates: pd.DataFrame
    subject: pd.Series | None = None
    """The level that is followed in time: the finest that was declared, or else found."""
    group: pd.Series | None = None
    time: pd.Series | None = None
    """In the user's units. Dates are days since the earliest."""
    time_unit: str = ""
    """In the singular, such as "day". Empty if the column does not tell."""
    _: KW_ONLY
    other_levels: tuple[pd.Series, ...] = ()
    """The levels of grouping besides `subject`. Read them all from `clusters`."""
    formula: str | None = None
    """Its columns are among `group`, `time` and `covariates`."""
    visits: Mapping[float, str] = field(default_factory=dict)
    """Each time's label as it was typed, in order of time."""
    load: pd.Series | None = None
    """Each sample's total amount, such as cells per gram."""
    findings: tuple[Finding, ...] = ()
    """What settling the design found, be it used or not."""
    found: tuple[str, ...] = ()
    """The columns of `clusters` and `covariates` that nobody declared. Nothing may show their
    values, or report a term for them."""
    checks: tuple[Check, ...] = ()

    @classmethod
    def parse(
        cls,
        data: pd.DataFrame | ArrayLike,
        *,
        covariates: pd.DataFrame | Column | None = None,
        subject: Subject = None,
        group: Column | None = None,
        time: Column | None = None,
        time_order: Sequence[object] = (),
        formula: str | None = None,
        reference: Mapping[str, object] | None = None,
        load: Column | None = None,
    ) -> Self:
        """Match columns to the samples of a table, and give each its type.

        Parameters
        ----------
        data : DataFrame or array of shape (n_samples, n_taxa)
            The table. Columns are matched to it by sample id where both have ids, and otherwise
            by position.
        covariates : DataFrame, optional
            Numbers, however they are typed, or categories.
        subject : Series or DataFrame, optional
            Labels, or a column of them for each level, such as cage and mouse.
        group : Series, optional
            Labels. An empty cell is missing, and so is one such as "#N/A" or "not applicable".
        time : Series, optional
            Numbers, dates, or labels such as "week 3".
        time_order : sequence, optional
            The labels of `time` from first to last, if they do not tell their order.
        formula : str, optional
            Names of the group, the time and covariates, joined by `+`, `*` and `:`.
        reference : dict, optional
            By column, the level that the others are compared with. By default it is the first of
            a Categorical, else the one that is named like a control, else the first when sorted.
        load : Series, optional
            Each sample's total amount, such as cells per gram.

        Returns
        -------
        Design

        Examples
        --------
        >>> counts = pd.DataFrame({"Dorea": [3, 0, 8]}, index=["a", "b", "c"])
        >>> design = Design.parse(counts, subject=pd.Series({"c": "Ann ", "a": "Ann"}))
        >>> design.subjects, design.n_subjects
        (array([0, 1, 0]), 2)
        """
        samples, has_ids = samples_of(data)

        def columns(given: pd.DataFrame | Column | None, role: str) -> list[pd.Series]:
            frame = pd.DataFrame() if given is None else aligned(given, samples, has_ids, role)
            return [column for _, column in frame.items()]

        references = {str(name): level for name, level in (reference or {}).items()}

        def in_order(typed: pd.Series) -> pd.Series:
            name = str(typed.name)
            return with_reference(typed, references[name]) if name in references else typed

        read, declared = ColumnReader(), None if subject is False else subject
        levels = sorted(map(read.subject, columns(declared, "subject")), key=n_clusters)
        subjects = number_subjects(levels[-1] if levels else None, len(samples))
        groups = [in_order(read.group(each)) for each in columns(group, "group")[:1]]
        typed = {
            each.name: in_order(read.covariate(each, subjects)).array
            for each in columns(covariates, "covariates")
        }
        design = cls(
            pd.DataFrame(typed, index=samples),
            levels.pop() if levels else None,
            groups[0] if groups else None,
            other_levels=tuple(levels),
            formula=formula,
            load=next(map(parse, columns(load, "load")), None),
        )
        for given in columns(time, "time")[:1]:
            times = read.time(given, subjects, time_order)
            visits = as_labels(given).groupby(times.values.to_numpy()).first().to_dict()
            design = replace(design, time=times.values, time_unit=times.unit, visits=visits)
            if str(given.name) in references:
                _require_first(references[str(given.name)], visits, str(given.name))
        names = list(map(str, design.columns))
        if unknown := [name for name in references if name not in names]:
            raise CotaxaError(
                f"A reference level is set for {some(unknown)}, which is neither the group nor a "
                f"covariate. Name one of {some(names, 10)}."
            )
        if formula and (unknown := [n for n in formula_columns(formula) if n not in names]):
            raise CotaxaError(
                f"The formula names {some(unknown)}, which is not among the columns that were "
                f"given ({some(names, 10)})."
            )
        return replace(design, checks=tuple(dict.fromkeys(read.checks)))

    @property
    def samples(self) -> pd.Index:
        return self.covariates.index

    @property
    def columns(self) -> pd.DataFrame:
        """The group, the time and the covariates. One that has two parts keeps the first."""
        parts = [part for part in (self.group, self.time) if part is not None]
        columns: dict[object, object] = {}
        for part in (*parts, *(column for _, column in self.covariates.items())):
            columns.setdefault(part.name, part.array)
        return pd.DataFrame(columns, index=self.samples)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A column for each level of grouping, coarsest first. They may be nested or crossed.

        A sample without a label is a cluster of its own.
        """
        levels = [*self.other_levels, *([] if self.subject is None else [self.subject])]
        columns = {str(level.name): level.array for level in sorted(levels, key=n_clusters)}
        return pd.DataFrame(columns, index=self.samples)

    @cached_property
    def units(self) -> IntArray:
        """Each sample's independent unit: the coarsest level that holds its subjects whole.

        Two cages that share a mouse are one unit. A level is crossed with the subjects, and is
        passed over, if that would merge most of its clusters.
        """
        if self.unit is None:
            return self.subjects
        return joined(self.subjects, numbered(self.clusters[self.unit]))

    @cached_property
    def unit(self) -> str | None:
        """The column of `clusters` that makes the `units`, or None if samples are independent."""
        for name, level in self.clusters.items():
            if 2 * (joined(self.subjects, numbered(level)).max(initial=0) + 1) > n_clusters(level):
                return str(name)
        return None

    @property
    def n_units(self) -> int:
        return int(self.units.max(initial=-1)) + 1

    @cached_property
    def subjects(self) -> IntArray:
        """A number from 0 for each sample's subject. A sample without one is its own subject."""
        return number_subjects(self.subject, len(self.samples))

    @property
    def n_subjects(self) -> int:
        return int(self.subjects.max(initial=-1)) + 1

    @property
    def complete(self) -> BoolArray:
        """Which samples have a value of every covariate."""
        return np.asarray(self.covariates.notna().all(axis="columns"), dtype=bool)

    def matched(self, data: pd.DataFrame | ArrayLike) -> Self:
        """The design of a table's samples, in its order."""
        samples, has_ids = samples_of(data)
        places = pd.Series(np.arange(len(self.samples)), self.samples)
        rows = aligned(places, samples, has_ids, "the design").iloc[:, 0]
        if rows.isna().any():
            raise CotaxaError(f"The design lacks the samples {some(samples[rows.isna()])}.")
        return self.take(rows.to_numpy(dtype=np.int64))

    def take(self, rows: BoolArray | IntArray) -> Self:
        """The design of some samples, chosen by a mask or by position. Unused levels go."""

        def cut(column: pd.Series) -> pd.Series:
            kept = column.iloc[rows]
            return kept.cat.remove_unused_categories() if kept.dtype == "category" else kept

        columns = {name: cut(column).array for name, column in self.covariates.items()}
        return replace(
            self,
            covariates=pd.DataFrame(columns, index=self.samples[rows]),
            subject=None if self.subject is None else cut(self.subject),
            group=None if self.group is None else cut(self.group),
            time=None if self.time is None else cut(self.time),
            load=None if self.load is None else cut(self.load),
            other_levels=tuple(map(cut, self.other_levels)),
        )


def _require_first(reference: object, visits: Mapping[float, str], name: str) -> None:
    labels = pd.Series(pd.Categorical(list(visits.values()), list(visits.values())), name=name)
    if with_reference(labels, reference).cat.categories[0] != labels[0]:
        raise CotaxaError(
            f"Times are compared with the first, so {reference!r} cannot be the reference of "
            f"{name!r}. Put it first with --time-order, or give the column as a covariate."
        )


def samples_of(data: pd.DataFrame | ArrayLike) -> tuple[pd.Index, bool]:
    """A table's samples, and whether these are its own ids."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.index, True
    return pd.RangeIndex(len(np.asarray(data))), False


def aligned(
    given: pd.DataFrame | Column, samples: pd.Index, has_ids: bool, role: str
) -> pd.DataFrame:
    """`given` in the table's order: by sample id where both have ids, else by position."""
    if np.ndim(given) not in (1, 2):
        raise CotaxaError(f"Give {role} as values, one for each sample, such as metadata[column].")
    frame = pd.DataFrame(given).rename(columns={0: role})
    frame = frame.loc[:, ~frame.columns.duplicated()]
    if has_ids and isinstance(given, pd.Series | pd.DataFrame) and not frame.index.equals(samples):
        frame, ids = frame.set_axis(_as_text(frame.index)), _as_text(samples)
        if frame.index.has_duplicates or not ids.isin(frame.index).any():
            raise CotaxaError(
                f"The index of {role} ({some(frame.index)}) must name each sample of the "
                f"table ({some(ids)}) once. Index both by sample id."
            )
        frame = frame.reindex(ids)
    if len(frame) != len(samples):
        raise CotaxaError(
            f"There are {len(frame)} values of {role} for {len(samples)} samples. "
            "Give one for each."
        )
    return frame.set_axis(samples)


def _as_text(ids: pd.Index) -> pd.Index:
    return ids.to_flat_index().map(str)
