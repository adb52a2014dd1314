"""A report's contents, arranged by the questions that they answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cotaxa.analyses.registry import ANALYSES
from cotaxa.analyses.section import Part
from cotaxa.report.chapter import Chapter
from cotaxa.report.summary import Summary

DATA = "data"
TRUST = "How far can I trust it?"
_SENTENCE_END = re.compile(r"(?<!\b(?:sp|vs|cf|St)\.)(?<!spp\.)(?<!subsp\.)(?<=\.) (?=[A-Z])")


def opening(finding: str) -> str:
    """The first sentence of a finding, which the first screen gives in full.

    >>> opening("Blautia sp. CAG and E. coli rise by 1.5 in it. Others fall.")
    'Blautia sp. CAG and E. coli rise by 1.5 in it.'
    """
    return _SENTENCE_END.split(finding, maxsplit=1)[0]


class Answer(NamedTuple):
    """A line of the first screen."""

    anchor: str
    lead: str
    """The table or the topic that it is about, if it is not the whole answer."""
    text: str

    def __str__(self) -> str:
        return f"{self.lead}: {self.text}" if self.lead else self.text


class Promoted(NamedTuple):
    """A part that stands under a question of its own."""

    chapter: Chapter
    part: Part
    anchor: str


@dataclass(frozen=True)
class Question:
    key: str
    heading: str
    chapters: list[Chapter]
    """Those that answer it: one for each table."""
    background: list[Chapter]
    """The chapters without a question of their own that follow them."""
    promoted: list[Promoted] = field(default_factory=list)

    @property
    def answers(self) -> list[Answer]:
        """Each finding once, with the tables of which it holds."""
        said: dict[tuple[str, str], tuple[str, list[str]]] = {}
        findings = []
        for chapter in self.chapters:
            findings.append(("", chapter.section.finding, chapter.anchor, chapter))
            findings += [
                (part.title, part.finding, anchor, chapter)
                for anchor, part in chapter.parts.items()
                if not part.question
            ]
        findings += [(part.title, part.finding, at, of) for of, part, at in self.promoted]
        for topic, text, anchor, chapter in findings:
            said.setdefault((topic, text), (anchor, []))[1].append(chapter.table)
        answers = []
        for (topic, text), (anchor, tables) in said.items():
            named = ", ".join(filter(None, tables))
            lead = f"{topic} ({named})" if topic and named else topic or named
            answers += [Answer(anchor, lead, text)] * bool(text)
        return answers


@dataclass(frozen=True)
class Report:
    name: str
    chapters: Sequence[Chapter]
    """In the registry's order, then those about the data."""
    seed: int | None
    settings: str
    software: Mapping[str, str]
    names_samples: bool = False
    summaries: Sequence[Summary] = ()
    """Of the datasets that it compares, if it is the index of a run."""

    @cached_property
    def questions(self) -> list[Question]:
        found: dict[str, Question] = {}
        keys = list(dict.fromkeys(chapter.key for chapter in self.analysed))
        for chapter in sorted(self.analysed, key=lambda each: keys.index(each.key)):
            last = next(reversed(found.values()), None)
            if not chapter.heading and last is not None and last.key != chapter.key:
                last.background.append(chapter)
            else:
                question = Question(chapter.key, chapter.heading or chapter.section.title, [], [])
                found.setdefault(chapter.key, question).chapters.append(chapter)
        return _with_promoted(list(found.values()))

    @property
    def analysed(self) -> list[Chapter]:
        return [chapter for chapter in self.chapters if chapter.key != DATA]

    @property
    def data(self) -> Question:
        chapters = [chapter for chapter in self.chapters if chapter.key == DATA]
        chapters.sort(key=lambda chapter: bool(chapter.table))
        return Question(DATA, "What was analysed?", chapters, [])

    @property
    def unasked(self) -> dict[str, str]:
        """The questions that this run left out, each with what it needs, if anything."""
        asked = {chapter.key for chapter in self.chapters}
        return {
            analysis.heading: analysis.applies_to
            for name, analysis in ANALYSES.items()
            if analysis.heading and analysis.selectable and name not in asked and DATA in asked
        }

    @property
    def failures(self) -> list[str]:
        return _said([(each, text) for each in self.chapters for text in each.section.failures])

    @property
    def assumptions(self) -> list[str]:
        """What had to be assumed of the table and the design."""
        return _said([(each, text) for each in self.data.chapters for text in each.section.alerts])

    @property
    def cautions(self) -> list[str]:
        return _said([(each, text) for each in self.analysed for text in each.section.alerts])

    @property
    def limits(self) -> list[str]:
        return _said([(each, each.section.limit) for each in self.analysed if each.section.limit])

    def summary(self) -> Summary:
        answers = {each.heading: "\n".join(map(str, each.answers)) for each in self.questions}
        answers[TRUST] = "\n".join(self.limits)
        answers[self.data.heading] = "\n".join(map(str, self.data.answers))
        findings = {heading: text for heading, text in answers.items() if text}
        return Summary(self.name, findings, self.assumptions + self.cautions, self.failures)


def _with_promoted(questions: Sequence[Question]) -> list[Question]:
    """A question that parts ask comes after the last question that gives it a part."""
    ordered: list[Question] = []
    asked: dict[str, Question] = {}
    for question in questions:
        ordered.append(question)
        for chapter in question.chapters + question.background:
            for anchor, part in chapter.parts.items():
                if part.question:
                    key = "-".join(re.findall(r"\w+", part.question.lower()))
                    own = asked.setdefault(key, Question(key, part.question, [], []))
                    own.promoted.append(Promoted(chapter, part, anchor))
                    ordered = [*(each for each in ordered if each is not own), own]
    return ordered


def _said(sentences: Sequence[tuple[Chapter, str]]) -> list[str]:
    """Each sentence once, behind the names of the tables that it is about."""
    tables: dict[str, dict[str, None]] = {}
    for chapter, sentence in sentences:
        tables.setdefault(sentence, {})[chapter.table] = None
    return [str(Answer("", ", ".join(filter(None, of)), text)) for text, of in tables.items()]
