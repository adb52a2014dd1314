"""What the names of columns mean, whatever their case, spacing and punctuation."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import pandas as pd

from cotaxa.tables.lineages import LETTERS, LEVELS, RANKS, UNRANKED, clades, sure_ranks

SAMPLE = re.compile(
    r"(bio)?samples?(ids?|names?|accession|code|no|number|identifier)?"
    r"|(run|library|specimen)s?(ids?|name|accession)?"
)
SUBJECT = re.compile(r"(subject|patient|participant|host|mouse|animal|individual)s?(id)?")
FEATURE = re.compile(
    r"(z?otu|asv|esv|feature|observation|sequence|seq|sgb)s?(ids?|names?|number|no)?"
    r"|tax(on|a)(ids?|names?)|representativesequence"
)
LINEAGE = re.compile(
    r"(consensus|full|ncbi|gtdb|silva)?(taxonomy|lineage|classification)|taxon|taxa|clade(name)?"
)
ID = re.compile(rf"{SAMPLE.pattern}|{FEATURE.pattern}|ids?|names?|index|rownames?")
TOTAL = re.compile(
    r"(grand|row|col|column|sample|read)?(totals?|sums?|tot)(of)?(reads|counts?|abundance)?"
)
STATISTIC = re.compile(r"mean|average|median|stdev|prevalence")
ANNOTATION = re.compile(
    r"(ncbi|clade)?tax(on|onomy)?(id|lvl|level|rank)|rank|additionalspecies|confidence|consensus"
    r"|size|bootstrap|gc(content|percent)?|bitscore|completeness|contamination|parent(tax)?(id)?"
    r"|(percent)?identity|evalue|(seq|sequence|read)?length|notes?|comments?|remarks?|description"
)
"""Columns that describe the rows even if they hold numbers, or nothing."""
SAMPLE_VARIABLE = re.compile(
    r"age(years|months|days)?|bmi|sex|gender|ph|days?|weeks?|year|time(point)?|visit|weight|height|temperature"
    rf"|{SUBJECT.pattern}|batch|group|treatment|replicate|depth|librarysize"
    r"|latitude|longitude|(sub)?class"
)
"""Facts about samples that people keep beside their taxa."""

RANK = re.compile(r"(tax(on|onomy|onomic)?)?(rank|level|lvl)(code|name|type)?")
RANK_PATH = re.compile(r"ranks?(lineage|path)|lineageranks?")
ID_PATH = re.compile(r"(tax)?id(lineage|path)|lineage(tax)?ids?")
PATH = re.compile(f"{RANK_PATH.pattern}|{ID_PATH.pattern}")
STATED_RANKS = re.compile(f"{RANK.pattern}|{PATH.pattern}")
TAXID = re.compile(r"(ncbi|clade)?tax(on|onomy)?id")
PARENT = re.compile(r"parent(tax(on|onomy)?)?(id|name)?")
NAME = re.compile(r"(scientific|taxon|tax)?name|taxon|organism")
MEASURES = tuple(
    re.compile(pattern.replace(" ", "[ _.-]?"), re.I)
    for pattern in (
        "new est reads|estimated counts?|est (?:counts?|reads)",
        "(?:raw |mapped |read |n |num |number of )?(?:reads|counts?)"
        "|num|hits|sequences|abs(?:olute)?",
        r"(?:rel(?:ative)? )?abund(?:ance)?(?: \(%\)|\.+)?|rel(?:ative| ab)?|ra",
        "frac(?:tion)?|percent(?:age)?|pct|perc|%|prop(?:ortion)?|freq(?:uency)?",
        "tpm|cpm|rpm|[rf]pkm|rpk",
        "trimmed mean|mean|coverage",
        "var(?:iance)?",
    )
)
"""What is measured of a taxon in a sample, best first: counts, shares, then stand-ins for them."""

_PREFIXES = {"domain": "d", "superkingdom": "d", "acellularroot": "d"}
_PREFIXES |= dict(zip(RANKS, LETTERS, strict=True))
_PUNCTUATION = re.compile(r"^x\.(?=[a-z])|[\W_]")
_NUMBERED_RANK = re.compile(r"(?:rank|taxonomy|level)([1-7])")


@lru_cache(maxsize=2**10)
def key(heading: str) -> str:
    """`heading` as bare lower-case letters and digits.

    >>> key("#Sample ID"), key("X.OTU.ID")
    ('sampleid', 'otuid')
    """
    return _PUNCTUATION.sub("", heading.casefold())


def is_a(meaning: re.Pattern[str], heading: str) -> bool:
    return meaning.fullmatch(key(heading)) is not None


def measure_rank(heading: str) -> int:
    """The place of `heading` in MEASURES, or the place after the last."""
    return next((at for at, each in enumerate(MEASURES) if each.fullmatch(heading)), len(MEASURES))


def rank_prefix(heading: str) -> str:
    """The letter of the rank that a column holds, or nothing."""
    numbered = _NUMBERED_RANK.fullmatch(key(heading))
    return _PREFIXES.get(RANKS[int(numbered[1]) - 1] if numbered else key(heading), "")


def names_rows(heading: str) -> bool:
    """Whether `heading` is one that people put above a column of ids."""
    return is_a(ID, heading) or is_a(LINEAGE, heading) or key(heading) in _PREFIXES


def describes_rows(heading: str) -> bool:
    """Whether a column under `heading` is about its rows, whatever it holds."""
    meanings = (ANNOTATION, STATISTIC, LINEAGE, FEATURE, STATED_RANKS)
    return bool(rank_prefix(heading)) or any(is_a(meaning, heading) for meaning in meanings)


def holds_facts(heading: str) -> bool:
    """Whether a column under `heading` describes taxa or samples."""
    return describes_rows(heading) or is_a(SAMPLE_VARIABLE, heading)


def lineage_of(ranks: Mapping[str, str]) -> str:
    """One lineage from the names at several ranks, each under its letter.

    >>> lineage_of({"g": "NA", "k": "k__Fungi", "f": "Pichiaceae"})
    'k__Fungi;f__Pichiaceae;g__'
    """
    steps = []
    for prefix, cell in sorted(ranks.items(), key=lambda rank: f"d{LETTERS}".index(rank[0])):
        found = clades(cell)
        name = found[0].name if len(found) == 1 else cell
        steps.append(f"{prefix}__{'' if name.casefold() in ('na', 'nan', '<na>') else name}")
    return ";".join(steps)


def with_ranks(names: Sequence[str], ranks: Sequence[str]) -> str:
    """A lineage with each name under its stated rank. Clades between the ranks get `r__`.

    >>> with_ranks(["Eukaryota", "Opisthokonta", "Homo"], ["superkingdom", "clade", "genus"])
    'd__Eukaryota;r__Opisthokonta;g__Homo'
    """
    return ";".join(
        name if name[1:3] == "__" else f"{rank_prefix(rank) or 'r'}__{name}"
        for name, rank in zip(map(str.strip, names), ranks, strict=True)
    )


def lineages_in(columns: pd.DataFrame) -> list[str] | None:
    """A lineage for each row, under whatever ranks the columns state."""
    names, ranks, rank_paths, id_paths = (
        next((columns[each].tolist() for each in columns if is_a(meaning, each)), None)
        or [""] * len(columns)
        for meaning in (NAME, RANK, RANK_PATH, ID_PATH)
    )
    paths = [each for each in columns if is_a(PATH, each)]
    written = _written_lineages(columns.drop(columns=paths))
    if any(id_paths) and written in (None, names):  # Only the taxon itself has a name.
        written = [
            ";".join([*path.split(";")[:-1], name]) if name else path
            for path, name in zip(id_paths, names, strict=True)
        ]
    if written is None or (not any(map(rank_prefix, {*ranks})) and not any(rank_paths)):
        return written
    stated = dict(zip(names, ranks, strict=True))
    rows = zip(written, names, ranks, rank_paths, strict=True)
    return [_as_stated(own or name, name, rank, path, stated) for own, name, rank, path in rows]


def _as_stated(lineage: str, name: str, rank: str, path: str, stated: Mapping[str, str]) -> str:
    """`lineage` under its `path` of ranks, or else so that it ends at its taxon's `rank`."""
    names, ranks = (re.split("[;|]", each) for each in (lineage, path))
    if path and len(names) == len(ranks):
        return with_ranks(names, ranks)
    steps, prefix = clades(lineage), rank_prefix(rank)
    level = LEVELS.get(prefix, UNRANKED)
    if not steps or steps[-1].level == level or any(step.has_rank for step in steps):
        return lineage
    if steps[-1].name != name and (name or steps[-1].level < level or not prefix):
        return lineage  # It may stop above the taxon.
    names = [step.name for step in steps]
    ranks = [
        sure or stated.get(each, "") for each, sure in zip(names, sure_ranks(steps), strict=True)
    ]
    return with_ranks(names, [*ranks[:-1], rank or ranks[-1]])


def _written_lineages(columns: pd.DataFrame) -> list[str] | None:
    """From a column of lineages, columns of ranks or a column of names."""
    ranks = {rank_prefix(name): name for name in columns if rank_prefix(name)}
    whole = [name for name in columns if is_a(LINEAGE, name) and any(columns[name])]
    deep = [name for name in whole if any(len(clades(cell)) > 1 for cell in columns[name][:100])]
    if ranks and not deep:
        rows = columns[list(ranks.values())].to_numpy()
        return [lineage_of(dict(zip(ranks, row, strict=True))) for row in rows]
    found = deep or [name for name in columns if _holds_lineages(columns[name])] or whole
    found = found or [name for name in columns if is_a(NAME, name)]
    return columns[found[0]].tolist() if found else None


def _holds_lineages(cells: pd.Series) -> bool:
    return 2 * sum(len(clades(cell)) > 2 for cell in cells[:100]) > len(cells[:100])
