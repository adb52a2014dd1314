"""Getting one file, from a mirror folder or the network, with a record of where it came from."""

import hashlib
import io
import re
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from cotaxa.errors import CotaxaError
from cotaxa.files import PathLike, replacing
from cotaxa.sources.resume import fetch_file, file_name
from cotaxa.sources.web import DEFAULT_POLICY, Client, Policy, public_address


@dataclass(frozen=True)
class Source:
    """Where a file came from. Safe to publish."""

    address: str
    """Without credentials or tokens. For a copy from the mirror, `mirror:` and the file name."""
    date: str
    """When it was fetched, in UTC, as ISO 8601."""
    sha256: str

    @classmethod
    def of(cls, content: Path | bytes, address: str, stored: Path | None = None) -> Self:
        """The record of a file or a reply, fetched when `stored` was written, or just now."""
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        when = datetime.fromtimestamp(stored.stat().st_mtime, UTC) if stored else datetime.now(UTC)
        return cls(address, f"{when:%Y-%m-%dT%H:%M:%SZ}", digest)


def download(
    url: str,
    target: PathLike,
    *,
    sha256: str | None = None,
    mirror: PathLike | None = None,
    cache: PathLike | None = None,
    policy: Policy = DEFAULT_POLICY,
) -> Source:
    """Put the file at `url` in `target`, whole or not at all.

    Parameters
    ----------
    url : str
        An http(s) address. Its credentials and tokens are sent, but never recorded.
    target : path
        Where the file goes.
    sha256 : str, optional
        The checksum that the file must have, wherever it comes from.
    mirror : path, optional
        A folder that is searched first, for the address's file name.
    cache : path, optional
        Where an interrupted download waits for the next call. By default the target's folder.
    policy : Policy, optional
        Time-outs, retries and limits.

    Returns
    -------
    Source
        The file's address, date and checksum.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     url = "https://example.org/Twins.csv"
    ...     download(url, f"{folder}/table.csv", mirror="resources/twins").address
    'mirror:Twins.csv'
    """
    target, address = Path(target), public_address(url)
    expected = None if sha256 is None else sha256.strip().lower()
    if expected is not None and not re.fullmatch("[0-9a-f]{64}", expected):
        raise CotaxaError(
            f"The checksum {sha256!r} for {address} is not 64 hexadecimal digits. "
            "Give the file's SHA-256, as `sha256sum` prints it."
        )

    def verified(path: Path, origin: str, remedy: str) -> Source:
        source = Source.of(path, origin)
        if expected not in (None, source.sha256):
            raise CotaxaError(
                f"The SHA-256 checksum of {origin} is {source.sha256}, not the expected "
                f"{expected}. {remedy}, or correct `sha256` if the file is meant to differ."
            )
        return source

    if copy := find_in_mirror(mirror, file_name(url)):
        source = verified(copy, f"mirror:{copy.name}", f"Replace or remove {copy}")
        with replacing(target) as scratch:
            shutil.copyfile(copy, scratch)
        return source
    with Client(policy) as client:
        return fetch_file(
            client,
            url,
            target,
            cache=target.parent if cache is None else Path(cache),
            accept=lambda path: verified(path, address, "Check the address"),
        )


def find_in_mirror(mirror: PathLike | None, *names: str) -> Path | None:
    """The first of `names` that is a file in the folder `mirror`."""
    if mirror is None:
        return None
    folder = Path(mirror).expanduser()
    if not folder.is_dir():
        raise CotaxaError(f"The mirror {folder} is not a folder. Correct `mirror` or leave it out.")
    return next((folder / name for name in names if (folder / name).is_file()), None)
