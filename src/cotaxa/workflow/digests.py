"""Digests of files, settings and code."""

import hashlib
import platform
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from cotaxa import __version__
from cotaxa.files import PathLike
from cotaxa.workflow.layout import HOME, LIBRARY

DEPENDENCIES = ("biom-format", "matplotlib", "numba", "numpy", "pandas", "scipy", "seaborn")

_CODE = (".py", ".jinja", ".html", ".css", ".js")
_ENDS = (".py", ".jinja", "/__init__.py")
_IMPORT = re.compile(r"^ *from cotaxa\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def sources_of(script: str, *modules: str) -> list[Path]:
    """A script, some `modules` of the library, and all of the library that they import."""
    found = {HOME / "scripts" / f"{script}.py"}.union(*map(_files_of, modules))
    unread = list(found)
    while unread:
        files = _imported_by(unread.pop()) - found
        found |= files
        unread += files
    return sorted(found, key=str)


@cache
def code_digest(script: str, *modules: str) -> str:
    """Changes when any code that the script runs does, or the version of a dependency."""
    digest = hashlib.sha256(repr(versions()).encode())
    for path in sources_of(script, *modules):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def file_digest(path: PathLike) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def source_digests(source: str, file: PathLike) -> dict[str, str]:
    """Digests of where a table is, by path, address or accession, and of what its file holds."""
    place = str(Path(source).resolve()) if Path(file) == Path(source) else source
    return {"place": text_digest(place), "content": file_digest(file)}


def joint_digests(sources: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The `source_digests` of one table, or of several together as far as all are known."""
    if len(sources) == 1:
        return dict(sources[0])
    kinds = [kind for kind in sources[0] if all(kind in each for each in sources)]
    return {kind: text_digest(repr(sorted(each[kind] for each in sources))) for kind in kinds}


@cache
def versions() -> dict[str, str]:
    """The installed versions of all that results depend on."""
    from importlib.metadata import distributions  # slow, and jobs that publish do without it

    libraries = {name: found.version for name in DEPENDENCIES for found in distributions(name=name)}
    return {"cotaxa": __version__, "Python": platform.python_version(), **libraries}


@cache
def _imported_by(path: Path) -> frozenset[Path]:
    imports = _IMPORT.findall(path.read_text("utf-8")) if path.suffix == ".py" else []
    names = (f"{module}.{name}" for module, names in imports for name in re.findall(r"\w+", names))
    return frozenset().union(*map(_files_of, names))


@cache
def _files_of(name: str) -> frozenset[Path]:
    """The files that run when `name` is imported.

    Most packages count as a whole, since some load their modules by name. `analyses` and
    `workflow` hold both computation and its presentation, so they count by module, each with
    the template of its name.
    """
    package, *parts = name.split(".")
    if package not in ("analyses", "workflow") and (LIBRARY / package).is_dir():
        if parts:
            return _files_of(package)
        files = (LIBRARY / package).rglob("[!.]*")
        return frozenset(path for path in files if path.suffix in _CODE)
    own = (Path(f"{LIBRARY.joinpath(package, *parts)}{end}") for end in _ENDS)
    above = _files_of(name.rpartition(".")[0]) if parts else frozenset()
    return above.union(filter(Path.is_file, own))
