"""Small tables in the layout of each supported tool."""

import gzip
import json
import threading
import zipfile
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import h5py
import pandas as pd
import pytest
from scipy import sparse

from cotaxa import CotaxaError, Table, read_table
from cotaxa.tables.formats import FORMATS
from cotaxa.tables.formats import biom_json as json_format
from cotaxa.tables.raw import RawTable
from cotaxa.tables.write import write_table

HASHES = ["a" * 31 + "1", "b" * 31 + "2"]
VALUES = [[5, 0], [1, 7]]


def tabs(text):
    return text.replace(",", "\t")


def biom_json(**changes):
    document = {
        "matrix_type": "sparse",
        "shape": [2, 2],
        "data": [[0, 0, 5], [0, 1, 1.0], [1, 1, 7]],
        "rows": [
            {"id": "01", "metadata": {"taxonomy": ['"k__Bacteria', ' g__Dorea"']}},
            {"id": "1", "metadata": None},
        ],
        "columns": [{"id": "A", "metadata": {"site": "gut"}}, {"id": "B", "metadata": None}],
    }
    return json.dumps(document | changes, indent=1).encode()


@pytest.mark.parametrize(
    "content",
    [
        biom_json(),
        biom_json(matrix_type="dense", data=[[5, 1], [0, 7]]),
        gzip.compress(biom_json()),
    ],
    ids=["sparse", "dense", "gzip"],
)
@pytest.mark.parametrize("block", [1, 2**20])
def test_biom_json(save, monkeypatch, content, block):
    monkeypatch.setattr(json_format, "_JSON_BLOCK", block)
    table = read_table(save(content))
    assert table.data.to_numpy().tolist() == VALUES
    assert table.labels.to_dict() == {"01": "Dorea", "1": "1"}
    assert table.column("site").dropna().to_dict() == {"A": "gut"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (biom_json()[:-40], "cut short"),
        (biom_json(data=[[0, 5, 1]]), "damaged"),
        (biom_json(data=[[0, 1, -1]]), "'01' in sample 'B'"),
        (biom_json(columns=[{"id": "A"}, {"id": "A"}]), "Duplicate sample id 'A'"),
    ],
    ids=["cut", "outside", "negative", "repeated"],
)
def test_faulty_biom_json(save, content, message):
    with pytest.raises(CotaxaError, match=message):
        read_table(save(content))


@pytest.fixture
def hdf5(tmp_path):
    path = tmp_path / "table.biom"
    write_table(Table.from_frame(pd.DataFrame(VALUES, ["A", "B"], HASHES)), path)
    return path


def test_biom_hdf5_gzipped_cut_or_corrupt(hdf5, save):
    assert read_table(save(gzip.compress(hdf5.read_bytes()))).data.to_numpy().tolist() == VALUES
    with pytest.raises(CotaxaError, match=r"cut\.biom.*cut short"):
        read_table(save(hdf5.read_bytes()[:5000], "cut.biom"))
    with h5py.File(hdf5, "r+") as store:
        store["observation/matrix/indices"][0] = 10**9
    with pytest.raises(CotaxaError, match="damaged"):
        read_table(hdf5)


