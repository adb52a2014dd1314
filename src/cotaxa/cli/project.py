"""A folder of the user's in which the installed workflow runs."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from cotaxa.errors import CotaxaError
from cotaxa.files import write_text
from cotaxa.workflow import released
from cotaxa.workflow.config import is_address
from cotaxa.workflow.digests import joint_digests, source_digests, text_digest
from cotaxa.workflow.layout import HOME
from cotaxa.workflow.records import read_records

WRITTEN_BY = "# Written by `cotaxa run`."
SNAKEFILE_NAMES = ("Snakefile", "snakefile", "workflow/Snakefile", "workflow/snakefile")
SNAKEFILE = f"""\
{WRITTEN_BY} Lets plain `snakemake` work here, with the settings in config.yaml.
from cotaxa.workflow.layout import HOME


configfile: "config.yaml"


include: HOME / "Snakefile"


rule reports:
    input:
        rules.all.input,
"""


def check_folder(folder: Path) -> None:
    """Refuse a folder whose `config.yaml` is for something else."""
    path = folder / "config.yaml"
    if os.path.lexists(path) and not _is_ours(path) and not _is_ours(folder / "Snakefile"):
        raise CotaxaError(
            f"{path} exists, and `cotaxa run` did not write it. Choose a new folder with --out."
        )


def check_same_table(folder: Path, name: str, *tables: str) -> None:
    """Refuse to replace the results of another table that only has the same file name."""
    records = read_records(folder / "results" / name)
    if "table" not in records:
        return
    before = [*records["table"].source.items(), *_configured(folder, name).items()]
    each = [{"place": text_digest(t)} if is_address(t) else source_digests(t, t) for t in tables]
    if before and joint_digests(each).items().isdisjoint(before):
        raise CotaxaError(
            f"{folder / 'results' / name} holds the results of another table. Give this one a new "
            f"name with --name, or replace those results with --name {shlex.quote(name)}."
        )


def config_text(folder: Path, config: Mapping[str, Any]) -> str:
    own = ["--configfile", "config.yaml", *workflow_options(folder)]
    again = shlex.join(["snakemake", *own * _has_other_workflow(folder)])
    header = f"{WRITTEN_BY} After an edit, run `{again}` in this folder.\n"
    return header + yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True, width=1000)


def has_config(folder: Path, text: str) -> bool:
    path = folder / "config.yaml"
    return path.is_file() and path.read_bytes() == text.encode()


def save_config(folder: Path, text: str) -> None:
    """Write `config.yaml`. A different earlier one gets a numbered name."""
    if has_config(folder, text):
        return
    if os.path.lexists(path := folder / "config.yaml"):
        names = (folder / f"config.{number}.yaml" for number in count(1))
        kept = path.rename(next(name for name in names if not os.path.lexists(name)))
        print(f"The earlier {path} is now {kept}.", flush=True)
    write_text(text, path)


def set_up(folder: Path) -> None:
    """Write what plain Snakemake needs, but nothing that a workflow of the user's would read."""
    is_shared = _has_other_workflow(folder)
    if not is_shared and not os.path.lexists(folder / "Snakefile"):
        write_text(SNAKEFILE, folder / "Snakefile")
    for profile in HOME.glob("profiles/*/config.yaml"):
        copy = folder / profile.relative_to(HOME)
        if is_shared and copy.parent.name == "default":
            if released.remove_profile(copy):
                print(f"Removed {copy}, which an earlier cotaxa put beside your Snakefile.")
        elif not os.path.lexists(copy.parent):
            write_text(profile.read_text(encoding="utf-8"), copy)
        released.restore_lock(copy)


def workflow_options(folder: Path) -> list[str]:
    """What tells Snakemake, in `folder`, to run this workflow."""
    profile = ["--workflow-profile", str(HOME / "profiles/default")]
    return ["--snakefile", str(HOME / "Snakefile"), *profile * _has_other_workflow(folder)]


def _configured(folder: Path, name: str) -> dict[str, str]:
    """The digests of the table that the folder's config gives for dataset `name`, if any."""
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError):
        table = yaml.safe_load((folder / "config.yaml").read_bytes())["datasets"][name]["table"]
        return source_digests(table, table)
    return {}


def _has_other_workflow(folder: Path) -> bool:
    paths = map(folder.joinpath, SNAKEFILE_NAMES)
    return any(os.path.lexists(path) and not _is_ours(path) for path in paths)


def _is_ours(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(WRITTEN_BY.encode())
