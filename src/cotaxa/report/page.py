"""The report as one HTML file that asks nothing of the network."""

from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from cotaxa.analyses.references import SNAKEMAKE, Reference
from cotaxa.analyses.section import Listing
from cotaxa.report.chapter import Chapter
from cotaxa.report.listings import columns, show
from cotaxa.report.outline import TRUST, Report, opening
from cotaxa.report.pictures import Picture, fit
from cotaxa.report.taxa import TaxonIndex

LARGEST_PAGE = 4_800_000
"""In bytes."""
LARGEST_TEXT = 2_400_000
"""The page without its figures. Long tables are cut shorter to stay within it."""
MOST_ROWS = (2_500, 600, 150, 30)
NAMED_SOFTWARE = {"Python": "Python", "numpy": "NumPy", "scipy": "SciPy"}


def render_report(report: Report) -> str:
    index = TaxonIndex(report.chapters)
    pictures = {
        (chapter.anchor, name): Picture.read(chapter.pictures / f"{name}.png")
        for chapter in report.chapters
        for name in chapter.captions
    }

    def cells(listing: Listing, chapter: Chapter, rows: int) -> list[dict[str, Any]]:
        if (key := (id(listing), min(rows, len(listing.rows)))) not in made:
            made[key] = columns(listing, rows, index.names(chapter.table))
        return made[key]

    made: dict[tuple[int, int], list[dict[str, Any]]] = {}
    references = _references(report)
    bibtex = "\n\n".join(reference.bibtex for reference in references) + "\n"
    values = {
        "report": report,
        "trust": TRUST,
        "index": index,
        "cells": cells,
        "methods": _methods(report),
        "references": references,
        "bibtex": bibtex,
        "bibtex_address": f"data:application/x-bibtex;charset=utf-8,{quote(bibtex)}",
    }
    for rows in MOST_ROWS:
        size = len(_render("report.html", **values, most_rows=rows, pictures={}).encode())
        if size <= LARGEST_TEXT:
            break
    fit(pictures.values(), LARGEST_PAGE - size)
    return _render("report.html", **values, most_rows=rows, pictures=pictures)


def _methods(report: Report) -> list[tuple[str, str]]:
    """Each paragraph with its title, in the order of the work."""
    software = report.software
    others = [f"{name} {software[key]}" for key, name in NAMED_SOFTWARE.items() if key in software]
    versions = f" ({', '.join(others)})" * bool(others)
    seed = f", with the random seed {report.seed}" * (report.seed is not None)
    paragraphs = [
        (
            "Software",
            f"The data were analysed with cotaxa {software['cotaxa']}{versions}, a Snakemake "
            f"workflow ({SNAKEMAKE.cited}){seed}.",
        )
    ]
    chapters = list(report.data.chapters)
    for question in report.questions:
        chapters += [*reversed(question.background), *question.chapters]
    return paragraphs + [
        (each.section.title + f" ({each.table})" * bool(each.table), each.section.methods)
        for each in chapters
        if each.section.methods
    ]


def _references(report: Report) -> list[Reference]:
    cited = {each for chapter in report.chapters for each in chapter.section.references}
    return sorted(cited | {SNAKEMAKE}, key=lambda each: each.text)


def _render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["show"] = show
    pages.filters["opening"] = opening
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return pages