def artifact(path, member, content, semantic_type=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("uuid/provenance/metadata.yaml", "type: FeatureTable[Frequency]\n")
        if semantic_type:
            archive.writestr("uuid/metadata.yaml", f"uuid: uuid\ntype: {semantic_type}\n")
        archive.writestr(f"uuid/data/{member}", content)
    return path


def test_qiime_artifacts(hdf5, tmp_path):
    path = artifact(tmp_path / "table.qza", "feature-table.biom", hdf5.read_bytes())
    assert list(read_table(path).labels) == ["aaaaaaaa", "bbbbbbbb"]
    rows = f"Feature ID,Taxon,Confidence\n{HASHES[1]},k__B; g__Dorea,0.9\n"
    taxonomy = artifact(tmp_path / "taxonomy.qza", "taxonomy.tsv", tabs(rows))
    assert "was not used" in read_table(path).notes[-1]
    assert "lacks 1 of the 2 taxa" in read_table(path, taxonomy=taxonomy).notes[-1]
    artifact(taxonomy, "taxonomy.tsv", tabs(rows + f"{HASHES[0]},Unassigned,0.5\n"))
    table = read_table(path)
    assert table.display(HASHES[1]) == "Dorea (bbbbbbbb)"
    assert list(table.unclassified) == [True, False]
    assert not any(str(tmp_path) in note for note in table.notes)
    with pytest.raises(CotaxaError, match="--taxonomy"):
        read_table(taxonomy)
    with pytest.raises(CotaxaError, match="no QIIME 2 feature table"):
        read_table(artifact(tmp_path / "tree.qza", "tree.nwk", "();"))


def test_an_artifact_is_read_by_its_semantic_type(hdf5, tmp_path):
    def read(content):
        semantic_type = f"FeatureTable[{content}]"
        path = artifact(tmp_path / "t.qza", "feature-table.biom", hdf5.read_bytes(), semantic_type)
        return read_table(path)

    assert read("Frequency % Properties('a')").kind == "counts"
    assert read("RelativeFrequency").kind == "proportions"
    for content in ("PresenceAbsence", "Composition", "PercentileNormalized", "Balance"):
        with pytest.raises(CotaxaError, match=rf"{content}.*Give the FeatureTable\[Frequency"):
            read(content)


def test_a_new_format_is_one_module_and_one_line(save, request):
    def read(source):
        _, *lines = (line.split() for line in source.file.read_bytes().decode().splitlines())
        counts = pd.DataFrame([Counter(reads) for _, *reads in lines]).fillna(0)
        samples = [line[0] for line in lines]
        return RawTable(sparse.csr_array(counts), samples, list(counts), taxa_in="columns")

    toy = SimpleNamespace(
        recognises=lambda source: source.file.start.startswith(b"TALLY"), read=read
    )
    FORMATS.insert(0, toy)
    request.addfinalizer(lambda: FORMATS.remove(toy))
    path = save(gzip.compress(b"TALLY\nA Dorea Dorea Rothia\nB Rothia\n"))
    table = read_table(path, save("id,diet\nB,meat\nA,fish\n", "m.csv"))
    assert table.data.to_dict("list") == {"Dorea": [2, 0], "Rothia": [1, 1]}
    assert list(table.column("diet")) == ["fish", "meat"]


def test_microbiomeanalyst_taxonomy(save):
    ranks = "#TAXONOMY,Kingdom,Phylum,Genus\nx,Bacteria,Firmicutes,Dorea\ny,Bacteria,,\n"
    table = read_table(save("#NAME,A,B\nx,5,1\ny,0,7\n"), taxonomy=save(ranks, "taxa.csv"))
    assert list(table.labels) == ["Dorea", "Bacteria"]


def test_qiime_bar_plot_export(save):
    text = "index,k__B;g__Dorea,Unassigned;__,dose,site\nA,5,0,10,gut\nB,1,7,20,skin\n"
    table = read_table(save(text))
    assert table.data.to_numpy().tolist() == VALUES
    assert table.metadata.to_dict("list") == {"dose": ["10", "20"], "site": ["gut", "skin"]}
    assert list(table.labels) == ["Dorea", "unclassified"]


def test_mothur_labels_are_never_added_and_follow_the_taxonomy(save):
    text = "label,Group,numOtus,Otu1,Otu2,Otu3\nunique,A,3,4,1,0,\nunique,B,3,1,0,7,\n"
    path = save(tabs(text + "0.03,A,2,5,0,\n0.03,B,2,1,7,\n"), "final.shared")
    assert read_table(path).data.to_numpy().tolist() == [[4, 1, 0], [1, 0, 7]]
    rows = "OTU,Size,Taxonomy\nOtu1,6,B(100);Dorea(99);\nOtu2,7,B(100);B_unclassified(100);\n"
    save(tabs(rows), "final.0.03.cons.taxonomy")
    table = read_table(path)
    assert table.data.to_numpy().tolist() == VALUES
    assert list(table.labels) == ["Dorea", "B"]
    with pytest.raises(CotaxaError, match="do not list the same samples"):
        read_table(save(tabs(text + "0.03,C,2,5,0\n")))


@pytest.mark.parametrize("size", ["numOtus", "numASVs", "NUMOTUS"])
def test_mothur_headings(save, size):
    table = read_table(save(f"label,Group,{size},a,b\nASV,1,2,5,0\nASV,2,2,1,7\n"))
    assert table.data.to_dict("index") == {"1": {"a": 5, "b": 0}, "2": {"a": 1, "b": 7}}


@pytest.mark.parametrize("corner", ['"",', ""])
def test_dada2_with_its_taxonomy(save, corner):
    one, two = "ACGT" * 20, "TTGA" * 20
    path = save(f'{corner}"{one}","{two}"\n"1",5,0\n"2",1,7\n')
    ranks = f'{corner}"Kingdom","Family","Genus","Species"\n'
    ranks += f'"{two}","B","Lachnospiraceae",NA,NA\n"{one}","B","L","Dorea","longicatena"\n'
    table = read_table(path, taxonomy=save(ranks, "taxa.csv"))
    assert table.data.to_numpy().tolist() == VALUES
    assert list(table.labels) == ["Dorea longicatena", "Lachnospiraceae"]
    assert list(read_table(path).sample_ids) == ["1", "2"]


def test_taxonomy_without_a_header(save):
    taxonomy = save("7\tk__B; g__Dorea\t0.9\n8\tk__B; g__Rothia\t1\n", "taxa.txt")
    table = read_table(save("#OTU ID\tA\tB\n7\t5\t1\n8\t0\t7\n"), taxonomy=taxonomy)
    assert list(table.labels) == ["Dorea", "Rothia"]


def test_columns_of_ranks_make_the_ids(save):
    table = read_table(save("Family,Genus,A,B\nX,NA,5,1\nY,NA,0,7\n"))
    assert list(table.taxon_ids) == ["f__X;g__", "f__Y;g__"]


def test_bracken(save):
    merged = (
        "name,taxonomy_id,taxonomy_lvl,A.bracken_num,A.bracken_frac,B.bracken_num,B.bracken_frac"
    )
    merged += "\nDorea sp.,88431,S,5,1.0,1,0.125\nBlautia obeum,40520,S,0,0.0,7,0.875\n"
    table = read_table(save(tabs(merged)), save("id,g\nB,y\nA,x\n", "m.csv"))
    assert table.data.to_numpy().tolist() == VALUES
    assert table.column("g").to_dict() == {"A.bracken": "x", "B.bracken": "y"}
    single = "name,taxonomy_id,taxonomy_lvl,kraken_assigned_reads,added_reads,new_est_reads,"
    single += "fraction_total_reads\nDorea,1,G,3,2,5,0.5\nRothia,2,G,4,1,5,0.5\n"
    table = read_table(save(tabs(single), "A.tsv"))
    assert table.data.to_dict("index") == {"A": {"Dorea": 5, "Rothia": 5}}


def test_reports_with_other_numbers_are_refused(save):
    with pytest.raises(CotaxaError, match="Kraken report"):
        read_table(save(tabs("10.5,21,21,U,0,unclassified\n89.5,179,2,R,1,root\n")))


PROFILES = """UNCLASSIFIED,20.5,0
k__B,79.5,100
k__B|s__Dorea_x,70,40
k__B|s__Dorea_x|t__SGB1,70,40
k__B|s__Rothia_y,9.5,60
"""


@pytest.mark.parametrize(
    "header",
    [
        "#mpa_vJan21\nclade_name,A,B\n",
        "ID,A,B\n#SampleID,Metaphlan2_Analysis,Metaphlan2_Analysis\n",
    ],
)
def test_merged_metaphlan(save, header):
    table = read_table(save(tabs(header + PROFILES)))
    assert list(table.sample_ids) == ["A", "B"]
    assert list(table.labels) == ["UNCLASSIFIED", "Dorea x SGB1", "Rothia y"]
    assert list(table.unclassified) == [True, False, False]
    assert (table.kind, table.total) == ("proportions", 200)


def test_single_metaphlan_profile(save):
    text = "#mpa_v30\n#metaphlan a.fq --nproc 4\n#SampleID\tMetaphlan_Analysis\n"
    text += "#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\nUNKNOWN\t-1\t9.5\t\n"
    text += "k__B\t2\t90.5\t\nk__B|s__x\t2|816\t90.5\tk__B|s__y,k__B|s__z\n"
    table = read_table(save(text, "A.txt"))
    assert table.data.to_dict("index") == {"A": {"UNKNOWN": 9.5, "k__B|s__x": 90.5}}


@pytest.mark.parametrize("mark", "|;")
def test_reads_above_the_leaves_are_stated_and_kept_at_their_rank(save, mark):
    text = "ID,A,B\nd__B,50,30\nd__B|g__D,40,25\nd__B|g__D|s__x,20,10\nd__B|g__D|s__y,10,10\n"
    path = save(text.replace("|", mark))
    table = read_table(path)
    assert table.data.to_numpy().tolist() == [[20, 10], [10, 10]]
    assert "30 reads (37.5%)" in table.notes[-1]
    assert read_table(path, rank="genus").data.to_numpy().tolist() == [[40], [25]]


def test_ranks_stacked_under_short_names(save):
    text = "ID,A,B\nk__B,6,8\np__F,6,8\ng__D,5,1\ng__R,1,7\n"
    assert list(read_table(save(text)).taxon_ids) == ["g__D", "g__R"]


@pytest.mark.parametrize("top", [1, 900])
def test_mgnify_rows_all_count(save, top):
    text = f"#SampleID,A,B\nsk__B,{top},{top}\nsk__B;k__;p__F,40,30\nsk__B;k__;p__F;c__;g__D,5,9\n"
    table = read_table(save(tabs(text)))
    assert (table.shape, table.total) == ((2, 3), 84 + 2 * top)
    assert list(table.labels) == ["unclassified B", "unclassified F", "D"]
    assert "not cumulative" in table.notes[-1]


def test_collapse_keeps_unnamed_genera_of_different_families_apart(save):
    lineages = [
        "f__X; g__",
        "f__Y; g__",
        "f__Y",
        "f__Y; g__D; s__a",
        "f__Y; g__D; s__b",
        "f__X; g__D",
    ]
    rows = [f"{at}\t{2**at}\t1\tk__B; {each}\n" for at, each in enumerate(lineages)]
    path = save("# Constructed from biom file\n#OTU ID\tA\tB\ttaxonomy\n" + "".join(rows))
    table = read_table(path, rank="Genus")
    assert dict(zip(table.labels, table.data.loc["A"], strict=True)) == {
        "unclassified X": 1,
        "unclassified Y": 6,
        "D (Y)": 24,
        "D (X)": 32,
    }
    with pytest.raises(CotaxaError, match="names its order"):
        read_table(path, rank="order")
    with pytest.raises(CotaxaError, match="no rank 'genera'"):
        read_table(path, rank="genera")


def test_a_url(hdf5):
    handler = partial(SimpleHTTPRequestHandler, directory=hdf5.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            table = read_table(f"http://127.0.0.1:{server.server_port}/table.biom?raw=1")
        finally:
            server.shutdown()
    assert table.data.to_numpy().tolist() == VALUES
