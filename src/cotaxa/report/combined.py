"""The report on several studies: what holds across them, and their findings side by side."""

from collections.abc import Sequence
from pathlib import Path

from cotaxa import __version__
from cotaxa.analyses import style
from cotaxa.analyses.combine import ANALYSIS
from cotaxa.analyses.combine.figures import draw
from cotaxa.analyses.combine.result import Combined
from cotaxa.analyses.combine.text import section
from cotaxa.analyses.section import Section
from cotaxa.report.chapter import Chapter
from cotaxa.report.outline import Report
from cotaxa.report.summary import Summary


def combined_report(
    result: Combined | str, pictures: Path, summaries: Sequence[Summary] = ()
) -> Report:
    """Draw the figures in `pictures`. In place of a result, a text says why there is none.

    With `summaries`, it is the index of a run.
    """
    captions = {}
    if isinstance(result, str):
        words = Section("Combining the studies", f"The datasets were not combined. {result}")
    else:
        words = section(result)
        with style.house_style():
            for drawing in draw(result):
                style.save(drawing, pictures)
                captions[drawing.name] = drawing.caption
    count = len(summaries) if isinstance(result, str) or summaries else len(result.studies)
    chapter = Chapter(ANALYSIS.name, ANALYSIS.heading, words, captions, pictures)
    name, software = f"{count} studies compared", {"cotaxa": __version__}
    return Report(name, [chapter], None, "", software, summaries=summaries)
