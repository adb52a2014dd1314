"""What every analysis is given: a table and the design of its study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from cotaxa.study.columns import as_categories
from cotaxa.study.design import Design
from cotaxa.study.formulas import formula_columns, renamed
from cotaxa.study.labels import NO_GROUP
from cotaxa.study.levels import in_given_order
from cotaxa.tables.table import Table


@dataclass(frozen=True, eq=False)
class Dataset:
    table: Table
    design: Design

    @classmethod
    def of(
        cls,
        table: Table,
        *,
        subject: str | Sequence[str] | None = None,
        group: str | None = None,
        time: str | None = None,
        covariates: Sequence[str] = (),
        group_order: Sequence[object] = (),
        time_order: Sequence[object] = (),
        formula: str | None = None,
        reference: Mapping[str, object] | None = None,
        load: str | None = None,
    ) -> Self:
        """`table`, with the design that these columns of its metadata declare."""

        def spelt(name: str) -> str:
            return str(table.column(name).name)

        def columns(names: Sequence[str]) -> pd.DataFrame | None:
            return table.metadata[list(map(spelt, names))] if names else None

        if formula:
            formula, others = renamed(formula, spelt), {spelt(n) for n in (group, time) if n}
            covariates = [*(n for n in formula_columns(formula) if n not in others), *covariates]
        groups = table.column(group) if group else None
        if groups is not None and group_order:
            groups = in_given_order(as_categories(groups, NO_GROUP), group_order)
        design = Design.parse(
            pd.DataFrame(index=table.sample_ids),
            covariates=columns(covariates),
            subject=columns([subject] if isinstance(subject, str) else subject or ()),
            group=groups,
            time=table.column(time) if time else None,
            time_order=time_order,
            formula=formula,
            reference={spelt(name): level for name, level in (reference or {}).items()},
            load=table.column(load) if load else None,
        )
        return cls(table, design)
