"""One community, laid out as tools and people lay it out: only its counts may be read as data."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from cotaxa import CotaxaError, read_table

RANKS = ["kingdom", "phylum", "class", "order", "family", "genus", "species"]
CLADES = {
    "Firmicutes Clostridia Lachnospirales Lachnospiraceae": {
        "Blautia": ["obeum", "wexlerae"],
        "Dorea": ["longicatena"],
        "Roseburia": ["hominis", "faecis"],
    },
    "Firmicutes Clostridia Oscillospirales Ruminococcaceae": {"Gemmiger": ["formicilis"]},
    "Firmicutes Bacilli Lactobacillales Streptococcaceae": {"Streptococcus": ["mitis", "oralis"]},
    "Bacteroidota Bacteroidia Bacteroidales Bacteroidaceae": {"Bacteroides": ["ovatus", "caccae"]},
    "Bacteroidota Bacteroidia Bacteroidales Rikenellaceae": {"Alistipes": ["shahii"]},
    "Actinobacteria Actinobacteria Micrococcales Micrococcaceae": {"Rothia": ["aeria"]},
}
PATHS = [
    ("Bacteria", *above.split(), genus, f"{genus} {epithet}")
    for above, genera in CLADES.items()
    for genus, epithets in genera.items()
    for epithet in epithets
]
SAMPLES = [f"S{at:02}" for at in range(1, 17)]
PEOPLE = "Ann Bob Cid Dee Eve Flo Gus Hal Ivy Jon Kim Lou Meg Ned Oli Pam".split()  # noqa: SIM905
GENERA = "Blautia Dorea Roseburia Gemmiger Streptococcus Bacteroides Alistipes Rothia Prevotella"
NAMES = {
    "species": [path[-1] for path in PATHS],
    "genera": [*GENERA.split(), "Veillonella", "UCG-005", "Akkermansia"],
    "numbered": [f"ASV{at}" for at in range(1, 13)],
    "lineages": [";".join(path) for path in PATHS],
}
rng = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    np.rint(rng.lognormal(5, 1.2, (12, 16)) * (rng.random((12, 16)) < 0.75)).astype(int),
    NAMES["species"],
    SAMPLES,
)
SHARES = (COUNTS / COUNTS.sum()).round(6)


@pytest.fixture
def read(save):
    def write_and_read(frame, corner="id", **options):
        text = frame if isinstance(frame, str) else frame.to_csv(sep="\t", index_label=corner)
        return read_table(save(text), **options)

    return write_and_read


def holds(table, expected=COUNTS):
    np.testing.assert_allclose(table.data.T.to_numpy(), expected.to_numpy(), rtol=1e-9)
    return True


ABOUT_SAMPLES = {
    "crp": rng.lognormal(1, 1, 16).round(1),
    "days_in_hospital": rng.integers(0, 30, 16),
    "lactoferrin": rng.lognormal(4, 1, 16).astype(int),
    "Parity": rng.integers(0, 3, 16),
    "Elevation": rng.integers(200, 900, 16),
    "PC1": rng.normal(size=16).round(2),
    "IL6": rng.integers(1, 90, 16),
    "albumin": ["NA", "", *rng.integers(30, 50, 14)],
    "#CLASS": rng.integers(1, 3, 16),
    "Body site": rng.choice(["gut", "skin"], 16),
}


@pytest.mark.parametrize("fact", ABOUT_SAMPLES)
@pytest.mark.parametrize("names", NAMES)
def test_facts_about_samples_become_metadata(read, fact, names):
    for values in (COUNTS, SHARES):
        for place, is_turned in ((0, False), (0, True), (12, False)):
            frame = values.set_axis(NAMES[names]).T.astype(object)
            frame.insert(place, fact, ABOUT_SAMPLES[fact])
            table = read(frame.T if is_turned else frame)
            assert holds(table, values) and list(table.sample_ids) == SAMPLES


def test_what_lies_beyond_a_fact_is_one_too(read):
    facts = {"crp": ABOUT_SAMPLES["crp"], "Sofa": ABOUT_SAMPLES["days_in_hospital"]}
    for names in (NAMES["genera"], [name.lower().replace(" ", "_") for name in NAMES["species"]]):
        assert holds(read(COUNTS.set_axis(names).T.assign(**facts), "sample"))


def test_facts_keep_their_text(read):
    table = read(COUNTS.T.assign(**ABOUT_SAMPLES))
    assert holds(table) and set(table.metadata) == set(ABOUT_SAMPLES)
    assert table.column("albumin").fillna("")[:2].tolist() == ["NA", ""]
    assert table.column("PC1").astype(float).tolist() == ABOUT_SAMPLES["PC1"].tolist()


ABOUT_TAXA = {
    "Size": COUNTS.sum(axis=1).to_numpy() + 40,
    "Gesamt": COUNTS.sum(axis=1).to_numpy() + 40,
    "amplicon_bp": rng.integers(250, 256, 12),
    "Support": rng.integers(80, 101, 12),
    "pident": rng.uniform(95, 100, 12).round(1),
    "16S_copies": rng.integers(1, 8, 12),
    "n_samples": (COUNTS > 0).sum(axis=1).to_numpy(),
    "log2FC": rng.normal(size=12).round(2),
    "ncbi": rng.integers(10**5, 10**6, 12),
    "Species_exact": [""] * 12,
    "blast_species": ["NA"] * 12,
    "strain": ["K12", "630", "", "LGG", "B4", "x", "ATCC 1", "DSM 2", "", "N", "P", "Q"],
}


@pytest.mark.parametrize("fact", ABOUT_TAXA)
def test_facts_about_taxa_are_not_samples(read, fact):
    for place, is_turned in ((0, False), (16, False), (16, True)):
        frame = COUNTS.set_axis(NAMES["numbered"]).astype(object)
        frame.insert(place, fact, ABOUT_TAXA[fact])
        assert holds(read(frame.T if is_turned else frame))


@pytest.mark.parametrize("fact", ["Size", "amplicon_bp", "Support", "pident", "Species_exact"])
def test_facts_about_taxa_beside_samples_without_numbers(read, fact):
    assert holds(read(COUNTS.set_axis(PEOPLE, axis=1).assign(**{fact: ABOUT_TAXA[fact]})))


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize(
    "odd",
    [
        *("Other", "Chloroplast", "mitochondria", "SAR11_clade", "NK4A214 group", "vadinBE97"),
        *(
            "[Eubacterium] hallii group",
            "E_alphitoides",
            "TM7x",
            "crAssphage",
            "Quinella",
            "-1",
            "mystery bug",
        ),
    ],
)
def test_oddly_named_taxa_stay(read, names, odd):
    assert holds(read(COUNTS.set_axis([*NAMES[names][:-1], odd])))


@pytest.mark.parametrize("odd", ["Mock", "Blank", "NTC", "Donor", "S16_rerun", "Sediment"])
def test_oddly_named_samples_stay(read, odd):
    table = read(COUNTS.set_axis([*SAMPLES[:-1], odd], axis=1))
    assert holds(table)
    assert any(odd in each for each in table.assumptions) == (odd in ("Donor", "Sediment"))
    assert not any(odd in each for each in table.with_public_notes().notes)


def test_what_another_file_lists_is_data(read, save):
    frame = COUNTS.assign(Support=ABOUT_TAXA["Support"])
    assert read(frame, metadata=save("id,g\nS01,a\nSupport,b\n", "m.csv")).shape == (17, 12)
    guessed = read(COUNTS.T.assign(lactoferrin=ABOUT_SAMPLES["lactoferrin"]))
    assert "'lactoferrin'" in guessed.assumptions[0]
    assert guessed.dropped.to_numpy().tolist() == [["not data", "taxon", "lactoferrin"]]


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("corner", ["ID", "", "#OTU ID", "Sample", "Genus"])
def test_names_of_taxa_settle_the_orientation(read, names, corner):
    frame = COUNTS.set_axis(NAMES[names]).set_axis(PEOPLE, axis=1)
    for each in (frame, frame.T):
        table = read(each, corner)
        assert holds(table) and not table.assumptions


def test_places_are_not_taken_for_genera(read):
    sites = ["Ileum", "Caecum", "Rectum", "Saliva", "Vagina", "Alaska"]
    table = read(COUNTS.iloc[:, :6].set_axis(sites, axis=1).set_axis(range(101, 113)), "#OTU ID")
    assert list(table.sample_ids) == sites


def stacked(values=COUNTS):
    """Every clade's sum, by its path, with each clade before its members."""
    paths = dict.fromkeys(path[:depth] for path in PATHS for depth in range(1, 8))
    rows = [values[[each[: len(path)] == path for each in PATHS]].sum() for path in paths]
    return list(paths), pd.DataFrame(rows).round(6)


