"""What an analysis declares about itself, from which the config, its targets and the report follow.

The Snakefile reads every declaration, so none may import NumPy, SciPy, numba or matplotlib.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

from cotaxa.analyses.settings import BaseSettings

DESIGN_PARTS: tuple[str, ...] = ("subject", "group", "covariates", "time", "formula", "load")
DESIGN_PARTS += ("reference", "group_order", "time_order")
"""The keys of a dataset that declare its design, as `Dataset.of` takes them."""


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """One stage of the workflow. Its package has three modules:

    - `stage`, with `run(dataset, settings, *, seed, threads)`, which gives the result, and
      `write(result, table, folder)`. Work that can be spread over jobs has, in place of `run`,
      `tasks(dataset, settings, *, seed)` and `combine(dataset, settings, results, *, seed,
      threads)`.
    - `figures`, with `draw(result, table)`, which yields each `Drawing`.
    - `text`, with `section(result, table)`, which gives the report's `Section`.
    """

    package: str
    """The `__name__` of its package."""
    stage: str = ""
    """What names it everywhere else, if not the last part of `package`."""
    description: str
    heading: str = ""
    """What its finding answers on the report's first screen. Without one, the finding stands
    there only if no other analysis has any."""
    settings: type[BaseSettings] = BaseSettings
    outputs: tuple[str, ...]
    """What `write` may make in the results folder. Each is a target. `*` stands for any part of a
    name, and `name/` for any file of a folder. A figure's file that is named here is copied from
    `figures/`."""
    design: tuple[str, ...] = ()
    """The `DESIGN_PARTS` that are recorded with its results."""
    options: tuple[str, ...] = ()
    """Other keys of the dataset, such as `taxa`. Each is passed by keyword, None if not set."""
    requires: tuple[str, ...] = ()
    """Stages that run before it. Each one's result is passed by keyword, under its name."""
    follows: tuple[str, ...] = ()
    """As `requires`, but only if they run anyway. One that does not, or fails, gives None."""
    joins_tables: bool = False
    """Whether it takes a dataset's several tables as one, whose `taxa` have a column `table`.
    Otherwise it runs on each."""
    all_metadata: bool = False
    """Whether `dataset.table.metadata` has every column, read again from the source. Otherwise
    it has only those of the design."""
    applies: Callable[[Mapping[str, Any]], bool] = lambda dataset: True
    """Whether it runs on a dataset, given that dataset's entry in the config."""
    applies_to: str = ""
    """The same in words, to follow "needs": "a group or a covariate"."""
    check: Callable[[Any, Mapping[str, Any]], object] = lambda dataset, entry: None
    """Given the `Dataset` and its entry in the config, it refuses a setting that does not suit
    them, such as a misspelt taxon. No result is then touched."""
    selectable: bool = True
    """Whether `stages` chooses it. If not, it runs whenever it applies."""

    @property
    def name(self) -> str:
        return self.stage or self.package.rpartition(".")[2]

    @property
    def rule(self) -> str:
        """The name of its rule and its script. `paper` is already a target."""
        return "paper_stage" if self.name == "paper" else self.name

    @property
    def files(self) -> list[str]:
        """Its tables at the top of the results folder."""
        return [output for output in self.outputs if "/" not in output and output.endswith(".tsv")]

    @property
    def folders(self) -> list[str]:
        return sorted({output.partition("/")[0] for output in self.outputs if "/" in output})

    def module(self, part: Literal["stage", "figures", "text"]) -> ModuleType:
        return import_module(f"{self.package}.{part}")
