"""A download that carries on, in this run or a later one, from the bytes it already has.

Neither pooch nor urllib3 can do that: both start again from the first byte.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self, TypeVar
from urllib.parse import unquote, urlsplit

import requests
from filelock import FileLock
from tqdm import tqdm

from cotaxa.files import replacing, write_text
from cotaxa.sources.web import Client, PassingError, RefusedError, chunks, public_address

T = TypeVar("T")

OVERLAP_BYTES = 2**16
UNENCODED = {"Accept-Encoding": "identity"}


class FileVersion(NamedTuple):
    """What a server tells of a file, to show whether it is still the same one."""

    etag: str | None
    modified: str | None
    size: int | None

    @classmethod
    def of(cls, response: requests.Response, size: int | None) -> Self | None:
        """Nothing for an encoded body: ranges count its bytes, not the decoded ones."""
        if response.headers.get("Content-Encoding", "identity").lower() != "identity":
            return None
        return cls(response.headers.get("ETag"), response.headers.get("Last-Modified"), size)


class PartialFile:
    """The start of the file at `url`, in `cache`."""

    def __init__(self, client: Client, url: str, cache: Path) -> None:
        self.client, self.url, self.resumed = client, url, False
        self.path = cache_path(cache, url, ".piece")
        self.version = self.path.with_suffix(".json")

    def size(self) -> int:
        """The number of bytes that another attempt could build on."""
        return self.path.stat().st_size if self.path.exists() and self.version.exists() else 0

    def discard(self) -> None:
        self.resumed = False
        self.version.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)

    def complete(self) -> None:
        try:
            if self.size() and self._continue():
                return
        except RefusedError as error:
            if error.status not in (412, 416):
                raise
        self.discard()
        with self.client.reply(self.url, UNENCODED) as response:
            self._start(response)

    def _continue(self) -> bool:
        """Ask for the rest. False if what comes does not belong to the piece."""
        old, size = FileVersion(*json.loads(self.version.read_bytes())), self.size()
        # If-Range may not be a weak tag (RFC 9110, 13.1.5). With no validator, the length and a
        # stretch fetched twice stand for the file's identity.
        validator = old.etag if old.etag and not old.etag.startswith("W/") else old.modified
        start = size if validator else size - min(size // 2, OVERLAP_BYTES)
        headers = {"Range": f"bytes={start}-"} | ({"If-Range": validator} if validator else {})
        with self.client.reply(self.url, UNENCODED | headers) as response:
            if response.status_code != 206:
                self._start(response)
                return True
            span = re.match(rf"bytes {start}-\d+/(\d+)", response.headers.get("Content-Range", ""))
            new = FileVersion.of(response, int(span[1])) if span else None
            if not new or any(a and b and a != b for a, b in zip(old, new, strict=True)):
                return False
            with self.path.open("rb") as file:
                file.seek(start)
                if response.raw.read(size - start, decode_content=True) != file.read():
                    return False
            self.resumed = True
            self._append(response, new.size)
            return True

    def _start(self, response: requests.Response) -> None:
        if response.status_code == 206:
            raise PassingError("the server sent a part of the file when asked for all of it")
        self.discard()
        if version := FileVersion.of(response, response.raw.length_remaining):
            write_text(json.dumps(version), self.version)
        self._append(response, version.size if version else None)

    def _append(self, response: requests.Response, total: int | None) -> None:
        name, start = file_name(self.url), self.size()
        # Some servers call a stored .gz file an encoding, though its checksum is that of the .gz.
        decode, limit = not name.endswith(".gz"), self.client.policy.max_bytes
        bar = tqdm(None, name, total, False, initial=start, unit="B", unit_scale=True, disable=None)
        try:
            with bar, self.path.open("ab") as file:
                for chunk in chunks(response, limit=limit, start=start, decode=decode):
                    bar.update(file.write(chunk))
                    file.flush()
        except ValueError:
            self.discard()
            raise
        if total is not None and self.size() != total:
            raise PassingError("the reply was cut off")
        if not self.path.stat().st_size:
            raise PassingError("the reply was empty")


def cache_path(cache: Path, key: str, suffix: str) -> Path:
    """A place in `cache` under a name that no file of the user's has."""
    return cache / (hashlib.sha256(key.encode()).hexdigest()[:32] + suffix)


def file_name(url: str) -> str:
    """The last part of an address's path.

    >>> file_name("https://example.org/a/my%20table.tsv?download=1")
    'my table.tsv'
    """
    return Path(unquote(urlsplit(public_address(url)).path)).name


def fetch_file(
    client: Client, url: str, target: Path, *, cache: Path, accept: Callable[[Path], T]
) -> T:
    """Download `url` by way of `cache`, and move it to `target` once `accept` has returned.

    A file for which `accept` raises is deleted. It is fetched again if the error was a
    `PassingError`, or if the file had been put together from several replies.
    """

    def attempt() -> T:
        piece.complete()
        try:
            return accept(piece.path)
        except (PassingError, ValueError):
            resumed = piece.resumed
            piece.discard()
            if resumed:
                return attempt()
            raise

    cache.mkdir(parents=True, exist_ok=True)
    piece = PartialFile(client, url, cache)
    lock = piece.path.with_suffix(".lock")
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # some file systems have no locks
            stack.enter_context(FileLock(lock))
        try:
            result = client.persist(url, attempt, piece.size)
            with replacing(target) as scratch:
                shutil.move(piece.path, scratch)
            return result
        finally:
            if not piece.size():
                piece.discard()
            lock.unlink(missing_ok=True)
