import csv
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from golf.core.errors import UserError
from golf.data import records
from golf.data.reading import read_rows
from golf.data.writing import FORMAT_KEY, verl_row, write_parquet

ROWS = [{"question": "Who, Zoë?", "answer": "007"}, {"question": "Half", "answer": "1/2"}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
ASKING = [{"role": "user", "content": "Hi"}]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rows(name)

    return read


@pytest.mark.parametrize(
    ("name", "content", "last"),
    [
        ("a.jsonl", LINES, "line 2"),
        ("a.JSONL", "\ufeff" + LINES.replace("\n", "\r\n\r\n").replace("answer", "Answer "), "line 3"),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0), "line 2"),
        ("a.json", json.dumps(ROWS), "row 2"),
        ("a.json", json.dumps({"version": 1, "data": ROWS}), "row 2"),
        ("a.json", LINES, "line 2"),
        ("a.csv", 'question,answer\n"Who, Zoë?",007\nHalf,1/2\n', "row 3"),
        ("a.csv", ',question,answer,\n0,"Who, Zoë?",007,\n1,Half,1/2,\n', "row 3"),
        ("a.csv", "\ufeffSums, May;\r\n;\r\n Question ;ANSWER\r\nWho, Zoë?;007\r\n;\r\nHalf;1/2\r\n", "row 6"),
        ("a.tsv", "question\tanswer\nWho, Zoë?\t007\nHalf\t1/2", "row 3"),
        ("a.csv", "question;answer\nWho, Zoë?;007\nHalf;1/2\nTotal;7,5\n", "row 3"),
        ("a.csv", "Problem\nquestion;answer\nWho, Zoë?;007\nHalf;1/2\n", "row 4"),
        ("a.csv", "Problem;\n;\nquestion;answer\nWho, Zoë?;007\nProblem;\nQuestion;Answer\nHalf;1/2\n", "row 7"),
        ("a.csv", 'Question, set 3\nquestion,answer\n"Who, Zoë?",007\nHalf,1/2\n', "row 4"),
        ("a.csv", 'May\nquestion,answer\n"Who, Zoë?",007\nMay\nquestion,answer\nHalf,1/2\n', "row 6"),
        ("a.csv", '\ufeffquestion,answer\n"Who, Zoë?",007\n\ufeff"answer","question"\n1/2,Half\n', "row 4"),
    ],
)
def test_every_form_reads_alike(read, name, content, last):
    rows = read(name, content)
    assert [row.fields for row in rows] == ROWS
    assert rows[-1].origin == f"{name}, {last}"


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_verl_columns_in_csv(read, write):
    cell = write(ASKING).replace('"', '""')
    header = "Data Source,prompt,reward_model.ground_truth,extra_info\n"
    first, second = read("a.csv", header + f'math,"{cell}",007,"{{""index"": 3}}"\nmath,[1] is a list,1,\n')
    assert first.fields == {
        "data_source": "math",
        "prompt": ASKING,
        "reward_model": {"ground_truth": "007"},
        "extra_info": {"index": 3},
    }
    assert second.fields["prompt"] == "[1] is a list"


