"""The workflow's settings: a user's config, laid over the defaults and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import yaml

from cotaxa.analyses.registry import ANALYSES
from cotaxa.analyses.settings import BaseSettings, SettingError
from cotaxa.errors import CotaxaError
from cotaxa.workflow.layout import HOME, TABLES
from cotaxa.workflow.settings import RunKeys, StudyKeys, TableKeys, safe_name, with_analyses

FILE_KEYS = ("table", "metadata", "taxonomy")
_OF_ONE_TABLE = ("table", "sha256", "study", "study_table", "taxonomy", "taxa", "regenerate_paper")


@dataclass(frozen=True)
class Config:
    datasets: dict[str, dict[str, Any]]
    """Every dataset that can be asked for, each with all of its keys that are not null.

    Each of a dataset's several `tables` is here too, under the path of its results folder.
    """
    wanted: list[str]
    """The datasets that run when no target is named."""
    jobs: int
    memory_gb: float
    mirror: str | None
    services: dict[str, str]
    combine: dict[str, Any]


def defaults() -> dict[str, Any]:
    settings: dict[str, Any] = yaml.safe_load((HOME / "config/config.yaml").read_bytes())
    return settings


def resolve(user: Mapping[str, Any], config_files: Sequence[Path] = ()) -> Config:
    """The settings that apply when `user`, read from `config_files`, is laid over the defaults.

    A relative path is looked for in the working directory, then beside the config files, then
    among the workflow's own files.
    """
    for path in filter(Path.is_file, config_files):
        _refuse_repeated_keys(path)
    bundled, user = defaults(), _as_keys(_plain(user))
    own = user.get("datasets", {})
    merged = _overlay(bundled, user) | {"datasets": user.get("datasets", bundled["datasets"])}
    run = _checked(with_analyses(RunKeys), merged)
    shared = {key: value for key, value in run.items() if key not in RunKeys.model_fields}
    keys = with_analyses(TableKeys, StudyKeys)
    folders = [Path(), *(path.parent for path in config_files)]
    datasets = {}
    for name, entry in (bundled["datasets"] | own).items():
        places = [*folders, HOME] if name in own else [HOME]
        given = _overlay(shared, _as_keys(entry))
        dataset = datasets[name] = _dataset(keys, given, places, "datasets", name)
        for table, part in dataset.get("tables", {}).items():
            place = "datasets", name, "tables", table
            alone = _overlay(given | {"tables": None, "description": None}, _own_keys(part, place))
            alone = _dataset(keys, alone, places, *place)
            alone["stages"] = [each for each in alone["stages"] if not ANALYSES[each].joins_tables]
            datasets[f"{name}/{TABLES}/{table}"] = dataset["tables"][table] = alone
    wanted = [name for name in run["datasets"] if not datasets[name].get("on_request")]
    mirror = run.get("mirror") and _locate(run["mirror"], folders)
    return Config(
        datasets, wanted, run["jobs"], run["memory_gb"], mirror, run["services"], run["combine"]
    )


def with_parts(config: Config, name: str) -> dict[str, dict[str, Any]]:
    """Dataset `name`, and then each of its several tables, which are datasets themselves."""
    parts = (f"{name}/{TABLES}/{table}" for table in config.datasets[name].get("tables", ()))
    return {each: config.datasets[each] for each in (name, *parts)}


def whole_of(name: str) -> str:
    """The dataset that `name` is, or is a table of."""
    return name.partition("/")[0]


def own_stages(dataset: Mapping[str, Any]) -> list[str]:
    """The stages that write in the dataset's own folder, and not in those of its tables."""
    stages = dataset["stages"]
    return [name for name in stages if "tables" not in dataset or ANALYSES[name].joins_tables]


def is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def local_files(dataset: Mapping[str, Any]) -> dict[str, str]:
    """The paths of the dataset's files that are not downloaded, by role."""
    return {
        key: dataset[key] for key in FILE_KEYS if key in dataset and not is_address(dataset[key])
    }


