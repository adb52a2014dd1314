"""A section of the report, with its figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cotaxa.analyses.section import Part, Section


@dataclass(frozen=True)
class Chapter:
    key: str
    heading: str
    """The question that its finding answers on the first screen, if any."""
    section: Section
    captions: Mapping[str, str] = field(default_factory=dict)
    """The caption of each figure, by its file name."""
    pictures: Path = Path()
    """The folder that holds those files."""
    table: str = ""
    """In a dataset of several tables, the name of the one that it is about. Empty for all."""
    folder: str = ""
    """Where its listings' files are, if not beside the report."""

    @property
    def anchor(self) -> str:
        """Its place on the page."""
        return f"{self.key}-{self.table.encode().hex()}" if self.table else self.key

    @property
    def parts(self) -> dict[str, Part]:
        """Its section's parts that hold anything, by their place on the page."""
        return {
            f"{self.anchor}-part-{number}": part
            for number, part in enumerate(self.section.parts, start=1)
            if part.finding
            or any(part.paragraphs)
            or any(name in self.captions for name in part.figures)
            or any(len(listing.rows) for listing in part.listings)
        }
