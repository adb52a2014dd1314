"""Lineages as classifiers write them: their ranks, and names that name nothing."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species", "strain")
LETTERS = "kpcofgst"
UNRANKED = -1
LEVELS = {"r": UNRANKED, "sk": 0, "d": 0} | {letter: at for at, letter in enumerate(LETTERS)}
GENUS, SPECIES = RANKS.index("genus"), RANKS.index("species")

_PREFIX = re.compile(r"(sk|[rdkpcofgst])(?:__|:)|D_(\d+)__")
# R turns ';' into '.' in column names, and SINTAX puts commas between ranks.
_BETWEEN_RANKS = re.compile(r"[;|]|[.,] ?(?=(?:[kpcofgst]|D_\d+)?__)|,(?=[kpcofgs]:)")
_CONFIDENCE = re.compile(r"\(\d+(?:\.\d+)?\)$")
_ABOVE_KINGDOMS = re.compile(r"root|cellular[ _.]organisms|biota", re.I)
_BETWEEN_NCBI_RANKS = re.compile(r".*[ _](group|subdivisions|cluster|clade|complex)|[A-Z][a-z]+ati")
_ENDINGS = re.compile(r"[A-Z][a-z]+?(?:(mycota)|(mycetes)|(ales)|(aceae))")
_NO_NAME = {"", "na", "n/a", "<na>", "nan", "none", "null", "-", "?", "other", "others", "rest"}
_NO_NAME |= {"remainder", "ambiguous_taxa", "sp", "sp.", "incertae sedis", "incertae_sedis"}
_NO_NAME |= {"-1", "unintegrated", "ungrouped"}  # of mOTUs and HUMAnN
_NO_NAME_PHRASE = re.compile(
    r"no[t ._-]*(?:blast.)?(?:hit|match|rank|assigned|classified)s?$|others?[ _]|.*metagenome$"
    r"|cannot.be.assigned|belong.to.a..?non.viral"  # of Kaiju
)
_NO_NAME_WORDS = (
    "unknown",
    "unclassified",
    "unassigned",
    "unidentified",
    "uncultured",
    "undetermined",
    "unresolved",
    "unannotated",
    "unmapped",
    "unnamed",
)


class Clade(NamedTuple):
    """One step of a lineage: its place in RANKS, its bare name, and the step as written."""

    level: int
    name: str
    text: str

    @property
    def has_rank(self) -> bool:
        return _PREFIX.match(self.text) is not None


@lru_cache(maxsize=2**14)
def clades(lineage: str) -> tuple[Clade, ...]:
    """The steps of `lineage`. A step without a rank prefix is one rank below the last.

    NCBI's clades between the ranks, and all above the kingdoms, are UNRANKED.

    >>> [(clade.level, clade.name) for clade in clades("d__Bacteria|g__Dorea")]
    [(0, 'Bacteria'), (5, 'Dorea')]
    >>> [(clade.level, clade.name) for clade in clades("Bacteria(100);Firmicutes(97);")]
    [(0, 'Bacteria'), (1, 'Firmicutes')]
    >>> [clade.level for clade in clades("cellular organisms;Bacteria;PVC group;Chlamydiota")]
    [-1, 0, -1, 1]
    """
    steps = [
        _CONFIDENCE.sub("", step.strip()).strip('" ') for step in _BETWEEN_RANKS.split(lineage)
    ]
    while steps and not steps[-1]:
        steps.pop()
    found: list[Clade] = []
    level, by_ending = UNRANKED, UNRANKED
    is_ncbi = any(step.casefold().startswith("cellular") for step in steps[:2])
    for step in steps:
        prefix = _PREFIX.match(step)
        name = step[prefix.end() if prefix else 0 :].strip('_" ')
        if (level == UNRANKED and _ABOVE_KINGDOMS.fullmatch(name)) or (
            not prefix and (is_ncbi or level == 0) and _is_between_ranks(name, is_ncbi)
        ):
            found.append(Clade(UNRANKED, name, step))
            continue
        if prefix:
            level = LEVELS[prefix[1]] if prefix[1] else int(prefix[2])
        else:
            level += 1
            # The codes of nomenclature fix some ranks' endings, which corrects the count.
            ending = _ENDINGS.fullmatch(name) if is_ncbi or len(steps) > len(RANKS) - 1 else None
            fixed = (ending and ending.lastindex) or UNRANKED
            if fixed > by_ending and (fixed <= level or fixed >= RANKS.index("order")):
                level = by_ending = fixed
                found = [
                    each._replace(level=UNRANKED) if each.level >= level else each for each in found
                ]
        found.append(Clade(level, name, step))
    if is_ncbi and not any(each.has_rank for each in found):
        # Animals and plants have so many clades that the count runs past their genus.
        sure = [RANKS.index(rank) if rank else UNRANKED for rank in sure_ranks(found)]
        if found[sure.index(SPECIES)].level != SPECIES if SPECIES in sure else level >= len(RANKS):
            found = [each._replace(level=at) for each, at in zip(found, sure, strict=True)]
    return tuple(found)


def sure_ranks(steps: Sequence[Clade]) -> list[str]:
    """The ranks that hold however many clades lie between them. The others are empty.

    >>> sure_ranks(clades("Eukaryota;Opisthokonta;Metazoa;Homo;Homo sapiens"))
    ['kingdom', '', '', 'genus', 'species']
    """
    names = [step.name for step in steps]
    ranks = ["kingdom" if step.level == 0 else "" for step in steps]
    for at, step in enumerate(steps):
        if ending := _ENDINGS.fullmatch(step.name):
            ranks[at] = RANKS[ending.lastindex or 0]
        elif step.level == 1 and {"Bacteria", "Archaea"} & {*names}:
            ranks[at] = "phylum"
        elif (genus := step.name.rpartition(" ")[0]) in names[:at] and " " not in genus:
            ranks[names.index(genus)], ranks[at] = "genus", "species"
    return ranks


def _is_between_ranks(name: str, is_ncbi: bool) -> bool:
    """SILVA gives ranks to clades and groups, but has no group right below a kingdom."""
    is_informal = _BETWEEN_NCBI_RANKS.fullmatch(name) is not None
    return is_informal and (is_ncbi or name.endswith(("group", "ati")))


def is_lineage(text: str) -> bool:
    """Whether `text` has several ranks, or one with its prefix.

    >>> is_lineage("Bacteria;Firmicutes"), is_lineage("k__Bacteria"), is_lineage("OTU_1;size=8")
    (True, True, False)
    """
    if not any(mark in text for mark in (";", "|", "__", ":")) or "=" in text:
        return False
    steps = clades(text)
    if len(steps) == 1:
        return steps[0].has_rank or text.endswith(";")
    return bool(steps) and not any(step.text.isdigit() for step in steps[:2])


@lru_cache(maxsize=2**14)
def names_nothing(name: str) -> bool:
    """Whether `name` stands in for a missing name, however it is spelt.

    >>> [names_nothing(name) for name in ("Uknown", "Clostridia_unclassifed", "NA", "Ureaplasma")]
    [True, True, True, False]
    """
    folded = name.casefold().strip()
    if folded in _NO_NAME or _NO_NAME_PHRASE.match(folded):
        return True
    return any(
        word == "uncl" or get_close_matches(word, _NO_NAME_WORDS, n=1, cutoff=0.82)
        for word in re.findall(r"(?<![a-z])u[a-z]{3,}", folded)
    )


def has_ranks(text: str) -> bool:
    """Whether `text` is a lineage beyond doubt: it has a rank prefix, or three ranks."""
    return is_lineage(text) and (
        len(clades(text)) > 2 or any(s.has_rank or s.text == "__" for s in clades(text))
    )
