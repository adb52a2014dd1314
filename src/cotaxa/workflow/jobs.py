"""What every job does around its work: logging, handing results on, and surviving a failure."""

import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from cotaxa.errors import CotaxaError, explain
from cotaxa.files import PathLike, replacing
from cotaxa.process import dedicate
from cotaxa.workflow.layout import ERROR_MARK, TABLES
from cotaxa.workflow.records import claim

T = TypeVar("T")


@dataclass(frozen=True)
class Failure:
    """Stands in for a result that could not be computed, so that the report can still be made."""

    reason: str


@contextmanager
def running(log: PathLike) -> Iterator[Path]:
    """Claim and give the results folder in whose `logs/` the job's `log` is.

    Warnings go to the log, linear algebra stays on one thread, and a refusal ends in one line.
    """
    folder = Path(log).parents[1]
    dedicate()
    try:
        if folder.parent.name == TABLES:
            claim(folder.parents[1])
        claim(folder)
    except (CotaxaError, OSError) as error:
        sys.exit(ERROR_MARK + explain(error))
    try:
        logging.basicConfig(filename=log, filemode="w", encoding="utf-8", force=True)
        logging.captureWarnings(True)
        with threadpool_limits(1):
            yield folder
    except (CotaxaError, OSError, MemoryError) as error:
        message = ERROR_MARK + explain(error)
        with suppress(OSError), Path(log).open("a", encoding="utf-8") as stream:
            print(message, file=stream)
        sys.exit(message)


@contextmanager
def building(work: PathLike) -> Iterator[Path]:
    """An empty folder, which becomes `work` if the block succeeds. So work that exists is whole."""
    Path(work).parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=Path(work).parent) as scratch:
        (made := Path(scratch, "work")).mkdir()
        yield made
        made.rename(work)


def attempt(work: Callable[[], T]) -> T | Failure:
    """The result of `work`, or why it has none.

    A lack of disk or memory is not the data's fault and may pass, so it stops the job instead.
    """
    try:
        return work()
    except CotaxaError as error:
        return Failure(str(error))
    except (OSError, MemoryError, BrokenExecutor):
        raise
    except Exception as error:
        logging.exception("Unexpected error")
        return Failure(
            f"A fault in cotaxa ({type(error).__name__}: {error}). "
            "Please report it, with the files in logs/."
        )


def save(value: object, path: PathLike) -> None:
    """Keep `value` for a later job. These files are private to one version of the workflow."""
    with replacing(path) as scratch, scratch.open("wb") as stream:
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)


def load(path: PathLike) -> Any:
    with Path(path).open("rb") as stream:
        return pickle.load(stream)


def succeeded(value: T | Failure) -> T:
    """What an earlier job made. If that failed, this fails for the same reason."""
    if isinstance(value, Failure):
        raise CotaxaError(value.reason)
    return value
