import argparse
import pickle

import pandas as pd
import pytest

from cotaxa import CotaxaError, read_table
from cotaxa.cli import inspect
from cotaxa.study.candidates import candidate_columns
from cotaxa.study.dataset import Dataset
from cotaxa.study.joining import join_tables
from cotaxa.tables.filters import apply_filters

TABLE = "OTU,A,B,C\nx,1,2,4\ny,4,5,6\n"

SAME = {
    "shuffled, with a spare row": "sample_id,diet\nC,\nD,fish\nB,None\nA,NA\n",
    "qiime 2": "# by hand\n#SampleID\tdiet\n#q2:types\tcategorical\nA\tNA\n# later\nB\tNone\nC\n",
    "ids last": "diet;mouse\nNA;A\nNone;B\n;C\n",
    "decimal commas": "id;diet;bmi\nA;NA;22,5\nB;None;19,1\nC;;20,0\n",
    "title": "Diets of the mice\n\nmouse,diet\nA,NA\nB,None\nC,\n",
    "R write.csv": '"","diet"\n"A","NA"\n"B","None"\n"C",""\n',
    "R write.table": '"diet"\n"A"\t"NA"\n"B"\t"None"\n"C"\t""\n',
    "R row numbers": '"","Run","diet"\n"1","A",NA\n"2","B",None\n"3","C",\n',
    "spaces and case": "SAMPLE NAME , Diet \n a , NA\nB ,None \nC,\n",
    "text over two lines": 'id,diet,note\nA,NA,"one,\ntwo"\nB,None,\nC,,\n',
}


@pytest.mark.parametrize("way", SAME)
def test_the_same_metadata_however_it_is_saved(save, way):
    table = read_table(save(TABLE), save(SAME[way], "m.txt"))
    assert table.has_metadata.all()
    assert table.column("diet").dropna().to_dict() == {"A": "NA", "B": "None"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,diet\nLIB-1,x\nLIB-2,y\n", "m.txt: The metadata matches no sample.*'LIB-1'.*'A'"),
        ("id,diet\nA,x\nA,y\n", "Duplicate.*'A'"),
        ("id,diet,diet\nA,x,y\nB,x,y\n", "Two columns are named 'diet'"),
        ("id,diet\nA,x\nB,fish, meat\nC,y\n", "Line 3 has more cells"),
        ("A,x\nB,y\nC,y\n", "No header"),
    ],
)
def test_faulty_metadata(save, text, message):
    with pytest.raises(CotaxaError, match=message):
        read_table(save(TABLE), save(text, "m.txt"))


def test_numbers_in_other_columns_are_not_taken_for_ids(save):
    path = save("OTU,1,2,3\nx,1,2,4\ny,4,5,6\n")
    table = read_table(path, save(",sample_id,diet\n1,3,c\n2,1,a\n3,9,z\n", "m.csv"))
    assert table.column("diet").dropna().to_dict() == {"1": "a", "3": "c"}
    with pytest.raises(CotaxaError, match="matches no sample"):
        read_table(path, save("mouse,cage\nm1,1\nm2,1\nm3,2\n", "m.csv"))
    with pytest.raises(CotaxaError, match="matches no sample"):
        read_table(path, save("id,diet\n01,a\n02,b\n", "m.csv"))


def test_ids_that_r_rewrote_are_matched_and_stated(save):
    table = read_table(save("OTU,X1.a,B\nx,1,2\ny,4,5\n"), save("id,g\nB,y\n1-a,x\n", "m.csv"))
    assert list(table.column("g")) == ["x", "y"]
    assert any("'1-a' was matched to the table's 'X1.a'" in note for note in table.notes)


def test_a_space_that_does_not_break_matches_a_plain_one(save):
    table = save("OTU,day 1,day 2,day 3\nx,1,2,4\ny,4,5,6\n")
    table = read_table(table, save("id,diet\nday\xa01,a\nday 2,b\nday  3,c\n", "m.txt"))
    assert list(table.column("diet")) == ["a", "b", "c"]


def test_values_typed_another_way(save):
    text = "id;bmi;diet;genotype;dose\nA;22,5;Fish;Aa;1,500\nB;19;fish;aa;20\nC;NA;fish;AA;3\n"
    table = read_table(save(TABLE), save(text, "m.csv"))
    assert table.metadata.to_dict("list") == {
        "bmi": ["22.5", "19", "NA"],
        "diet": ["fish"] * 3,
        "genotype": ["Aa", "aa", "AA"],
        "dose": ["1,500", "20", "3"],
    }
    assert sum("In metadata column" in note for note in table.notes) == 4


