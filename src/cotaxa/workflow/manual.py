"""The manual's tables of settings. `python -m cotaxa.workflow.manual` writes them again."""

from collections.abc import Mapping
from typing import Any

import yaml

from cotaxa.analyses.registry import ANALYSES
from cotaxa.analyses.settings import BaseSettings
from cotaxa.files import write_text
from cotaxa.workflow.config import defaults
from cotaxa.workflow.layout import HOME
from cotaxa.workflow.settings import FilterStep, RunKeys, Services, SharedKeys, StudyKeys, TableKeys

PAGE = HOME / "docs/configuration.md"
MARK = "<!-- What follows is written by `python -m cotaxa.workflow.manual`. -->\n"

_LIMITS = {"ge": "at least", "gt": "over", "le": "at most", "lt": "under"}


def page() -> str:
    """The page as it should be: its own text, then a table for each part of a config."""
    usual = {"stages": None} | defaults() | {"services": "below", "datasets": "the bundled ones"}
    tables = {
        "At the top, or in a dataset": _table(SharedKeys, usual),
        "Only at the top": _table(RunKeys, usual),
        "In a dataset, or in each of its `tables`": _table(TableKeys),
        "Only in a dataset": _table(StudyKeys),
        "`filters`": _table(FilterStep),
        **{
            f"`{name}`": _table(analysis.settings, analysis.settings().model_dump(mode="json"))
            for name, analysis in ANALYSES.items()
            if analysis.settings.model_fields
        },
        "`services`": _table(Services),
    }
    own = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return own + MARK + "".join(f"\n## {title}\n\n{table}" for title, table in tables.items())


def _table(model: type[BaseSettings], usual: Mapping[str, Any] | None = None) -> str:
    rows = [["Key", "Default", "Meaning"], ["---"] * 3]
    for key, field in model.model_fields.items():
        limits = ", ".join(
            f"{words} {getattr(limit, name)}"
            for limit in field.metadata
            for name, words in _LIMITS.items()
            if hasattr(limit, name)
        )
        meaning = " ".join((field.description or "").split()) + f" ({limits})" * bool(limits)
        rows.append([f"`{key}`", _default(usual.get(key)) if usual else "", meaning])
    return "".join(f"| {' | '.join(row if usual else row[::2])} |\n" for row in rows)


def _default(value: object) -> str:
    if value in ("below", "the bundled ones"):
        return str(value)
    return f"`{yaml.safe_dump([value], default_flow_style=True, width=1000).strip()[1:-1]}`"


if __name__ == "__main__":
    write_text(page(), PAGE)
