"""Input files: fetching them and unpacking them."""

import bz2
import gzip
import lzma
import re
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyzstd

from cotaxa.errors import CotaxaError
from cotaxa.files import PathLike
from cotaxa.tables import limits

HDF5, ZIP = b"\x89HDF", b"PK\x03\x04"

_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": pyzstd.open,
}
_MOST_INFLATION = 1032  # of the deflate algorithm
_DAMAGE = (ArithmeticError, AttributeError, LookupError, OSError, RuntimeError, SyntaxError)


@dataclass(frozen=True)
class Input:
    """An input whose unpacked bytes can be read any number of times."""

    name: str
    open: Callable[[], IO[bytes]]
    size: int
    """In bytes. Of a compressed file, its size on disk."""
    inflation: float = 1
    """How many times larger than `size` the unpacked bytes can be."""
    semantic_type: str = ""
    """What the QIIME 2 artifact around the file says that it holds."""

    @cached_property
    def start(self) -> bytes:
        """The first bytes, by which formats know their files."""
        with self.open() as file:
            return file.read(256)

    def check_size(self, limit: int) -> None:
        """Refuse the input if it unpacks to more than `limit` bytes, without storing any."""
        size = self.size
        if self.inflation > 1 and size * self.inflation > limit:
            size = 0
            with self.open() as file:
                while size <= limit and (block := file.read(2**20)):
                    size += len(block)
        limits.check(size, limit, "bytes")

    def read_bytes(self) -> bytes:
        """All of a file whose format cannot be read in parts."""
        self.check_size(limits.IN_MEMORY_BYTES)
        with self.open() as file:
            return file.read()


def is_url(source: PathLike) -> bool:
    return isinstance(source, str) and re.match(r"\w{2,}://", source) is not None


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the file's name before any refusal, and make refusals of failures to decode it."""
    try:
        yield
    except CotaxaError as error:
        raise CotaxaError(f"{name}: {error}") from error
    except UnicodeDecodeError as error:
        raise CotaxaError(
            f"{name} mixes text encodings. Save it as UTF-8 (in Excel: Save As, CSV UTF-8)."
        ) from error
    except (
        EOFError,
        OSError,
        zlib.error,
        lzma.LZMAError,
        pyzstd.ZstdError,
        zipfile.BadZipFile,
    ) as error:
        if getattr(error, "errno", None):  # the system's error, and not a decompressor's
            raise
        raise CotaxaError(
            f"{name} is cut short or damaged. Download or export it again."
        ) from error


@contextmanager
def refusing_damage(message: str) -> Iterator[None]:
    """Make a refusal of whatever a parser raises on a file that is not as its format says."""
    try:
        yield
    except CotaxaError:
        raise
    except (*_DAMAGE, TypeError, ValueError) as error:
        raise CotaxaError(message) from error


@contextmanager
def opened(source: PathLike) -> Iterator[Input]:
    """The file at a path or URL, behind any compression or QIIME 2 wrapping."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and other decoration

        def scratch() -> Path:
            return Path(stack.enter_context(TemporaryDirectory(prefix="cotaxa-"))) / "input"

        if is_url(source):
            from cotaxa.sources.download import download
            from cotaxa.sources.resume import file_name

            name, path = file_name(str(source)) or "download", scratch()
            download(str(source), path)
        else:
            path = Path(source).expanduser()
            name = path.name
            if not path.is_file():
                problem = "is not a regular file" if path.exists() else "does not exist"
                raise CotaxaError(f"{path} {problem}. Check the path.")
        with naming(name):
            outer = _plain(name, path)
            found = _unwrap(outer, path, stack)
            found.check_size(limits.FILE_BYTES)
            if found is not outer and found.start.startswith((HDF5, ZIP)):
                # These are read out of order, which a compressed stream does slowly.
                path = scratch()
                with found.open() as packed, path.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
                found = replace(_plain(name, path), semantic_type=found.semantic_type)
        yield found


def _plain(name: str, path: Path) -> Input:
    return Input(name, lambda: path.open("rb"), path.stat().st_size)


def _unwrap(file: Input, path: Path, stack: ExitStack) -> Input:
    for signature, unpack in _COMPRESSIONS.items():
        if re.match(signature, file.start):
            inflation = _MOST_INFLATION if unpack is gzip.open else float("inf")
            return replace(file, open=partial(unpack, path), inflation=inflation)
    if file.start.startswith(ZIP):
        archive = stack.enter_context(zipfile.ZipFile(path))
        if "[Content_Types].xml" not in archive.namelist():  # which a workbook has
            return _artifact(file.name, archive)
    return file


def _artifact(name: str, archive: zipfile.ZipFile) -> Input:
    """The table or taxonomy in a QIIME 2 artifact."""
    for member in archive.infolist():
        if data := re.fullmatch(
            r"([^/]+)/data/(feature-table\.biom|taxonomy\.tsv)", member.filename
        ):
            stated = None
            if (about := f"{data[1]}/metadata.yaml") in archive.namelist():
                with archive.open(about) as file:
                    stated = re.search(rb"(?m)^type: *['\"]?([ -~]+)", file.read(2**16))
            semantic_type = stated[1].decode() if stated else ""
            return Input(name, partial(archive.open, member), member.file_size, 1, semantic_type)
    raise CotaxaError(
        "This archive holds no QIIME 2 feature table or taxonomy. Give a FeatureTable artifact, "
        "or unzip it and give the table inside."
    )
