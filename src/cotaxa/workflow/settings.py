"""The keys of a config. Each analysis adds its own section, under its name."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, create_model, field_validator, model_validator

from cotaxa.analyses.registry import ANALYSES
from cotaxa.analyses.settings import BaseSettings
from cotaxa.errors import CotaxaError, nearest_names


def selectable_stages() -> list[str]:
    return [name for name, analysis in ANALYSES.items() if analysis.selectable]


def safe_name(text: str) -> str:
    """`text` as the name of a file or a dataset.

    >>> safe_name("gut (2021)/a.tsv")
    'gut_2021_a.tsv'
    """
    return re.sub(r"[^\w.-]+", "_", text).strip("._-") or "table"


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w. -]*\w)?", name):
        raise CotaxaError(f"{name!r} cannot name a file. Try {safe_name(name)!r}.")
    return name


def _named_tables(entries: dict[str, Any] | None) -> dict[str, Any] | None:
    for name, entry in (entries or {}).items():
        if not isinstance(entry, str | Mapping):
            raise CotaxaError(f"Give {name!r} a table's path, or keys such as `table`.")
        _file_name(name)
    return entries


def check_stage(name: str) -> str:
    if name not in selectable_stages():
        choices = nearest_names(name, selectable_stages(), limit=len(ANALYSES))
        raise CotaxaError(f"There is no stage {name!r}. Choose among {choices}.")
    return name


def _ids(taxa: object) -> list[str]:
    if not isinstance(taxa, list) or not taxa or {type(each) for each in taxa} - {str, int}:
        raise CotaxaError("Give a list of ids or labels, with quotes round any like 1.10.")
    return list(map(str, taxa))


class FilterStep(BaseSettings):
    keep: dict[str, Any] | None = Field(default=None, min_length=1)
    """Keep samples that have one of these values in each of these columns."""
    drop: dict[str, Any] | None = Field(default=None, min_length=1)
    """Drop samples that have one of these values in any of these columns."""
    depth: int | None = Field(default=None, ge=0)
    """Keep samples with at least this many reads."""
    relative_depth: float | None = Field(default=None, ge=0)
    """Keep samples with at least this share of the median depth."""
    prevalence: float | None = Field(default=None, ge=0, le=1)
    """Keep taxa present in at least this share of samples, from 0 to 1."""
    group_prevalence: float | None = Field(default=None, ge=0, le=1)
    """As `prevalence`, but a share of the smallest group, so that a taxon stays if it is common in
    any one group. A small group lowers the number of samples to no fewer than 5."""
    occurrences: int | None = Field(default=None, ge=0)
    """Keep taxa present in at least this many samples."""
    most_abundant: int | None = Field(default=None, ge=2)
    """Keep at most this many taxa."""

    @model_validator(mode="after")
    def _alone(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise CotaxaError("Give each step a line of its own, such as `- prevalence: 0.1`.")
        return self


class Services(BaseSettings):
    mgnify: str
    """MGnify's API, ending in `/api/v2`."""
    mgnify_files: str
    """MGnify's files, ending in `/mgnify_results`."""
    ena_portal: str
    """ENA's portal, ending in `/portal/api`."""
    ena_browser: str
    """ENA's browser, ending in `/browser/api`."""


class SharedKeys(BaseSettings):
    """What stands at the top of a config, and a dataset may override."""

    seed: int = Field(ge=0)
    """Every random stream derives from this whole number."""
    stages: list[Annotated[str, AfterValidator(check_stage)]] | None = None
    """The stages to run, or null for all that apply. Each brings those that it builds on."""
    filters: list[FilterStep]
    """Steps, applied in order, each on a line such as `- prevalence: 0.1`."""
    report_sample_ids: bool
    """Whether the report may name samples. The TSV files always do."""
    reference: dict[str, str] | None = None
    """For a column, the level that the others are compared with, as in `{diagnosis: healthy}`.
    Otherwise it is the first declared, else one named like a control, else the first in sorted
    order. A column of numbers named here is read as categories."""
    load: str | None = None
    """The column that holds each sample's total load, such as cells per gram. Changes are then
    absolute, and not relative to the typical taxon."""