def downloads(dataset: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """For each role whose file is downloaded: the step that does so, and the file's place."""
    of_study = {"table": "source/table.biom", "metadata": "source/metadata.tsv"}
    files = {role: ("study", file) for role, file in of_study.items() if "study" in dataset}
    for role in FILE_KEYS:
        if is_address(source := dataset.get(role, "")):
            files[role] = f"download.{role}", f"source/{role}/{safe_name(file_name(source))}"
    return {role: each for role, each in files.items() if role not in local_files(dataset)}


def file_name(source: str) -> str:
    """The last part of a path or an address, without any query.

    >>> file_name("https://example.org/gut/my%20table.biom?token=1")
    'my table.biom'
    """
    return Path(unquote(urlsplit(source).path) if is_address(source) else source).name


def _as_keys(entry: str | dict[str, Any]) -> dict[str, Any]:
    """`reference` and `load` are part of the design, and may also stand under `effects`."""
    if isinstance(entry, str):
        return {"table": entry}
    if not isinstance(effects := entry.get("effects"), dict):
        return entry
    moved = {key: effects[key] for key in ("reference", "load") if key in effects}
    return moved | entry | {"effects": {k: v for k, v in effects.items() if k not in moved}}


def _own_keys(entry: str | dict[str, Any], place: Sequence[str]) -> dict[str, Any]:
    """What one of several tables sets for itself."""
    joint = [name for name, analysis in ANALYSES.items() if analysis.joins_tables]
    for key in _as_keys(entry):
        if key in (*StudyKeys.model_fields, *joint, "seed", "stages", "report_sample_ids"):
            raise CotaxaError(
                f"In the config, under `{'.'.join(place)}`: `{key}` holds for all of a dataset's "
                "tables. Put it beside `tables`."
            )
    return _as_keys(entry)


def _dataset(
    keys: type[BaseSettings], given: dict[str, Any], folders: Sequence[Path], *place: str
) -> dict[str, Any]:
    dataset, name = _checked(keys, given, *place), ".".join(place[1:])
    if "tables" in dataset:
        for key in filter(dataset.__contains__, _OF_ONE_TABLE):
            raise CotaxaError(
                f"Dataset {name!r} has `tables`, and `{key}` is about one table. Put it under "
                "that table's name, or remove it."
            )
    elif ("table" in dataset) == ("study" in dataset):
        raise CotaxaError(f"Dataset {name!r} needs either `table` or `study`, and not both.")
    if "study_table" in dataset and "study" not in dataset:
        raise CotaxaError(f"Dataset {name!r} has `study_table`, which needs `study`.")
    for key in FILE_KEYS:
        if key in dataset and "tables" in dataset:
            del dataset[key]  # each table reads it
        elif key in dataset and not is_address(dataset[key]):
            dataset[key] = _locate(dataset[key], folders)
    return dataset | {"stages": _stages(dataset)}


def _checked(keys: type[BaseSettings], values: dict[str, Any], *place: str) -> dict[str, Any]:
    try:
        checked = keys(**values).model_dump()
    except SettingError as error:
        where = ".".join(place + error.place)
        under = f", under `{where}`" if where else ""
        raise CotaxaError(f"In the config{under}: {error.problem}") from None
    checked["filters"] = list(map(_without_nulls, checked["filters"]))
    return _without_nulls(checked)


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _stages(dataset: Mapping[str, Any]) -> list[str]:
    """The stages that apply and were chosen, with those that they build on."""
    chosen = dataset.get("stages")
    stages = [
        name
        for name, analysis in ANALYSES.items()
        if analysis.applies(dataset)
        and (chosen is None or name in chosen or not analysis.selectable)
    ]
    for stage in stages:  # the list grows, so that requirements bring their own
        stages += [name for name in ANALYSES[stage].requires if name not in stages]
    return [name for name in ANALYSES if name in stages]


def _locate(source: str, folders: Sequence[Path]) -> str:
    path = Path(source).expanduser()
    return str(next((folder / path for folder in folders if (folder / path).exists()), path))


def _plain(value: Any) -> Any:
    """`value` in plain dicts with text keys: YAML reads a dataset named 2021 as a number."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list) else value


def _overlay(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    """Sections merge key by key. Any other value, a list too, replaces the one below it."""
    for key in top:
        section, dot, name = key.partition(".")
        if dot and (section in base or section in ANALYSES):
            raise CotaxaError(f"{key!r} is not a setting. Write `{section}: {{{name}: ...}}`.")
    sections = {
        key: base[key] | value
        for key, value in top.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | top | sections


def _refuse_repeated_keys(path: Path) -> None:
    """YAML parsers keep the last of two equal keys, and say nothing."""
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.YAMLError:  # Snakemake has read it, so it is JSON that is not YAML
        return
    nodes, seen = [root], set()
    if isinstance(root, yaml.MappingNode):  # in another workflow's config, only our part is ours
        nodes = [value for key, value in root.value if key.value == "cotaxa"] or nodes
    while nodes:
        if (node := nodes.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            lines: dict[str, int] = {}
            for key, value in node.value:
                name, line = str(key.value), key.start_mark.line + 1
                if name in lines and name != "<<":
                    raise CotaxaError(
                        f"{path} has the key {name!r} twice, on lines {lines[name]} and {line}, "
                        "and the first would be ignored. Merge them, or rename one."
                    )
                lines[name] = line
                nodes.append(value)
