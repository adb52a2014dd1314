"""The last step of a run: the saved results in words, and the settings behind the folder."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from cotaxa.analyses.analysis import Analysis
from cotaxa.analyses.registry import ANALYSES
from cotaxa.analyses.section import Section
from cotaxa.report.chapter import Chapter
from cotaxa.report.data import data_section
from cotaxa.report.joint import joint_section
from cotaxa.report.outline import Report
from cotaxa.study.dataset import Dataset
from cotaxa.tables.table import Table
from cotaxa.workflow.config import FILE_KEYS, file_name, is_address, own_stages
from cotaxa.workflow.digests import versions
from cotaxa.workflow.jobs import Failure, attempt, load
from cotaxa.workflow.layout import FILES, RESULT, TABLES
from cotaxa.workflow.prepared import Entry, Prepared
from cotaxa.workflow.records import read_records

Work = Mapping[str, str]
"""The folders of finished work, by `<dataset>/<step>`."""


def assemble(entry: Entry, work: Work) -> Report:
    """In the page's order: each stage and then the data, of every table and the whole."""
    parts = {**entry.get("tables", {}), "": entry}
    prepared = {name: _prepared(own, work) for name, own in parts.items()}
    chapters = []
    for key in [*entry["stages"], "data"]:
        for name, own in parts.items():
            if key == "data":
                chapter = Chapter(key, "Data kept", _data(own, prepared[name], work))
            elif key in own_stages(own):
                chapter = _chapter(ANALYSES[key], own["name"], prepared[name].table, work)
            else:
                continue
            chapters.append(replace(chapter, table=name, folder=f"{TABLES}/{name}/" * bool(name)))
    settings = _public(entry)
    return Report(
        name=entry["name"],
        chapters=chapters,
        seed=entry["seed"],
        settings=_as_yaml(settings if entry["report_sample_ids"] else _without_values(settings)),
        software=versions(),
        names_samples=entry["report_sample_ids"],
    )


def settings_text(entry: Entry, folder: Path) -> str:
    """The content of `settings.yaml`, for a `folder` in which the table is in place."""
    records = read_records(folder)
    made = {
        "settings": _public(entry),
        "table_sha256": records["table"].source["content"],
        "versions": versions(),
    }
    earlier = {
        stage: {"settings": record.settings, "versions": record.versions}
        for stage, record in records.items()
        if stage in ANALYSES and stage not in entry["stages"] and record.files
    }
    return _as_yaml(made | ({"from_earlier_runs": earlier} if earlier else {}))


def _prepared(entry: Entry, work: Work) -> Prepared:
    return Prepared.load(work[f"{entry['name']}/table"], entry)


def _chapter(analysis: Analysis, name: str, table: Table, work: Work) -> Chapter:
    stage = analysis.name
    section = result = load(Path(work[f"{name}/{stage}"], RESULT))
    if not isinstance(result, Failure):
        words = analysis.module("text").section
        section = attempt(partial(words, result, table.with_public_notes()))
    if isinstance(section, Failure):
        failure = f"The {stage} stage failed. {section.reason}"
        section = Section(stage.capitalize(), failures=[failure])
    drawn = Path(work[f"{name}/figures"], stage)
    if isinstance(captions := load(drawn / RESULT), Failure):
        failure = f"The figures of the {stage} stage failed. {captions.reason}"
        section, captions = replace(section, failures=[*section.failures, failure]), {}
    return Chapter(stage, analysis.heading, section, captions, drawn / FILES / "figures")


def _data(entry: Entry, prepared: Prepared, work: Work) -> Section:
    if "tables" in entry:
        return joint_section(prepared.table, prepared.ledger, entry.get("description"))
    table = prepared.table if entry["report_sample_ids"] else prepared.table.with_public_notes()
    fetched = [each for role, each in entry["files"].items() if is_address(entry.get(role, ""))]
    sources, notes = [Path(f"{file}.source") for file in fetched], []
    if study := work.get(f"{entry['name']}/study"):
        sources.append(Path(study, FILES, "source/sources.tsv"))
        notes.append(Path(study, FILES, "source/notes.txt"))
    return data_section(Dataset(table, prepared.design), prepared.ledger, entry, sources, notes)


def _public(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that applied. Results get shared, so these have no folder names or tokens."""
    unused = {"name", "files", "description", "on_request", *ANALYSES} - set(entry["stages"])
    shown = {key: value for key, value in entry.items() if key not in unused}
    for key in shown.keys() & FILE_KEYS:
        if is_address(shown[key]):
            from cotaxa.sources.web import public_address  # slow to load, and seldom used

            shown[key] = public_address(shown[key])
        else:
            shown[key] = file_name(shown[key])
    if "tables" in shown:
        shown["tables"] = {
            name: {key: value for key, value in _public(own).items() if value != shown.get(key)}
            for name, own in shown["tables"].items()
        }
        for own in shown["tables"].values():
            own.pop("stages", None)
    return shown


def _without_values(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the values by which samples were kept or dropped, which may be their ids."""
    shown = dict(settings)
    if "filters" in shown:
        shown["filters"] = [
            {
                name: dict.fromkeys(each, "see settings.yaml") if isinstance(each, dict) else each
                for name, each in step.items()
            }
            for step in shown["filters"]
        ]
    if "tables" in shown:
        shown["tables"] = {name: _without_values(own) for name, own in shown["tables"].items()}
    return shown


def _as_yaml(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(values), allow_unicode=True, width=100, sort_keys=False)
