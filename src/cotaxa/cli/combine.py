"""Find what holds across the finished runs of several studies."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from cotaxa.cli.output import add_force, check_output
from cotaxa.errors import CotaxaError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "a study's results folder, such as results/gut or paris=results/gut"
    parser.add_argument("results", metavar="RESULTS", nargs="+", help=about)
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="where to write")
    about = "the false discovery rate (default: 0.05)"
    parser.add_argument("--fdr", metavar="X", type=float, default=0.05, help=about)
    add_force(parser)


def run(args: argparse.Namespace) -> None:
    from cotaxa.analyses.combine.stage import combine, write
    from cotaxa.files import replacing, write_text
    from cotaxa.report.combined import combined_report
    from cotaxa.report.page import render_report

    folders = _named(args.results)
    if (args.out / ".cotaxa").exists() or args.out.resolve() in map(Path.resolve, folders.values()):
        raise CotaxaError(f"--out is {args.out}, the results of a study. Name a new folder.")
    result = combine(folders, args.fdr)
    with TemporaryDirectory(prefix="cotaxa-") as name:
        write(result, scratch := Path(name))
        report = combined_report(result, scratch / "figures")
        write_text(render_report(report), scratch / "report.html")
        files = {path: args.out / path.relative_to(scratch) for path in scratch.rglob("*.*")}
        for target in files.values():
            check_output(str(target), force=args.force)
        for path, target in files.items():
            with replacing(target) as copy:
                copy.write_bytes(path.read_bytes())
    print(f"{report.summary().as_text()}\n\nThe report is {args.out / 'report.html'}")


def _named(words: list[str]) -> dict[str, Path]:
    """By the name given, else the folder's, else that of the folder in which it was run.

    The folder of a run, or its `results`, stands for all of its datasets.
    """
    given = []
    for word in words:
        name, mark, rest = word.partition("=")
        name, folder = (name, Path(rest)) if mark and not Path(word).exists() else ("", Path(word))
        inner = sorted([*folder.glob("*/taxa.tsv"), *folder.glob("results/*/taxa.tsv")])
        is_study = (folder / "taxa.tsv").exists() or not inner
        given += [(name, each) for each in ([folder] if is_study else [p.parent for p in inner])]
    for depth in (1, 3, 2, 4):
        names = [name or "".join(path.resolve().parts[-depth:][:1]) for name, path in given]
        if len(set(names)) == len(names):
            return {name: path for name, (_, path) in zip(names, given, strict=True)}
    raise CotaxaError("Two studies have one name. Name each, as in paris=results/gut.")
