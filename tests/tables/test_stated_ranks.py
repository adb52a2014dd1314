"""Tables that state the ranks of their names: taxpasta's and CAMI's."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from cotaxa import CotaxaError, read_table

BACTERIA = "cellular organisms:no rank;Bacteria:superkingdom;Bacteroidota:phylum;Bacteroidia:class"
GUT = f"{BACTERIA};Bacteroidales:order;Bacteroidaceae:family;Bacteroides:genus"
MAMMAL = (
    "cellular organisms:no rank;Eukaryota:superkingdom;Opisthokonta:clade;Metazoa:kingdom;"
    "Eumetazoa:clade;Bilateria:clade;Deuterostomia:clade;Chordata:phylum;Mammalia:class"
)
PATHS = [
    [step.split(":") for step in path.split(";")]
    for path in (
        f"{GUT};Bacteroides ovatus:species",
        f"{GUT};Bacteroides caccae:species",
        f"{BACTERIA};Bacteroidales:order;Rikenellaceae:family;Alistipes:genus;"
        "Alistipes shahii:species",
        f"{MAMMAL};Primates:order;Hominidae:family;Homo:genus;Homo sapiens:species",
        f"{MAMMAL};Rodentia:order;Muridae:family;Mus:genus;Mus:subgenus;Mus musculus:species",
    )
]
COUNTS = np.random.default_rng(0).integers(1, 900, (5, 6))
SAMPLES = [f"gut{at}" for at in range(6)]
OPTIONAL = ["name", "rank", "lineage", "id_lineage", "rank_lineage"]
STEPS = sorted({tuple(step) for path in PATHS for step in path})


def taxid(step):
    return str(100 + 7 * STEPS.index(tuple(step)))


def sums(rank):
    names = [next(name for name, own in path if own == rank) for path in PATHS]
    return sorted(pd.DataFrame(COUNTS).groupby(names).sum().to_numpy().tolist())


def found(table):
    return sorted(table.data.loc[SAMPLES].T.to_numpy().tolist())


def taxpasta(columns, is_long):
    about = pd.DataFrame(
        {
            "taxonomy_id": taxid(path[-1]),
            "name": path[-1][0],
            "rank": path[-1][1],
            "lineage": ";".join(name for name, _ in path),
            "id_lineage": ";".join(map(taxid, path)),
            "rank_lineage": ";".join(rank for _, rank in path),
        }
        for path in PATHS
    )[["taxonomy_id", *columns]]
    frame = about.join(pd.DataFrame(COUNTS, columns=SAMPLES))
    if is_long:
        frame = frame.melt(list(about), var_name="sample", value_name="count")
    return frame.to_csv(sep="\t", index=False)


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize(
    "columns", [c for n in range(6) for c in combinations(OPTIONAL, n)], ids=str
)
def test_taxpasta_with_any_of_its_columns(save, columns, is_long):
    path = save(taxpasta(columns, is_long))
    assert found(read_table(path)) == sums("species")
    if "rank_lineage" in columns and {"lineage", "id_lineage"} & {*columns}:
        for rank in ("phylum", "order", "genus"):
            assert found(read_table(path, rank=rank)) == sums(rank)
    elif "lineage" in columns:
        assert found(read_table(path, rank="genus")) == sums("genus")
    else:
        with pytest.raises(CotaxaError, match="lineage"):
            read_table(path, rank="genus")


def cami(ranks, stacked=True):
    lines = []
    for sample, counts in zip(SAMPLES, COUNTS.T, strict=True):
        lines += ["# A profile", f"@SampleID: {sample}", f"@Ranks:{'|'.join(ranks)}", ""]
        lines += ["@@TAXID\tRANK\tTAXPATH\tTAXPATHSN\tPERCENTAGE"]
        rows = {}
        for path, count in zip(PATHS, counts, strict=True):
            steps = [step for step in path if step[1] in ranks]
            for end in range(1 if stacked else len(steps), len(steps) + 1):
                ids, names = "|".join(map(taxid, steps[:end])), "|".join(n for n, _ in steps[:end])
                row = f"{taxid(steps[end - 1])}\t{steps[end - 1][1]}\t{ids}\t{names}"
                rows[row] = rows.get(row, 0) + count
        lines += [f"{row}\t{count / 64}" for row, count in rows.items()]
    return "\n".join(lines)


@pytest.mark.parametrize("stacked", [True, False])
@pytest.mark.parametrize("rank", [None, "order", "genus"])
def test_cami_profiles_are_samples_under_their_own_ranks(save, rank, stacked):
    table = read_table(save(cami(["phylum", "order", "genus", "species"], stacked)), rank=rank)
    assert table.kind == "proportions"
    assert np.array_equal(np.array(found(table)) * 64, sums(rank or "species"))


def test_faults_in_cami_profiles_are_named(save):
    text = cami(["genus", "species"])
    with pytest.raises(CotaxaError, match="Duplicate sample id 'gut0'"):
        read_table(save(text.replace("gut1", "gut0")))
    with pytest.raises(CotaxaError, match=r"'n/a' .*'gut5'"):
        read_table(save(text.rpartition("\t")[0] + "\tn/a"))
