"""Which files of a results folder cotaxa made: a record in `.cotaxa/` for each step."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from cotaxa.errors import CotaxaError
from cotaxa.files import write_text
from cotaxa.workflow import released
from cotaxa.workflow.digests import file_digest
from cotaxa.workflow.layout import RECORDS, TABLES

UNKNOWN = ""
"""Stands for the checksum of a file of 0.1.0."""


@dataclass(frozen=True)
class Record:
    files: dict[str, str] = field(default_factory=dict)
    """The checksum of each file, by its path within the results folder."""
    table: str = ""
    """The `table_digest` of the filtered table that they describe."""
    source: dict[str, str] = field(default_factory=dict)
    """Digests of the `place` and the `content` of the file from which the table was read."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    digest: str = ""
    """The name of the work that the files came from."""

    def save(self, path: Path) -> None:
        write_text(json.dumps(asdict(self), indent=1, default=str), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_bytes())
            record = cls(**{each.name: saved[each.name] for each in fields(cls)})
            files = {name: digest for name, digest in record.files.items() if _is_inside(name)}
        except (ValueError, TypeError, KeyError, AttributeError):
            raise CotaxaError(
                f"{path} is damaged. Move {path.parents[1]} away, and run again."
            ) from None
        return replace(record, files=files, table=record.table[:16])  # 0.2.0 went on with the taxa


def table_digest(folder: Path) -> str:
    """Of the values and the ids. A new label does not make another table."""
    return file_digest(folder / "table.tsv")[:16] if (folder / "table.tsv").is_file() else ""


def read_records(folder: Path) -> dict[str, Record]:
    """The record of each step. A folder with files that is not cotaxa's is refused."""
    if (folder / RECORDS).is_dir():
        paths = sorted(folder.glob(f"{RECORDS}/[!.]*.json"))
        return {path.stem: Record.load(path) for path in paths}
    if released.made_it(folder):
        old = Record(table=table_digest(folder), versions={"cotaxa": "0.1.0"})
        steps = released.files_by_step(folder).items()
        return {step: replace(old, files=dict.fromkeys(names, UNKNOWN)) for step, names in steps}
    held = (path for path in folder.rglob("[!.]*") if path.is_symlink() or not path.is_dir())
    is_taken = any(held) and not (folder / RECORDS).is_dir()  # another job may just have claimed it
    if is_taken or (os.path.lexists(folder) and not folder.is_dir()):
        raise CotaxaError(
            f"{folder} exists, and cotaxa did not make it. Move it, give the dataset another "
            "name, or work in another folder."
        )
    return {}


def refuse_others_files(folder: Path, names: Iterable[str]) -> None:
    """Refuse to go on if a file that cotaxa did not make has one of these names."""
    # In this order, since another job records a file before it moves it here.
    present = [name for name in names if os.path.lexists(folder / name)]
    made = {name for record in read_records(folder).values() for name in record.files}
    for name in present:
        if name not in made:
            raise CotaxaError(
                f"{folder / name} would be replaced, and cotaxa did not make it. Rename or move it."
            )


def claim(folder: Path) -> None:
    """Mark `folder` as cotaxa's, before anything is written in it."""
    if (folder / RECORDS).is_dir():
        return
    records = read_records(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        (made := Path(scratch, RECORDS)).mkdir()
        for step, record in records.items():
            record.save(made / f"{step}.json")
        with suppress(OSError):  # another of this run's jobs came first
            made.rename(folder / RECORDS)


def table_folders(folder: Path) -> list[Path]:
    """The results folders of the several tables that a dataset has, or once had."""
    return sorted(records.parent for records in folder.glob(f"{TABLES}/*/{RECORDS}"))


def is_published(folder: Path, step: str, digest: str) -> bool:
    """Whether the folder's files of this step came from that work, and are all still there."""
    record = read_records(folder).get(step, Record())
    return record.digest == digest and all((folder / name).exists() for name in record.files)


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts
