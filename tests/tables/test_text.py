"""One small table, saved in the many ways that people and programs save it."""

import gzip
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cotaxa import CotaxaError, read_table
from cotaxa.tables import limits
from cotaxa.tables.inputs import opened
from cotaxa.tables.text.sheets import sheets_of

COUNTS = {"A": {"x": 1500, "y": 20, "z": 4}, "B": {"x": 3, "y": 2100, "z": 0}}
CLEAN = "OTU\tA\tB\nx\t1500\t3\ny\t20\t2100\nz\t4\t0\n"
COMMAS = CLEAN.replace("\t", ",")
TURNED = ",x,y,z\nA,1500,20,4\nB,3,2100,0\n"

SAME = {
    "tabs": CLEAN,
    "commas": COMMAS,
    "semicolons": CLEAN.replace("\t", ";"),
    "aligned with spaces": CLEAN.replace("\t", "   "),
    "space after separator": CLEAN.replace("\t", ", "),
    "windows": "\ufeff" + COMMAS.replace("\n", "\r\n,,\r\n\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "title": "Table 2. Reads, by sample, 2024\n\n" + CLEAN,
    "export details": "Exported,2024\nBy,lab\n" + COMMAS,
    "excel's separator line": "sep=;\n" + CLEAN.replace("\t", ";"),
    "group names above": ",case,control\n" + COMMAS,
    "units below": COMMAS.replace("B\n", "B\n,(reads),(reads)\n"),
    "footnote": CLEAN + "\nSource: our own data\n",
    "comment in the body": CLEAN.replace("y\t", "# checked\ny\t"),
    "trailing separators": COMMAS.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in COMMAS.splitlines()),
    "R write.csv": '"","A","B"\n"x",1500,3\n"y",20,2100\n"z",4,0\n',
    "R write.table": '"A" "B"\n"x" 1500 3\n"y" 20 2100\n"z" 4 0\n',
    "R with row numbers": '"","genus","A","B"\n"1","x",1500,3\n"2","y",20,2100\n"5","z",4,0\n',
    "floats": "OTU,A,B\nx,1.5e3,3.0\ny,20.0,2100.000\nz,4,0.0\n",
    "thousands commas": 'OTU,A,B\nx,"1,500",3\ny,20,"2,100"\nz,4,0\n',
    "thousands points": "OTU;A;B\nx;1.500;3\ny;20;2.100\nz;4;0\n",
    "thousands points and decimals": "OTU;A;B\nx;1.500,0;3,0\ny;20,0;2.100,0\nz;4,0;0\n",
    "thousands spaces": "OTU;A;B\nx;1\u00a0500;3\ny;20;2\u202f100\nz;4;0\n",
    "totals": "OTU,A,B,Total\nx,1500,3,1503\ny,20,2100,2120\nz,4,0,4\nTOTAL,1524,2103,\n",
    "totals first": "OTU,total,A,B\nx,1503,1500,3\ny,2120,20,2100\nz,4,4,0\n",
    "totals from before a filter": COMMAS + "Total,1600,2200\n",
    "unnamed totals": COMMAS + ",1524,2103\n",
    "mean": "OTU,A,B,Mean\nx,1500,3,751.5\ny,20,2100,1060\nz,4,0,2\n",
    "ids last": "B,A,OTU ID\n3,1500,x\n2100,20,y\n0,4,z\n",
    "annotations": "OTU,taxid,A,B,seen by\nx,816,1500,3,me\ny,838,20,2100,\nz,9,4,0,you\n",
    "a row of ages": COMMAS.replace("B\n", "B\nAge,31.5,45\n"),
    "samples in rows": "Sample ID" + TURNED,
    "metadata beside": "sample,age,diet,x,y,z\nA,31,fish,1500,20,4\nB,45,meat,3,2100,0\n",
}


@pytest.mark.parametrize("way", SAME)
def test_the_same_table_however_it_is_saved(save, way):
    table = read_table(save(SAME[way]))
    assert table.data.to_dict("index") == COUNTS
    assert table.kind == "counts"