def annotated(frame, ids, **columns):
    return pd.concat([pd.DataFrame(columns), frame], axis=1).set_axis(ids)


CLADE_PATHS = stacked()[0]
TAXIDS = [str(9000 + 37 * at % 101) for at in range(len(CLADE_PATHS))]
OWN = [path[-1] for path in CLADE_PATHS]
RANK = [RANKS[len(path) - 1] for path in CLADE_PATHS]
TAXID_OF = dict(zip(CLADE_PATHS, TAXIDS, strict=True))


def joined(mark, start=(), cut=None):
    return [mark.join((*start, *path[:cut])) for path in CLADE_PATHS]


STACKS = {
    **{
        f"joined by {mark!r}": (joined(mark), {}) for mark in ("|", ";", "; ", ".", "/", " > ", "_")
    },
    "below cellular organisms": (joined(";", ("root", "cellular organisms")), {}),
    "short names": ([f"{rank[0]}__{name}" for rank, name in zip(RANK, OWN, strict=True)], {}),
    "padded": ([";".join((*path, *["__"] * (7 - len(path)))) for path in CLADE_PATHS], {}),
    "lineage column": (TAXIDS, {"name": OWN, "lineage": joined(";")}),
    "lineage of the parent": (TAXIDS, {"name": OWN, "lineage": joined(";", cut=-1)}),
    "parent column": (TAXIDS, {"parent": [TAXID_OF.get(path[:-1], "1") for path in CLADE_PATHS]}),
    "rank column": (OWN, {"rank": RANK}),
    "rank codes": (TAXIDS, {"name": OWN, "lvl": [rank[0].upper() for rank in RANK]}),
    "columns of ranks": (
        TAXIDS,
        pd.DataFrame([dict(zip(RANKS, path, strict=False)) for path in CLADE_PATHS]).to_dict(
            "list"
        ),
    ),
}


