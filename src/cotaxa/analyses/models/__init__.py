"""Every family, fitted to the whole table and to focus compositions."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from pydantic import Field, field_validator

from cotaxa.analyses.analysis import Analysis
from cotaxa.analyses.settings import BaseSettings
from cotaxa.errors import CotaxaError, nearest_names


class ModelSettings(BaseSettings):
    families: list[str] | None = Field(default=None, min_length=1)
    """The families to fit, or null for all but `dm_mixture`."""
    focus_taxa: int = Field(default=4, ge=1)
    """How many abundant taxa the default focus has, besides the rest."""
    pseudocount: float = Field(default=0.5, gt=0)
    """Reads added to every cell, for the families that cannot take zeros and for no other. For
    proportions it is in units of the table's detection limit."""

    @field_validator("families")
    @classmethod
    def _registered(cls, names: list[str] | None) -> list[str] | None:
        for name in names or ():
            from cotaxa.families.registry import FAMILIES  # slow, so only if some are named

            if name not in FAMILIES:
                raise CotaxaError(
                    f"There is no family {name!r}. The nearest are {nearest_names(name, FAMILIES)}."
                )
        return names


def _check_focus(dataset: Any, entry: Mapping[str, Any]) -> None:
    focus = entry.get("taxa", ())
    for taxon in chain(*focus.values()) if isinstance(focus, Mapping) else focus:
        dataset.table.taxon(taxon)


ANALYSIS = Analysis(
    package=__name__,
    description="Fit every joint family to the whole table and to the focus compositions.",
    settings=ModelSettings,
    outputs=("models/*.*.json",),
    check=_check_focus,
    design=("subject", "group", "covariates"),
    options=("taxa",),
)