REFUSED = {
    "empty cell": (CLEAN.replace("20\t", "\t"), "empty.*'y'.*'A'"),
    "text": (CLEAN.replace("2100", "n.d."), "'n.d.'.*'y'.*'B'"),
    "infinity": (CLEAN.replace("2100", "inf"), "'inf'.*'y'.*'B'"),
    "negative": (CLEAN.replace("2100", "-2"), "'y'.*'B'.*negative"),
    "first row missing": (CLEAN.replace("1500\t3", "NA\tNA"), "'NA'.*'x'"),
    "column missing": ("OTU,A,B,C\nx,1,NA,2\ny,2,NA,3\n", "'NA'.*'B'"),
    "cut short": (CLEAN[:-3], "'z'.*ends before column 'B'"),
    "surplus cell": (COMMAS.replace("y,20", "y,2,0"), "Line 3.*more cells"),
    "repeated taxon": (CLEAN.replace("z", "x"), "Duplicate id 'x', on lines 2 and 4"),
    "repeated sample": (CLEAN.replace("B", "A"), "Duplicate sample id 'A'"),
    "no id": (CLEAN.replace("y", ""), "taxon in place 2 has no id"),
    "no ids": ("S1,S2,S3\n1,2,3\n4,5,6\n", "Add a first column"),
    "no header": ("OTU1,5,6\nOTU2,1,2\nOTU3,4,4\n", "Add a header"),
    "open thousands": ("OTU;A;B\nx;1.500;3\ny;20;2100\n", "'1.500'.*thousands"),
    "mixed marks": ("OTU;A;B\nx;0.5;0,25\ny;0.5;0,75\n", "mixes decimal"),
    "stray quotes": ('OTU,A,B\n"x,1,2\ny",3,4\nz,5,6\n', "Line 2 opens a quote"),
    "gap in a taxon called Total": (CLEAN + "Total\t7\t\n", "empty.*'Total'.*'B'"),
    "no known encoding": (CLEAN.encode() + b"\x81\x8d", "not UTF-8, UTF-16 or Windows-1252"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], "table.txt is cut short"),
    "metadata for a table": ("sample,age,bmi\nA,31,22\nB,45,19\n", "no taxon, only 'age'"),
    "empty": ("", "empty"),
    "header alone": ("OTU\tA\tB\n", "no rows of numbers"),
    "web page": ("<!DOCTYPE html><html>", "web page"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_faults_are_named(save, fault):
    content, message = REFUSED[fault]
    with pytest.raises(CotaxaError, match=message):
        read_table(save(content))


@pytest.mark.parametrize("mark", ".,")
def test_three_decimals_are_not_thousands(save, mark):
    text = "OTU;A;B\nx;12.125;50\ny;87.875;50\n".replace(".", mark)
    table = read_table(save(text))
    assert (table.kind, table.data.loc["A", "x"]) == ("proportions", 12.125)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["a°b", "Bactérie", "Müller \u2013 “x” €", "µ"])
@pytest.mark.parametrize("rows_before", [0, 300])
def test_encodings(save, encoding, name, rows_before):
    rows = "".join(f"{'x' * 900}{at},1,{at}\r\n" for at in range(rows_before))
    table = read_table(save(f"OTU,A,B\r\n{rows}{name},3,4\r\n".encode(encoding)))
    assert table.taxon_ids[-1] == name


def test_too_many_lines_are_refused_before_any_is_parsed(save):
    with pytest.raises(CotaxaError, match="limit is 2,000,000 lines"):
        read_table(save(CLEAN + "x\t1\t1\n" * limits.IDS))  # whose first fault is the repeated id


def test_percent_signs_make_proportions(save):
    table = read_table(save("OTU,A,B\nx,25%,50%\ny,75%,50%\n"))
    assert (table.kind, table.total) == ("proportions", 200)


def test_a_small_taxon_called_total_is_kept(save):
    assert read_table(save(CLEAN + "Total\t7\t2\n")).data.loc["A", "Total"] == 7


def test_totals_in_any_language_are_dropped_and_stated(save):
    table = read_table(save("id,A,B,C,D\nx,1,2,3,4\ny,5,0,7,1\nz,2,2,2,9\nSumme,8,4,12,14\n"))
    assert list(table.taxon_ids) == ["x", "y", "z"]
    assert "'Summe' is not a taxon but the sum of the rest: dropped." in table.notes


def test_names_that_only_look_special(save):
    table = read_table(save("Genus,PH,Day\nShigella,9,9\nShigella|Salmonella,1,2\nDorea,4,0\n"))
    assert table.shape == (2, 3)
    assert read_table(save("Genus,A,B\nDorea,1,2\nRothia,3,5\n"), rank="genus").shape == (2, 2)


def test_ids_stay_text(save):
    table = read_table(
        save("id\t001\t1\t1E5 \n0042\t1\t2\t3\n42\t4\t5\t7\nNA\t0\t1\t0\n#3\t1\t1\t1\n")
    )
    assert list(table.sample_ids) == ["001", "1", "1E5"]
    assert list(table.taxon_ids) == ["0042", "42", "NA", "#3"]