@pytest.mark.parametrize("way", STACKS)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_stacked_ranks_count_once(read, way, is_sorted):
    for values in (COUNTS, SHARES):
        frame = annotated(stacked(values)[1], STACKS[way][0], **STACKS[way][1])
        if is_sorted:
            frame = frame.iloc[np.argsort(list(map(len, CLADE_PATHS)), kind="stable")]
        table = read(frame, "taxon")
        assert holds(table, values) and not table.assumptions
        assert len(table.dropped) == len(CLADE_PATHS) - 12


@pytest.mark.parametrize("way", [way for way in STACKS if way != "parent column"])
def test_stacked_ranks_are_read_at_a_rank(read, way):
    table = read(annotated(stacked()[1], STACKS[way][0], **STACKS[way][1]), "taxon", rank="family")
    assert holds(table, COUNTS.groupby([path[4] for path in PATHS], sort=False).sum())
    assert table.labels.iloc[0] == "Lachnospiraceae"


@pytest.mark.parametrize("values", [COUNTS, SHARES], ids=["counts", "shares"])
def test_bare_taxids_that_are_cumulative(read, values):
    frame = stacked(values)[1].set_axis(TAXIDS)
    by_rank = np.argsort(list(map(len, CLADE_PATHS)), kind="stable")
    for each, step in ((frame, 1), (frame[::-1], -1), (frame.iloc[by_rank], 1)):
        table = read(each, "taxonomy_id")
        assert holds(table, values[::step]) and "sum of others" in table.assumptions[-1]
    assert "seem cumulative" in read(frame.sort_index(), "taxonomy_id").assumptions[-1]


