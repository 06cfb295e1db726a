import codecs
import csv
import datetime as dt
import gzip
import io
import json
import random
import re

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalkit as ek
from evalkit.data import limits
from evalkit.data.readers import stream

HEADER = ["prompt", "response", "reference"]
ROWS = [
    ["Agent?", "007", "007"],
    ["Version, please", "1.10", "1.1"],
    ["Namibia; in short?", "NA", "NA"],
    ['Say "hi"\nin two lines', "None", "null"],
    ["한국의 수도는?", None, "TRUE"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in RECORDS)


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def written(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(merged=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for area in merged:
            sheet.merge_cells(area)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small file take the way of a large one."""
    monkeypatch.setattr(stream, "BLOCK_BYTES", 200)


SAME_TABLE = {
    "clean.csv": written(),
    "mark.csv": codecs.BOM_UTF8 + written().encode(),
    "windows.CSV": written().replace("\n", "\r\n"),
    "old_mac.csv": written().replace("\n", "\r"),
    "semicolons.csv": written(delimiter=";"),
    "hinted.csv": "sep=|\n" + written(delimiter="|"),
    "tabs.tsv": written(delimiter="\t"),
    "tabs.txt": written(delimiter="\t"),
    "quoted.csv": written(quoting=csv.QUOTE_ALL),
    "unended.csv": written().rstrip(),
    "blanks.csv": written([[], HEADER, ["", "", ""], *ROWS[:2], [], ["  "], *ROWS[2:], ["", "", ""]]),
    "title.csv": "Answers, March\n\n" + written(delimiter=";"),
    "padded_title.csv": written([["Answers", "", ""], ["Exported", "2026-03-01", ""], HEADER, *ROWS]),
    "two_headers.csv": written([["Input", "Output", ""], HEADER, *ROWS]),
    "spaces.csv": written([[" prompt", "response\xa0", " reference "], *ROWS]),
    "trailing.csv": written([[*row, ""] for row in [HEADER, *ROWS]]),
    "trailing_rows.csv": written([HEADER, *([*row, ""] for row in ROWS)]),
    "joined.csv": written([HEADER, *ROWS[:2]]) + "\ufeff" + written([HEADER, *ROWS[2:]]),
    "zipped.csv.gz": gzip.compress(written().encode()),
    "lines.jsonl": LINES,
    "windows.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines.json": LINES,
    "lines.ndjson.gz": gzip.compress(LINES.encode()),
    "list.json": json.dumps(RECORDS, indent=2),
    "list.jsonl": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"version": 1, "rows": RECORDS}),
    "lists.json": json.dumps({name: [row[name] for row in RECORDS] for name in HEADER}),
    **{f"{how}.json": pd.DataFrame(RECORDS).to_json(orient=how) for how in ("columns", "split", "index")},
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_a_file_gives_the_same_table_however_it_was_saved(file, name):
    frame = ek.read(file(name, SAME_TABLE[name]))
    assert (list(frame.columns), cells(frame)) == (HEADER, ROWS)


def test_parquet_and_excel_give_that_table_too(tmp_path, workbook):
    pd.DataFrame(RECORDS, index=[9, 4, 7, 1, 0]).to_parquet(tmp_path / "rows.parquet")
    book = workbook(notes=[["Read me first"]], data=[["Answers"], [], *([None, *row] for row in [HEADER, *ROWS])])
    for path in (tmp_path / "rows.parquet", book):
        frame = ek.read(path)
        assert (list(frame.columns), cells(frame)) == (HEADER, ROWS)


def test_a_path_scores_as_its_rows_do(file):
    from_file = ek.evaluate(file("rows.csv", written([["Prompt", "RESPONSE ", "Reference"], *ROWS])), "exact_match")
    assert from_file.table["exact_match/score"].fillna(-1).tolist() == [1, 0, 1, 0, -1]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('prompt, response\nHi, "Hello, you"\nBye,"Bye, you"\n', [["Hi", "Hello, you"], ["Bye", "Bye, you"]]),
        ("prompt,response\nHi, indented\n", [["Hi", " indented"]]),
        ('prompt\tresponse\nQuote\t"To be," he said\n', [["Quote", '"To be," he said']]),
        ('prompt,response\nSize,a 5" nail\nMore,a 6" nail\n', [["Size", 'a 5" nail'], ["More", 'a 6" nail']]),
        ("q,a\nquestion,answer\nx,y\n", [["question", "answer"], ["x", "y"]]),
        ('response\na; b\n""\n\nc\n', [["a; b"], [None], ["c"]]),
        (",response\n0,a\n1,b\n", [["0", "a"], ["1", "b"]]),
        ("prompt,response\nLong," + "word " * 500_000 + "\n", [["Long", "word " * 500_000]]),
    ],
    ids=range(8),
)
def test_csv_as_people_type_it(file, content, rows):
    assert cells(ek.read(file("typed.csv", content))) == rows


@pytest.mark.parametrize("seed", range(25))
def test_any_cells_survive_a_csv(file, small_blocks, seed):
    rng = random.Random(seed)
    rows = [
        [f"q{n}", *("x" + "".join(rng.choices("a ,;\t\"\n'\\é", k=rng.randrange(60))) for _ in "ab")] for n in range(30)
    ]
    text = written([HEADER, *rows], delimiter=rng.choice(",;\t"), lineterminator=rng.choice(["\n", "\r\n"]))
    assert cells(ek.read(file("fast.csv", text))) == rows
    assert cells(ek.read(file("careful.csv", text + " \n"))) == rows  # Arrow refuses the line of spaces.


def random_value(rng, depth=2):
    scalars = ["2024-01-01", "007", "\ud83d", 1, 2**53 + 1, 10**30, 0.5, True, None]
    kind = rng.randrange(4 if depth else 2)
    if kind == 2:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {rng.choice("abc"): random_value(rng, depth - 1)} if kind == 3 else rng.choice(scalars)


@pytest.mark.parametrize("seed", range(40))
def test_a_large_json_lines_file_keeps_every_value(file, small_blocks, monkeypatch, seed):
    monkeypatch.setattr("evalkit.data.readers.json_rows._SAMPLE_BYTES", 10)
    monkeypatch.setattr("evalkit.data.frames._LARGE_COLUMN_BYTES", 0)
    rng = random.Random(seed)
    usual = {name: random_value(rng) for name in "xy"} | {"day": "2024-01-01", "chat": [{"role": "user", "n": 1}]}
    rows = [usual | ({rng.choice("xyz"): random_value(rng)} if rng.random() < 0.05 else {}) for _ in range(40)]
    frame = ek.read(file("large.jsonl", "".join(json.dumps(row) + "\n" for row in rows)))
    for name in frame:
        found = [None if cell is pd.NA or cell != cell else cell for cell in frame[name].tolist()]
        assert found == [row.get(name) for row in rows]


def test_json_keeps_long_integers_and_half_an_emoji(file):
    frame = ek.read(
        file("odd.jsonl", f'{{"id": {2**60 + 1}, "reference": {10**30}}}\n{{"response": "\\ud83d", "n": NaN}}')
    )
    assert cells(frame) == [[2**60 + 1, 10**30, None, None], [None, None, "\ud83d", None]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'Title\n\nprompt,response\n"a\nb",c\nd,e,f\n', "Line 6 of 'a.csv' has 3 cells.*double quotes"),
        ("a.csv", "prompt,response\na,b\nc\n", "Line 3 of 'a.csv' has 1 cell"),
        ("a.csv", 'prompt,response\na,b\nc,"open\nd,e\n', "Line 3 .* not closed"),
        ("a.csv", 'prompt,response\na,"open\nc,"d"\ne,f\n', "Line 2 .* not closed"),
        ("a.csv", "response,response\na,b\n", "Two columns of 'a.csv' are named 'response'"),
        ("a.csv", " \n", "empty"),
        ("a.csv", "response\ncafé\n".encode("cp1252"), "encoding="),
        ("a.csv", written().encode("utf-16"), "encoding="),
        ("a.csv", "response\nplain\n".encode("utf-16-le"), "encoding="),
        ("a.csv", b"response\n" + b"plain\n" * 300_000 + b"caf\xe9\n", "encoding="),
        ("a.csv.gz", gzip.compress(written().encode())[:-12], "cut short"),
        ("a.jsonl", LINES + '\n{"response": "cut', "Line 7 of 'a.jsonl' is not valid JSON"),
        ("a.jsonl", LINES + "null\n", "Line 6 .* not a row"),
        ("a.jsonl", LINES + "[1]\n", "Line 6 .* not a row"),
        ("a.jsonl", LINES.encode() + b'{"response": "caf\xe9"}\n', "encoding="),
        ("a.jsonl", LINES + '{"history": ' + "[" * 101 + "]" * 101 + "}", "'history' in data row 6 .* 100 levels"),
        ("a.jsonl", LINES + '{"history": ' + "[" * 10**5 + "]" * 10**5 + "}", "Line 6 .* 100 levels"),
        ("a.json", '[\n{"response": "a"},\n]', "Line [23] of 'a.json' is not valid JSON"),
        ("a.json", '[{"response": "a"}, 4]', "Entry 2"),
        ("a.json", '{"train": [{"a": 1}], "test": [{"a": 2}]}', "one table"),
        ("a.json", "[" * 10**5, "100 levels"),
        ("a.parquet", "PAR1 and no more", "not Parquet"),
        ("a.xlsx", written(), "not a workbook"),
        ("a.docx", "", "format"),
    ],
    ids=range(24),
)
@pytest.mark.parametrize("block", [200, stream.BLOCK_BYTES])
def test_what_cannot_be_read_is_refused_with_its_cause(file, monkeypatch, block, name, content, message):
    monkeypatch.setattr(stream, "BLOCK_BYTES", max(block, len(content) // 50))
    path = file(name, content)
    with pytest.raises(ek.InputError, match=message) as refusal:
        ek.read(path)
    assert str(path.parent) not in str(refusal.value)


def test_a_cell_past_the_limit_is_refused(file):
    with pytest.raises(ek.InputError, match=r"Line 3 .* 50,000,000 characters"):
        ek.read(file("huge.csv", "response\nshort\n" + "x" * (limits.MAX_CELL + 1)))


def test_nesting_up_to_the_limit_is_scored(file):
    path = file("deep.jsonl", '{"response": "a", "reference": "a", "context": ' + "[" * 100 + "]" * 100 + "}")
    assert ek.evaluate(path, "exact_match").metrics["exact_match/mean"] == 1


def test_a_missing_file_suggests_its_neighbour(file):
    with pytest.raises(ek.InputError, match=re.escape("Did you mean 'answers.csv'")):
        ek.read(file("answers.csv", "").with_name("answer.csv"))


@pytest.mark.parametrize("encoding", ["cp949", "utf-16"])
def test_a_named_encoding_is_used(file, small_blocks, encoding):
    assert cells(ek.read(file("a.csv", written().encode(encoding)), encoding=encoding)) == ROWS
    assert cells(ek.read(file("a.jsonl", LINES.encode(encoding)), encoding=encoding)) == ROWS


def test_a_workbook_shows_its_values_as_text(workbook):
    values = [4, 4.5, 0.1 + 0.2, True, dt.datetime(2026, 3, 1), dt.time(9, 30), "007"]
    frame = ek.read(workbook(data=[["prompt", "reference"], *(["q", value] for value in values)]))
    assert frame["reference"].tolist() == ["4", "4.5", "0.3", "TRUE", "2026-03-01", "09:30:00", "007"]


def test_a_merged_prompt_belongs_to_each_of_its_rows(workbook):
    path = workbook(["A2:A3"], data=[["prompt", "response"], ["Hi", "a"], [None, "b"], [None, "c"]])
    assert cells(ek.read(path)) == [["Hi", "a"], ["Hi", "b"], [None, "c"]]


def test_two_sheets_of_data_need_a_choice(workbook):
    path = workbook(old=[["response"], ["a"]], new=[["response"], ["b"]])
    with pytest.raises(ek.InputError, match=r"'old', 'new'.*sheet="):
        ek.read(path)
    assert cells(ek.read(path, sheet="new")) == cells(ek.read(path, sheet=1)) == [["b"]]


def test_parquet_gives_lists_and_adds_no_arguments(tmp_path):
    calls = [[{"name": "a", "arguments": {"city": "Oslo"}}], [{"name": "b", "arguments": {"days": 2}}], None]
    table = pa.table({"tool_calls": calls, "context": [["a", "b"], [], None], "id": [2**60 + 1, None, 3]})
    pq.write_table(table, tmp_path / "calls.parquet")
    assert cells(ek.read(tmp_path / "calls.parquet")) == [
        [calls[0], ["a", "b"], 2**60 + 1],
        [calls[1], [], None],
        [None, None, 3],
    ]


@pytest.mark.parametrize(
    ("column", "text", "value"),
    [
        ("history", '[{"role": "user", "content": null}]', [{"role": "user", "content": None}]),
        ("History", "[{'role': 'user', 'content': \"It's\"}]", [{"role": "user", "content": "It's"}]),
        (
            "tool_calls",
            "[{'n': -1, 'x': array(['a', 'b'], dtype=object)}\n {'ok': True}]",
            [{"n": -1, "x": ["a", "b"]}, {"ok": True}],
        ),
        ("contexts", "['one two' \"it's\"\n 'three']", ["one two", "it's", "three"]),
        ("references", '["a", "b"]', ["a", "b"]),
        ("context", "[1] Smith, 2020 [2]", None),
        ("context", "[1, 2]", None),
        ("context", "['a' 'b' ... 'z']", None),
        ("history", "[__import__('os').getcwd()]", None),
        ("history", "[" * 5000 + "]" * 5000, None),
        ("response", '["a", "b"]', None),
        ("prompt", '["a", "b"]', None),
        ("notes", '["a", "b"]', None),
    ],
    ids=range(13),
)
def test_text_becomes_a_list_only_where_the_role_is_one(file, column, text, value):
    frame = ek.read(file("a.csv", written([["id", column], ["1", text], ["2", ""], ["3", "plain"]])))
    assert cells(frame[[column]]) == [[value or text], [None], ["plain"]]


def test_a_sheets_reference_is_a_list_of_answers_unless_the_answers_are_lists(file):
    def scores(*rows):
        path = file("a.csv", written([["said", "reference"], *rows]))
        return ek.evaluate(path, "exact_match", columns={"response": "said"}).table["exact_match/score"].tolist()

    assert scores(["Paris", "['paris', 'Paris']"], ["Rome", '["Oslo"]']) == [1, 0]
    assert scores(['["a", "b"]', '["a", "b"]'], ["a", '["a", "b"]']) == [1, 0]
    assert scores(["a", '["a", "b"]'], ["b", "b"]) == [0, 1]