@pytest.mark.parametrize(("ph", "first"), [("5,4", "1902"), ("5.4", "1.902")])
def test_the_decimal_mark_of_other_columns_settles_a_point(save, ph, first):
    text = f"id;ph;weight\nA;{ph};1.902\nB;7;823\nC;6;2.899\n"
    assert read_table(save(TABLE), save(text, "m.csv")).column("weight").iloc[0] == first


def test_missing_values_that_qiime_declares(save):
    text = "id,a,b\n#q2:missing,INSDC:missing,blank\nA,not provided,missing\nB,NA,x\nC,missing,\n"
    table = read_table(save(TABLE), save(text, "m.csv"))
    assert table.metadata.fillna("").to_dict("list") == {
        "a": ["", "NA", ""],
        "b": ["missing", "x", ""],
    }


def test_public_notes_and_unused_columns_show_no_one(save):
    text = "Reads of Smith1\nOTU,Smith1,Smith2,Smith3,Smith4\nx,1.500,2,4,0\ny,4,5,6,0\nz,1,1,1,0\n"
    rows = "id,name,diet\nsmith1,Jones,a\nSmith2,jones,b\nSmith9,Jones,a\nSmith4,Jones,b\n"
    table = read_table(save(text), save(rows, "m.csv"))
    table, ledger = apply_filters(table, [{"drop": {"sample_id": "Smith2"}}])
    assert sum("Smith" in note for note in table.notes) == 5
    public = " ".join([*table.with_public_notes().notes, *ledger["step"]]).lower()
    assert "smith" not in public and "jones" not in public
    assert b"ones" not in pickle.dumps(table.keep_metadata(["diet"]))
    assert table.dropped.to_numpy().tolist() == [
        [ledger["step"][1], "sample", "Smith2"],
        [ledger["step"][2], "sample", "Smith4"],
    ]


def test_columns_that_could_play_a_part():
    people = [f"p{at}" for at in range(12) for _ in range(3)]
    metadata = pd.DataFrame({"who": people, "week": ["0", "2", "8"] * 12, "lab": "one"}).assign(
        age=[str(20 + at // 3) for at in range(36)],
        arm=["a"] * 18 + ["b"] * 18,
        barcode=[f"x{at}" for at in range(36)],
    )
    assert candidate_columns(metadata) == {
        "subject": ["who"],
        "group": ["week", "arm"],
        "time": ["week"],
        "covariate": ["who", "week", "age", "arm"],
    }


def test_inspect_states_what_was_assumed_and_what_is_missing(save, capsys):
    parser = argparse.ArgumentParser()
    inspect.add_arguments(parser)
    words = [save(TABLE + "Total,5,7,10\n"), "--metadata", save("id,diet\nA,x\nB,x\n", "m.csv")]
    inspect.run(parser.parse_args(list(map(str, words))))
    shown = capsys.readouterr().out
    for part in (
        "3 samples x 2 taxa, counts",
        "'diet': 'x' 2",
        "Taxa are in rows",
        "'Total'",
        "--group",
    ):
        assert part in shown
    assert "No metadata for 1 of the 3 samples: 'C'." in shown


@pytest.mark.parametrize("step", [1, -1], ids=["ids first", "ids last"])
def test_qiime_types_make_categories_of_codes(save, step):
    text = "id\tdiet\tdose\n#Q2:Types\tCategorical\tnumeric\nA\t10\t10\nB\t\t1\nC\t2\t2\n"
    text = "\n".join("\t".join(line.split("\t")[::step]) for line in text.splitlines())
    table = read_table(save(TABLE), save(text, "m.tsv"))
    typed = Dataset.of(table, covariates=["diet", "dose"]).design.covariates
    assert list(typed["diet"].cat.categories) == ["2", "10"]
    assert typed["diet"].isna().tolist() == [False, True, False]
    assert typed["dose"].tolist() == [10, 1, 2]
    assert not any("lacks" in note for note in table.notes)


@pytest.mark.parametrize("is_ordered", [False, True])
def test_declared_levels_survive_filters_joins_and_pickles(save, is_ordered):
    diet = pd.Categorical([1, 2, 3], [9, 3, 1, 2], is_ordered)
    table = read_table(save(TABLE), pd.DataFrame({"diet": diet}, list("ABC")))
    other = read_table(save(TABLE), pd.DataFrame({"diet": ["1"]}, ["A"]))
    table = apply_filters(table, [{"drop": {"diet": 2}}])[0]
    joined = pickle.loads(pickle.dumps(join_tables({"a": other, "b": table})))
    typed = Dataset.of(joined, covariates=["diet"]).design.covariates["diet"]
    assert typed.to_dict() == {"A": "1", "C": "3"}
    assert (list(typed.cat.categories), typed.cat.ordered) == (["3", "1"], is_ordered)
