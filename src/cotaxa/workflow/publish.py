"""Putting finished work in a results folder. Only files that cotaxa made are ever replaced."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from cotaxa.files import write_text
from cotaxa.workflow import released
from cotaxa.workflow.digests import file_digest
from cotaxa.workflow.layout import EARLIER, FILES, INDEX, RECORD, RECORDS
from cotaxa.workflow.records import (
    UNKNOWN,
    Record,
    read_records,
    refuse_others_files,
    table_digest,
    table_folders,
)


def publish(work: Path, folder: Path, step: str, digest: str) -> None:
    """Replace the step's files in `folder` by those of `work`. At any moment all are on record."""
    paths = sorted((work / FILES).rglob("*"))
    names = {path: path.relative_to(work / FILES).as_posix() for path in paths}
    files = {name: file_digest(path) for path, name in names.items() if path.is_file()}
    refuse_others_files(folder, files)
    records = read_records(folder)
    about = Record.load(work / RECORD) if (work / RECORD).exists() else Record()
    table = table_digest(work / FILES) or records.get("table", Record()).table
    record = replace(about, files=files, table=table)
    _remove(folder, records.get(step, Record()), files)
    record.save(folder / RECORDS / f"{step}.json")
    for path, name in names.items():
        if path.is_dir():
            (folder / name).mkdir(exist_ok=True)
        else:
            shutil.move(shutil.copyfile(path, work / "copy"), folder / name)
    replace(record, digest=digest).save(folder / RECORDS / f"{step}.json")


def withdraw_others(work: Path, folder: Path, stays: Collection[str]) -> None:
    """Remove the results of any other table than that in `work`, but for the steps and the folders
    of several tables that are in `stays`."""
    table = table_digest(work / FILES)
    for step, record in read_records(folder).items():
        if step not in ("table", *stays) and record.table != table:
            _withdraw(folder, step, record)
    for former in table_folders(folder):
        if former.relative_to(folder).as_posix() not in stays:
            for step, record in read_records(former).items():
                _withdraw(former, step, record)
            shutil.rmtree(former / "work", ignore_errors=True)
    for path in released.work_files(folder):
        path.unlink(missing_ok=True)


def publish_index(page: str, results: Path, reports: Mapping[str, str]) -> None:
    """Write the page on several datasets, whose `reports` have these digests."""
    withdraw_index(results)
    write_text(page, results / "index.html")
    files = {"index.html": file_digest(results / "index.html")}
    Record(files, settings=reports).save(results / INDEX / RECORDS / "index.json")


def withdraw_index(results: Path, name: str = "", digest: str = "") -> None:
    """Remove that page, or do so only if it describes another report of dataset `name`."""
    record = read_records(results / INDEX).get("index", Record())
    if not name or record.settings.get(name, digest) != digest:
        with suppress(FileNotFoundError):  # another dataset's job came first
            _remove(results, record, {})


def clear_work(folder: Path, step: str, digest: str) -> None:
    """Remove a step's work and logs under other settings, and what killed jobs left of them."""
    for path in [*folder.glob(f"work/{step}/*"), *folder.glob(f"logs/{step}.*.log")]:
        if digest not in path.name:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _withdraw(folder: Path, step: str, record: Record) -> None:
    _remove(folder, record, {})
    Record().save(folder / RECORDS / f"{step}.json")
    if record.digest.isalnum():
        shutil.rmtree(folder / "work" / step / record.digest, ignore_errors=True)
    for parent in sorted({each for name in record.files for each in Path(name).parents[:-1]})[::-1]:
        with suppress(OSError):
            (folder / parent).rmdir()


def _remove(folder: Path, record: Record, coming: Mapping[str, str]) -> None:
    """Make room for the files that are `coming`, and lose nothing that cannot be made again.

    An edited file gets another name. A model, a download, and a file that may have been edited
    move aside.
    """
    aside = []
    for name, digest in record.files.items():
        if not os.path.lexists(path := folder / name):
            continue
        found = file_digest(path) if path.is_file() and not path.is_symlink() else "not a file"
        if found == coming.get(name):
            continue
        if digest not in (found, UNKNOWN):
            path.rename(_free(path.with_stem(f"{path.stem}.edited-{n}") for n in count(1)))
        elif digest == UNKNOWN or path.suffix == ".json" or name.startswith("source/"):
            aside.append(name)
        else:
            path.unlink()
    places = (folder / EARLIER / str(number) for number in count(1))
    place = next(each for each in places if not any(os.path.lexists(each / n) for n in aside))
    for name in aside:
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(folder / name, place / name)


def _free(paths: Iterable[Path]) -> Path:
    return next(path for path in paths if not os.path.lexists(path))