@given(st.lists(st.text(' ,;\t"\nab1é').filter(str.strip), min_size=2, max_size=2), st.sampled_from(",;\t"))
def test_any_cell_survives_csv(tmp_path_factory, cells, delimiter):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["question", "answer"], cells])
    assert [list(row.fields.values()) for row in read_rows(str(path))] == [cells]


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_messages_saved_as_text_are_read_in_any_format(read, tmp_path, write):
    quoting = ['[{"name": "Ann"}]', f"{write(ASKING)} What format is this?", '[{"a": 1] Mend this.']
    rows = [{"prompt": text} for text in (write(ASKING), *quoting)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    for found in (read_rows("a.parquet"), read("a.json", json.dumps(rows))):
        assert [row.fields["prompt"] for row in found] == [ASKING, *quoting]
    with pytest.raises(UserError, match="starts like JSON"):
        read("a.json", json.dumps([{"prompt": write(ASKING)[:-3]}]))


def test_a_prompt_column_of_another_name_marks_the_header(tmp_path):
    (tmp_path / "a.csv").write_text(f'Sums\nMy Text;answer\nHalf;1/2\n"{ASKING}";1\n')
    assert [row.fields["my_text"] for row in read_rows(str(tmp_path / "a.csv"), "My Text")] == ["Half", ASKING]


@pytest.mark.parametrize("delimiter", ";\t|")
def test_a_decimal_comma_is_refused_in_any_dress(read, delimiter):
    numbers = {"2,5": "2.5", "0,125": "0.125", "1.234,5": "1234.5", "1\xa0234,56": "1234.56", "1.234,567": "1234.567"}
    for dress in ("{}", "-{}", "{} €", "€{}", "EUR {}", "{}%", "{} km/h", "{} m²", "x = {}", "{}E-3", "${}$"):
        for number, meant in numbers.items():
            with pytest.raises(UserError) as error:
                read("a.csv", f"question{delimiter}answer\n?{delimiter}{dress.format(number)}")
            assert f"row 2: `{dress.format(number)}` could be one number or two" in str(error.value)
            assert f"Write `{dress.format(meant)}`" in str(error.value)
    for plain in ("1,234", "$1,234.50", "1,234,567", "2, 5", "(2,5)", "[0,1)", "1,2,3", r"\{1,2\}", "It costs 2,50 €"):
        assert read("a.csv", f"question{delimiter}answer\n?{delimiter}{plain}")[0].fields["answer"] == plain


BAD_FILES = [
    ("a.csv", 'question,answer\nRoots,"2,5"\nPrice,"2,50 €"\n', "row 3: `2,50 €` could be"),
    ("a.jsonl", LINES + '{"question": ', "line 3: not valid JSON"),
    ("a.jsonl", "[1]", "line 1: a row must be an object"),
    ("a.jsonl", '{"a": 1, "A": 2}', "two columns are named `a`"),
    ("a.jsonl", "\n", "no rows"),
    ("a.jsonl", "[" * 100_000, "nested more than"),
    ("a.jsonl", '{"a":' + "[" * 70 + "]" * 70 + "}", "nested more than"),
    ("a.jsonl.gz", gzip.compress(LINES.encode())[:-12], "Cannot read"),
    ("a.json", "[{},]", "not valid JSON"),
    ("a.json", '{"train": [], "test": []}', "cannot tell where the rows are"),
    ("a.csv", "question\nZoë".encode("cp1252"), "not UTF-8"),
    ("a.csv", "question;answer\nSum;1,234\nHalf;2,5\n", "row 3: `2,5` could be one number or two"),
    ("a.csv", "Half,1/2\n", "header"),
    ("a.csv", "question,answer,Answer\n", "two columns are named `answer`"),
    ("a.csv", "question,answer\nHow many,1,234\n", "row 2: there are more cells"),
    ("a.csv", 'question,answer\na,1\n"open,2\nb,3\n', "row 3: .*Close each quoted cell"),
    ("a.csv", "prompt\n[{'role': print(1)}]\n", "row 2: `prompt` starts like JSON"),
    ("a.parquet", "not parquet", "not a whole Parquet file"),
    ("a.ods", "", "not in a known format"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=[case[2] for case in BAD_FILES])
def test_a_bad_file_is_named(read, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}|{message} {name}"):
        read(name, content)


@pytest.mark.parametrize(("name", "content"), [("a.jsonl", LINES), ("a.json", json.dumps([{"a": "x" * 11}]))])
def test_a_row_over_the_limit_is_refused(read, monkeypatch, name, content):
    monkeypatch.setattr(records, "MAX_ROW_CHARACTERS", 10)
    with pytest.raises(UserError, match="1: the row is over the limit"):
        read(name, content)


def test_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.jsonl").write_text(LINES)
    assert len(read_rows("~/a.jsonl")) == 2
    for missing in ("~/b.csv", "~/b.parquet"):
        with pytest.raises(UserError, match="does not exist"):
            read_rows(missing)


def test_starters():
    assert read_rows("starter:math/val")[0].origin == "starter:math/val, row 1"
    with pytest.raises(UserError, match="math"):
        read_rows("starter:poems/val")


def test_parquet_round_trip(tmp_path):
    rows = [verl_row("code", ASKING, "x" * size, index=size) for size in (1, 20 * 2**20)]
    path = tmp_path / "new" / "a.parquet"
    write_parquet(rows, path)
    assert [row.fields for row in read_rows(str(path))] == rows
    assert pq.read_metadata(path).metadata[FORMAT_KEY] == b"1"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "a.parquet"
    write_parquet(ROWS, path)
    for bad in ([{"answer": 1}, {"answer": "one"}], [{"extra_info": {}}], []):
        with pytest.raises(UserError, match=r"a\.parquet"):
            write_parquet(bad, path)
    assert list(tmp_path.iterdir()) == [path]
    assert [row.fields for row in read_rows(str(path))] == ROWS


def test_a_later_format_is_refused(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS, metadata={FORMAT_KEY: "2"}), tmp_path / "a.parquet")
    with pytest.raises(UserError, match="another version"):
        read_rows(str(tmp_path / "a.parquet"))