def test_rows_between_the_ranks_are_not_taxa(read):
    frame = annotated(stacked()[1], TAXIDS, name=OWN, rank=RANK)
    root = frame[:1].assign(name="root", rank="no rank").set_axis(["1"])
    clade = frame[1:2].assign(name="Terrabacteria group", rank="clade").set_axis(["5"])
    frame = pd.concat([root, frame[:1], clade, frame[1:]])
    assert holds(read(frame, "taxid"))
    assert holds(read(frame.set_index("rank").rename(columns={"name": "taxon"})[1:], "rank"))


def test_a_few_prefixed_bins_are_not_ranks(read):
    frame = COUNTS.set_axis(["c__Bacilli", "o__Bacillales", "f__Bacillaceae", *NAMES["genera"][3:]])
    frame.iloc[1] = frame.iloc[2] = frame.iloc[0] // 2 + 1
    frame.iloc[0] += 2
    assert holds(read(frame), frame)


def test_names_that_extend_others_are_not_stacked(read):
    names = [
        "Prevotella",
        "Prevotella_7",
        "Prevotella 9",
        "bin.1",
        "bin.1.2",
        *NAMES["species"][5:],
    ]
    frame = COUNTS.set_axis(names)
    frame.iloc[0] += 5000
    assert holds(read(frame), frame)
    kingdoms = pd.concat([SHARES[:5] / SHARES[:5].sum(), SHARES[5:] / SHARES[5:].sum()])
    assert holds(read(kingdoms), kingdoms)


def test_mothur_summary(read):
    paths = [
        ".".join(["0", *(TAXID_OF[path[:n]] for n in range(1, len(path) + 1))])
        for path in CLADE_PATHS
    ]
    columns = {"rankID": paths, "taxon": OWN, "daughterlevels": 1, "total": 9}
    table = read(annotated(stacked()[1], list(map(len, CLADE_PATHS)), **columns), "taxlevel")
    assert holds(table) and list(table.labels) == NAMES["species"]


@pytest.mark.parametrize(
    "lineage",
    [
        "cellular organisms;Bacteria;Firmicutes;Clostridia;Eubacteriales;Lachnospiraceae;Dorea",
        "root;cellular organisms;Bacteria;Bacillati;Terrabacteria group;Firmicutes;Clostridia;"
        "Eubacteriales;Lachnospiraceae;Dorea;Dorea longicatena",
        "cellular organisms; Eukaryota; Opisthokonta; Fungi; Dikarya; Ascomycota; Saccharomycotina;"
        " Saccharomycetes; Saccharomycetales; Lachnospiraceae; Dorea",
    ],
)
def test_clades_without_a_rank_shift_none(read, lineage):
    table = read(f"id\tA\tB\ttaxonomy\nx\t1\t2\t{lineage}\n", rank="genus")
    assert table.taxon_ids[0].endswith("ales;f__Lachnospiraceae;g__Dorea")
    assert table.taxon_ids[0].split(";")[1] in ("p__Firmicutes", "p__Ascomycota")


CLASSES = {
    "diet": ["low", "high"] * 8,
    "class": [0, 1] * 8,
    "subject_id": range(4100, 4116),
    "mouse tag": range(4100, 4116),
    "sample": SAMPLES,
    "who": PEOPLE,
}


