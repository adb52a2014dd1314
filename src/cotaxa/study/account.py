"""A settled design in plain values, to be saved with the results."""

from typing import Any

import pandas as pd

from cotaxa.study.design import Design

MOST_SHOWN = 50
"""Of a column's levels."""


def account(design: Design) -> dict[str, Any]:
    """What was declared and what was found. It has no value of a column that was not declared."""
    levels = {str(name): int(level.nunique()) for name, level in design.clusters.items()}
    covariates = {
        str(name): _described(column)
        for name, column in design.covariates.items()
        if name not in design.found
    }
    declared = {
        "subject": {name: count for name, count in levels.items() if name not in design.found},
        "group": design.group is not None and {str(design.group.name): _described(design.group)},
        "covariates": covariates,
        "time": design.time is not None and {str(design.time.name): _visits(design)},
        "formula": design.formula,
        "load": design.load is not None and str(design.load.name),
    }
    found = [
        {"column": each.name, "role": each.role}
        | ({"clusters": levels[each.name]} if each.role == "level" else {})
        | ({"share_of_variance": round(each.share, 3)} if each.share else {})
        for each in design.findings
    ]
    return {
        "samples": len(design.samples),
        "independent_units": design.n_units,
        "unit": "sample" if design.unit is None else str(design.unit),
        "subject": None if design.subject is None else str(design.subject.name),
        "declared": {part: value for part, value in declared.items() if value},
        "found": found,
        "checks": [check.text for check in design.checks],
    }


def _described(column: pd.Series) -> dict[str, Any]:
    if column.dtype != "category":
        return {"from": float(column.min()), "to": float(column.max())}
    sizes = column.value_counts(sort=False)
    if not 0 < len(sizes) <= min(MOST_SHOWN, len(column) / 2):
        return {"levels": len(sizes)}
    return {
        "reference": str(sizes.index[0]),
        "ordered": bool(column.cat.ordered),
        "samples": {str(level): int(size) for level, size in sizes.items()},
    }


def _visits(design: Design) -> dict[str, Any]:
    labels = list(map(str, design.visits.values()))
    return {
        "unit": design.time_unit,
        "visits": labels if len(labels) <= MOST_SHOWN else len(labels),
    }