def test_orientation(save):
    path = save("name" + TURNED)
    assumed = read_table(path)
    assert list(assumed.taxon_ids) == ["A", "B"]
    assert assumed.assumptions == assumed.notes[:1] and "--taxa-in columns" in assumed.notes[0]
    assert read_table(path, taxa_in="columns").data.to_dict("index") == COUNTS
    assert read_table(path, save("id,g\nB,1\nA,2\n", "m.csv")).data.to_dict("index") == COUNTS
    assert list(read_table(save("Sample,A,B\nOTU1,1,2\nOTU2,3,5\n")).sample_ids) == ["A", "B"]
    assert list(read_table(save(",x,y\nA,0.2,0.8\nB,0.3,0.7\n")).sample_ids) == ["A", "B"]


@pytest.mark.parametrize("style", ["{}", "{}.0", "{}.5"])
@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("quote", ["", '"'])
def test_long_sparse_lines_agree_with_pandas(save, style, separator, quote):
    rng = np.random.default_rng(0)
    values = rng.choice([1, 10, 100, 305], (12, 700)) * (rng.random((12, 700)) < 0.1)
    values[0], values[1], values[2, [0, -1]] = 0, 10, 7
    lines = [["OTU", *(f"S{at}" for at in range(700)), "taxonomy"]]
    for at, row in enumerate(values):
        cells = [style.format(n) if n or style != "{}.5" else "0" for n in row]
        lines.append([f"{quote}é{at}{quote}", *cells, f"k__B;g__G{at}"])
    path = save("\n".join(map(separator.join, lines)))
    expected = pd.read_csv(path, sep=separator, index_col=0)
    table = read_table(path)
    assert list(table.taxa["lineage"]) == list(expected.pop("taxonomy"))
    assert table.data.to_dict("index") == expected.to_dict()


ROWS = [["OTU", "A", "B"], ["x", 1500, 3], ["y", "20", 2100.0], ["z", 4, 0]]


def test_one_workbook_holds_table_metadata_and_taxonomy(workbook):
    path = workbook(
        About=[["Our study"]],
        People=[["id", "age", "diet"], ["A", 31, "fish"], ["B", 45, "meat"]],
        Counts=[["Reads"], [], *([None, *row] for row in ROWS), [None, "Total", "=SUM(C4:C6)"]],
        Names=[["OTU", "Genus"], ["x", "Dorea"], ["y", "Blautia"], ["z", "Rothia"]],
    )
    table = read_table(path, path, taxonomy=path)
    assert table.data.to_dict("index") == COUNTS
    assert list(table.column("age")) == ["31", "45"]
    assert list(table.labels) == ["Dorea", "Blautia", "Rothia"]
    assert any("sheet 'Counts'" in note for note in table.notes)


def test_two_tables_in_a_workbook_are_refused(workbook):
    with pytest.raises(CotaxaError, match="'Bacteria', 'Fungi' each hold a table"):
        read_table(workbook(Bacteria=ROWS, Fungi=ROWS))


def test_fractions_in_a_workbook_are_never_thousands(workbook):
    table = read_table(workbook(Sheet=[["OTU", "A", "B"], ["x", 1.234, 3], ["y", 2, 5]]))
    assert table.data.loc["A", "x"] == 1.234


@pytest.mark.parametrize("limit", ["FILE_BYTES", "LINE_CHARACTERS", "IDS", "NONZERO_VALUES"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_limits(save, monkeypatch, limit, pack):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(CotaxaError, match="too large"):
        read_table(save(pack(CLEAN.encode())))


def test_the_limit_counts_unpacked_bytes(save, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    assert read_table(save(gzip.compress(CLEAN.encode()))).total == 3627
    with pytest.raises(CotaxaError, match="after decompression"):
        read_table(save(gzip.compress(CLEAN.encode() + b"\n" * 20_000)))


def test_cells_that_hold_only_a_format_do_not_widen_a_sheet(workbook):
    path = workbook(Sheet=[["OTU", "A", "B"], ["x", 1, None], ["y", 2, 5]])
    book = openpyxl.load_workbook(path)
    for cell in ("C2", "XFD1", "XFD2", "XFD3", "XFD1048576"):
        book.active[cell].font = openpyxl.styles.Font(bold=True)
    book.active["XFC3"] = " "
    book.save(path)
    with opened(path) as file:
        rows = [row.texts for row in sheets_of(file)[0].rows()]
    assert rows == [["OTU", "A", "B"], ["x", "1"], ["y", "2", "5"]]