@pytest.mark.parametrize(
    "rows",
    [
        *("diet subject_id", "class subject_id", "diet class sample", "class who", "sample class"),
        *("subject_id diet", "diet,mouse tag", "sample diet subject_id", "diet", "class diet"),
    ],
)
def test_lefse(read, rows):
    names = rows.split("," if "," in rows else " ")
    top = "".join("\t".join(map(str, [name, *CLASSES[name]])) + "\n" for name in names)
    table = read(top + stacked(SHARES)[1].set_axis(joined("|")).to_csv(sep="\t", header=False))
    assert holds(table, SHARES)
    assert table.metadata.shape[1] == len(names) - (not table.assumptions)


def long(values=COUNTS, names=("taxon", "sample", "count")):
    frame = values.stack().reset_index().set_axis(names, axis=1)
    return frame[frame[names[2]] > 0]


LINEAGES = pd.DataFrame(PATHS, NAMES["species"], RANKS)
LONG = {
    "by taxon": long(),
    "by sample": long().sort_values("sample", kind="stable")[["sample", "taxon", "count"]],
    "as.data.frame": long(names=("Var1", "Var2", "Freq")),
    "melt": long(names=("variable", "id", "value")),
    "other words": long(names=("Art", "Probe", "Anzahl")),
    "with shares first": long().assign(percent=1.5).iloc[:, [0, 1, 3, 2]],
    "with depth": long()
    .assign(reads=lambda rows: COUNTS.sum()[rows["sample"]].to_numpy())
    .iloc[:, [0, 1, 3, 2]],
    "psmelt": long(names=("OTU", "Sample", "Abundance")).join(LINEAGES, on="OTU").assign(pH=7.5),
    "ranks alone": long().join(LINEAGES, on="taxon").drop(columns="taxon"),
    "numbered samples": long(COUNTS.set_axis(range(1, 17), axis=1)),
}


@pytest.mark.parametrize("way", LONG)
def test_long_tables(read, way):
    table = read(LONG[way].to_csv(index=way == "psmelt"))
    found = table.data.T.set_axis(table.labels).loc[NAMES["species"]]
    assert (found.to_numpy() == COUNTS.to_numpy()).all()


def test_long_tables_without_a_header_or_with_faults(read):
    assert holds(read(long().to_csv(index=False, header=False)))
    with pytest.raises(CotaxaError, match="Duplicate row for sample 'S99' and taxon 'Rothia'"):
        read(long().to_csv(index=False) + "Rothia,S99,1\nRothia,S99,2\n")
    with pytest.raises(CotaxaError, match=r"'n\.d\.'.*'Dorea longicatena'.*'S99'"):
        read(long().to_csv(index=False) + "Dorea longicatena,S99,n.d.\n")


def test_long_tables_typed_by_hand(read):
    rows = "A,E coli,1,Gut\nA,x,2,gut\nA,y,3,gut\nB,E\u00a0coli,4,skin\nB,x,5,skin\nB,Y,6,skin\n"
    table = read("sample,taxon,count,site\n" + rows)
    assert table.data.to_dict("list") == {"E coli": [1, 4], "x": [2, 5], "y": [3, 0], "Y": [0, 6]}
    assert "'y', 'Y'" in table.assumptions[0] and list(table.metadata) == ["site"]


def test_wide_tables_with_repeated_words_are_not_long(read):
    about = {"subject": ["a", "b"] * 8, "species": ["mouse"] * 8 + ["rat"] * 8, "reads": range(16)}
    assert holds(read(pd.DataFrame(about, SAMPLES).join(COUNTS.T), "sample"))


@pytest.mark.parametrize(
    ("pattern", "measures"),
    [
        ("{} {}", ["Relative Abundance (%)", "Read Count", "Covered Fraction", "Length"]),
        ("{}_{}", ["frac", "reads"]),
        ("{1}.{0}", ["pct", "count"]),
        ("{} {}", ["(%)", ""]),
        ("{}\n{}", ["%", "reads"]),
    ],
)
def test_of_several_measures_the_count_is_read(read, pattern, measures):
    counted = measures[1]
    columns = {
        pattern.format(sample, measure).strip(): (COUNTS if measure == counted else SHARES)[sample]
        for sample in SAMPLES
        for measure in measures
    }
    frame = pd.DataFrame(columns)
    if "\n" in pattern:
        top = "\t" + "\t\t".join(SAMPLES) + "\n"
        frame = top + frame.to_csv(sep="\t", header=measures * 16, index_label="taxon")
    table = read(frame, "Genome")
    assert holds(table) and list(table.sample_ids) == SAMPLES


