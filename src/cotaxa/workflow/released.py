"""What earlier releases left in users' folders. 0.1.0 kept no record of which files it made."""

import re
from contextlib import suppress
from pathlib import Path

from cotaxa.files import write_text
from cotaxa.workflow.digests import file_digest

_NO_LOCK = re.compile(r"^nolock: true +# the workflow takes a lock of its own.*\n?", re.MULTILINE)
_PROFILE_SHA256 = "6fd67103fc679b159fa2a1ce4ae51fdb383747a34a6253d129d4861f4c16185d"
_FAMILY = (
    "(dirichlet|dirichlet_multinomial|fgm_copula|gaussian_copula|latent_copula|logistic_normal"
    "|msig|zero_inflated_msig)"
)
_FILES = {
    "table": r"(table|taxa|filters)\.tsv",
    "report": r"report\.html",
    "study": r"source/(table\.biom|metadata\.tsv|sources\.tsv|notes\.txt)",
    "margins": r"margins\.tsv|figures/margin_(densities|fit)\.(png|pdf)",
    "models": rf"models/({_FAMILY}\.[^/]+\.json|FAILED\.txt)"
    r"|figures/model_(contours|margins|taus)(_\d+)?\.(png|pdf)",
    "tests": r"comparison\.tsv|tests/((misfit|parameters|taus)\.tsv|FAILED\.txt)"
    r"|figures/(family_ranking|best_model_misfit|quantiles_[^/]+)\.(png|pdf)",
    "network": r"network/((edges|set_aside|groups|differences|group-\d+)\.tsv"
    r"|(network|group-\d+)\.graphml|FAILED\.txt)"
    r"|figures/network(_heat_map|_differences)?\.(png|pdf)",
    "mixtures": r"mixtures/((selection|assignments|clusters|drivers|equalities|groups)\.tsv"
    r"|(constrained_)?model\.json|FAILED\.txt)"
    r"|figures/mixture_(selection|heat_map|groups|blocks|fitness)\.(png|pdf)",
    "paper": r"numbers\.tsv|(figures/)?figure[1-4]\.(png|pdf)",
}
_STEPS = "table|filters|figures|summary|data|subject|prepared|margins|models|tests|network|mixtures"
_WORK = re.compile(
    rf"[^/]+/\.snakemake_timestamp|work/(checked|failures\.txt|({_STEPS}|effects|paper)\.(pickle|json|names)"
    r"|\w+\.\d+-of-\d+\.pickle)"
)


def made_it(folder: Path) -> bool:
    """Whether `folder` is a results folder of 0.1.0, finished or not, tidied up or not."""
    signs = ("work/table.pickle", "logs/filter_table.log", "logs/fetch_study.log")
    if any((folder / sign).is_file() for sign in signs) or any(folder.glob("logs/download.*.log")):
        return True
    report = folder / "report.html"
    return report.is_file() and b'<p class="kicker">cotaxa report</p>' in report.read_bytes()


def files_by_step(folder: Path) -> dict[str, list[str]]:
    """The files in `folder` that have the names that it gave, by the step that made them."""
    names = _names(folder)
    found = {
        step: [name for name in names if re.fullmatch(pattern, name)]
        for step, pattern in _FILES.items()
    }
    for record in folder.glob("source/*/*.source"):
        name = record.relative_to(folder).as_posix()
        step = f"download.{record.parent.name}"
        found[step] = [*found.get(step, ()), name, name.removesuffix(".source")]
    return {step: files for step, files in found.items() if files}


def work_files(folder: Path) -> list[Path]:
    """The private files of either release. Those of 0.1.0 hold every metadata column."""
    return [folder / name for name in _names(folder) if _WORK.fullmatch(name)]


def remove_profile(path: Path) -> bool:
    """Remove its default profile, if that is at `path` unedited: it turns off Snakemake's lock."""
    if not path.is_file() or file_digest(path) != _PROFILE_SHA256:
        return False
    path.unlink()
    with suppress(OSError):
        path.parent.rmdir()
    return True


def restore_lock(profile: Path) -> bool:
    """Take out of a profile the line with which either release turned Snakemake's lock off."""
    if not profile.is_file() or not _NO_LOCK.search(text := profile.read_text("utf-8")):
        return False
    write_text(_NO_LOCK.sub("", text), profile)
    return True


def _names(folder: Path) -> list[str]:
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    plain = (path for path in paths if path.is_file() and not path.is_symlink())
    return sorted(path.relative_to(folder).as_posix() for path in plain)
