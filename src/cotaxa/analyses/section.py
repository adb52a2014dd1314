"""What a stage hands to the report. All of it is plain text, which the page escapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import pandas as pd

from cotaxa.analyses.references import Reference

Frame: TypeAlias = pd.DataFrame
"""Columns of numbers or text. The index is not shown."""
OVER_TIME = "What changes over time?"
"""The `Part.question` of every part about time."""


@dataclass(frozen=True)
class Listing:
    """A table that the reader can sort, search and download. Column names are shown as they are.

    Give numbers as numbers. A cell that holds a taxon's `Table.display` or label links to it.
    """

    caption: str
    rows: Frame
    file: str = ""
    """Where the whole table is, relative to the report. The page cuts a long one short."""
    names_samples: bool = False
    """Whether it holds ids of samples or subjects. A report gets sent around, so the page then
    only points to `file`, unless `report_sample_ids` is set."""
    floors: Mapping[str, float | Sequence[float]] = field(default_factory=dict)
    """For a column of simulated p-values, the least that the replicates allow: one number, or one
    for each row. A value at its floor is shown with "≤"."""
    opened: bool = False
    """Whether its first rows are in sight. Otherwise only its caption is, until it is opened."""


@dataclass(frozen=True)
class TaxonList:
    """A fact about a taxon that opens to a list of other taxa, each with a link."""

    text: str
    """Such as "Through age, it rises and falls with 37 taxa"."""
    taxa: Sequence[str]
    """Their ids."""


@dataclass(frozen=True)
class Layer:
    """One of the networks between which the explorer switches."""

    name: str
    edges: Frame
    """The selected ones, best supported first: `taxon_a`, `taxon_b`, `value`, `ci_low`, `ci_high`
    and `q`."""
    note: str
    """A sentence on what an edge means."""
    measure: str = "partial correlation"
    directed: bool = False
    """Whether an edge points from `taxon_a` to `taxon_b`."""
    tested: Sequence[str] | None = None
    """The ids of the taxa whose pairs were tested. Only of these does the page say that no partner
    was found, and of the rest that they were not tested. If unknown, it says neither."""


@dataclass(frozen=True)
class Graph:
    """Networks on one layout, which the reader can explore."""

    nodes: Frame
    """The taxon's `id`, a position `x`, `y` on any scale, `module` (0 for none) and `hub`."""
    layers: Sequence[Layer]
    """If none has an edge, the page has no explorer."""
    roles_from: str = "All samples"
    """The name of the layer in which the modules and hubs were found."""


@dataclass(frozen=True)
class Profiles:
    """Each taxon's mean share by group and over time, for its card. Rows are taxon ids."""

    group: str
    """The name of the column that gives the groups, if any."""
    sizes: Mapping[str, int]
    """The number of samples in each group."""
    means: Frame
    prevalences: Frame
    """Both have a column for each group."""
    time: str
    """The name of the column that gives the time, if any."""
    visits: Mapping[str, float]
    """Each visit or stretch of time, with its place on the axis."""
    courses: Mapping[str, Frame]
    """For each group, or for all samples, the means with a column for each visit."""


@dataclass(frozen=True)
class Part:
    """A topic within a section, under a heading of its own."""

    title: str
    finding: str = ""
    """At most about 40 words, which get a line of their own on the first screen."""
    paragraphs: Sequence[str] = ()
    figures: Sequence[str] = ()
    """The names of the section's figures that stand here. One that was not drawn is passed over.
    The first is in sight, and the others are folded."""
    listings: Sequence[Listing] = ()
    folded: bool = False
    """Whether it is for specialists, and shown only on request."""
    question: str = ""
    """A question of its own, such as `OVER_TIME`, under which it stands in place of its section's.
    The parts of all stages that give the same one are gathered there. Their findings are its
    answer on the first screen."""


@dataclass(frozen=True)
class Section:
    """One stage's part of the page: its leading figure, paragraphs, graph and listings, then parts.

    The leading figure is the first that was drawn and that no part names. The others are folded.
    No sentence quotes the id of a sample or a subject.
    """

    title: str
    finding: str = ""
    """The answer to the analysis's question, in at most about 50 plain words. The first screen
    has all of it, and the section opens with its first sentence, which must stand alone."""
    limit: str = ""
    """One sentence for the first screen on what this sample size cannot show."""
    alerts: Sequence[str] = ()
    """What the user must know before trusting the finding, such as an assumption or a confounded
    batch. Each sentence goes to the terminal and to the first screen."""
    paragraphs: Sequence[str] = ()
    listings: Sequence[Listing] = ()
    graph: Graph | None = None
    parts: Sequence[Part] = ()
    facts: Mapping[str, Sequence[str | TaxonList]] = field(default_factory=dict)
    """By taxon id, a few short sentences for a reader who looks that taxon up. They leave out its
    name, and its partners and their number, which the page takes from `graph`."""
    taxa: Frame | None = None
    """Only in the account of the data: each taxon's `id`, `label`, `name` in listings, `lineage`,
    ranks, `abundance`, `prevalence`, `unclassified`, and the step at which it was `dropped`."""
    profiles: Profiles | None = None
    """Only beside `taxa`."""
    methods: str = ""
    """A paragraph for a manuscript, with the settings used and each `Reference.cited`."""
    references: Sequence[Reference] = ()
    failures: Sequence[str] = ()
    """What could not be computed, and why. Any of these makes the run's exit status non-zero."""