@pytest.mark.parametrize("pattern", ["{}_{}", "{1}_{0}"])
def test_samples_in_pairs_are_not_measures(read, pattern):
    pairs = [pattern.format(at, group) for at in range(8) for group in ("RA", "HC")]
    assert holds(read(COUNTS.set_axis(pairs, axis=1)))


def test_coverm_counts_no_unmapped_reads(read):
    text = (
        "Genome\tA Relative Abundance (%)\tA Read Count\tB Relative Abundance (%)\tB Read Count\n"
    )
    table = read(text + "unmapped\t50\tNA\t20\tNA\nbin.1\t30\t6\t80\t9\nbin.2\t20\t4\t0\t0\n")
    assert table.data.to_dict("list") == {"bin.1": [6, 9], "bin.2": [4, 0]}


def test_one_sample_of_emu(read):
    text = "tax_id\tabundance\tspecies\tgenus\tclade\testimated counts\n"
    table = read(text + "562\t0.6\tE coli\tE\t\t540.0\nunmapped\t0.4\t\t\t\t360.0\n")
    assert table.data.to_dict("index") == {"table": {"562": 540, "unmapped": 360}}


@pytest.mark.parametrize("trim", [False, True])
def test_blanks_are_zeros_only_if_no_zero_is_written(read, trim):
    text = COUNTS.astype(object).mask(COUNTS == 0).to_csv(sep="\t")
    if trim:
        text = "\n".join(line.rstrip("\t") for line in text.splitlines())
    assert holds(read(text))
    with pytest.raises(CotaxaError, match=r"empty|ends before"):
        read(text.replace("\t\t", "\t0\t", 1))


def test_a_sample_without_values_is_refused(read):
    with pytest.raises(CotaxaError, match=r"empty.*'S16'"):
        read(COUNTS.assign(S16=""))
    with pytest.raises(CotaxaError, match=r"'failed'.*'S16'"):
        read(COUNTS.assign(S16="failed"))


def test_a_steady_dominant_taxon_with_an_odd_name_is_a_taxon(tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.8, 150, (40, 9)))
    frame = pd.DataFrame(counts, columns=[f"Genus{number}" for number in range(9)])
    frame.insert(0, "<b>Bold</b>", rng.poisson(rng.gamma(8, 40, 40)))
    frame.rename_axis("sample_id").to_csv(tmp_path / "table.tsv", sep="\t")
    assert read_table(tmp_path / "table.tsv").shape == (40, 10)


@pytest.mark.parametrize("order", list(permutations(["sample", "taxon", "count"])))
def test_a_long_table_with_its_columns_in_any_order(save, order):
    counts = pd.DataFrame([[5, 0, 31], [1, 7, 2], [9, 40, 3]], SAMPLES[:3], GENERA.split()[:3])
    rows = counts.rename_axis(index="sample", columns="taxon").stack().reset_index(name="count")
    table = read_table(save(rows[list(order)].to_csv(index=False)))
    assert table.data.to_dict() == counts.to_dict()


def test_a_name_in_a_script_without_spaces_is_no_plain_word(save):
    names = ["脆弱拟杆菌", *(path[-1] for path in PATHS)]
    counts = np.random.default_rng(0).negative_binomial(0.5, 0.001, (len(names), len(SAMPLES)))
    frame = pd.DataFrame(counts, names, SAMPLES)
    assert list(read_table(save(frame.to_csv())).taxon_ids) == names
    frame.iloc[0] = np.arange(30, 46)  # but as steady as ages
    assert list(read_table(save(frame.to_csv())).taxon_ids) == names[1:]