class RunKeys(BaseSettings):
    """What stands only at the top of a config."""

    jobs: int = Field(ge=1, le=1000)
    """How many jobs share a stage's bootstraps, resamples or starts. Changes no result."""
    memory_gb: float = Field(gt=0, allow_inf_nan=False)
    """What the jobs on one machine may take together. A large table gets only as many cores as fit,
    and a job that needs more runs alone. Changes no result."""
    mirror: str | None = None
    """A folder that is searched, by file name, before any download."""
    services: Services
    """The base addresses of EBI's services."""
    datasets: dict[str, Any] = Field(min_length=1)
    """Each dataset by name, as `NAME: TABLE` or with the keys of a dataset."""

    _named = field_validator("datasets")(_named_tables)


class TableKeys(BaseSettings):
    """What stands in a dataset of one table, or in each of its `tables`."""

    table: str | None = None
    """The table's path or address."""
    sha256: str | None = None
    """The checksum that a table from an address must have."""
    study: str | None = None
    """Instead of `table`, the accession of a study that MGnify has analysed."""
    study_table: str | None = None
    """Which of a study's tables on MGnify to use: a marker (`ssu`, `unite`, `itsonedb`, `lsu`) or
    a file name from `source/notes.txt`. By default the reads decide."""
    metadata: str | None = None
    """The path or address of the samples' metadata."""
    taxonomy: str | None = None
    """The path or address of the taxa's lineages, if the table has none."""
    taxa_in: Literal["rows", "columns"] | None = None
    """Whether taxa are in `rows` or `columns`, if the table does not say."""
    rank: str | None = None
    """Add taxa up to this rank, such as `genus`, before filtering."""
    taxa: Any = None
    """The focus composition's taxa, by id or label, or several such lists by name."""
    description: str | None = None
    """What the report says about the data."""

    @field_validator("taxa")
    @classmethod
    def _focus(cls, taxa: object) -> object:
        if isinstance(taxa, Mapping):
            return {_file_name(name): _ids(ids) for name, ids in taxa.items()}
        return None if taxa is None else _ids(taxa)


class StudyKeys(BaseSettings):
    """What else stands only in a dataset."""

    tables: dict[str, Any] | None = Field(default=None, min_length=1)
    """Instead of `table`, several on the same samples, each as `NAME: TABLE` or with the keys of a
    table. It may also have its own `filters`, and settings of the analyses that run on each."""
    subject: Literal[False] | str | list[str] | None = None
    """The metadata column that marks repeated samples of one subject, or several, such as
    `[cage, mouse]`. `false` says that all samples are independent, and that nothing is sought."""
    as_declared: bool | None = None
    """If true, no level of grouping and no batch is sought in the other columns."""
    group: str | None = None
    """The metadata column whose groups are compared."""
    group_order: list[str] | None = None
    """The groups from lowest to highest, if they have an order. The first is the reference."""
    formula: str | None = None
    """The terms to test, such as `diet * genotype + age`."""
    covariates: list[str] | None = None
    """The metadata columns to adjust for."""
    time: str | None = None
    """The metadata column that says when each sample was taken: numbers, dates or labels such as
    `week 3`. Without a subject, the table is one series."""
    time_order: list[str] | None = None
    """The labels of `time` from first to last, if they do not tell their order."""
    on_request: bool | None = None
    """If true, the dataset runs only when it is named as a target."""
    regenerate_paper: bool | None = None
    """If true, the first paper's figures and numbers are made from this table."""

    _named = field_validator("tables")(_named_tables)

    @field_validator("subject", mode="before")
    @classmethod
    def _false_as_typed(cls, subject: object) -> object:
        if subject is True or isinstance(subject, Mapping) or subject == []:
            raise CotaxaError("Give one column's name, a list of them, or false.")
        return False if subject in ("false", "False") else subject

    @model_validator(mode="after")
    def _orders_have_columns(self) -> Self:
        for part in ("group", "time"):
            if getattr(self, f"{part}_order") and not getattr(self, part):
                raise CotaxaError(f"`{part}_order` needs `{part}`.")
        return self

    @field_validator("covariates", mode="before")
    @classmethod
    def _one_or_more(cls, covariates: object) -> object:
        return [covariates] if isinstance(covariates, str) and covariates != "null" else covariates


def with_analyses(*keys: type[BaseSettings]) -> type[BaseSettings]:
    """The model of `keys`, the shared keys, and a section for each analysis that has settings."""
    sections: dict[str, Any] = {
        name: (each.settings, Field(default=each.settings(), description=each.description))
        for name, each in ANALYSES.items()
        if each.settings.model_fields
    }
    return create_model("Keys", __base__=(*keys, SharedKeys), **sections)
