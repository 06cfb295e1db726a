import contextlib
import dataclasses
import datetime as dt
import json
import random
import sys
import zipfile
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import evalkit as ek

STORED = Path(__file__).parents[1] / "stored" / "result-1.evalkit"
SEOUL = ZoneInfo("Asia/Seoul")
MIXED = [
    *(None, float("nan"), pd.NA, pd.NaT, True, 1, 1.0, 10**30, float("inf"), "1", "\ud83d", b"\xff"),
    *((1, [2]), {1, 2}, {1: "a", (2,): None}, {"tuple": [1]}, [{"a": (1,)}], 1j, Decimal("1.10"), UUID(int=5)),
    *(dt.date(2026, 3, 1), dt.time(9, 30), dt.datetime(2026, 3, 1, 9, tzinfo=SEOUL), dt.timedelta(1, 2, 3)),
    *(pd.Timestamp("2026-03-01 09:00:00.123456789", tz=SEOUL), pd.Timedelta(5), pd.Period("2026-03")),
    *(np.float32(0.1), np.float64(0.5), np.array([[1, 2]]), np.array(["a", None], object)),
]
COLUMNS = {
    "text": pd.array(["a", None, ""], pd.StringDtype(na_value=np.nan)),
    "nullable text": pd.array(["a", None, ""], "string[python]"),
    "half an emoji": pd.array(["\ud83d", None, ""], "string[python]"),
    "objects": np.array(["a", None, "b"], object),
    "gaps": np.array([None] * 3, object),
    "small": np.array([1, 2, 3], np.uint8),
    "float": np.array([0.1, np.nan, -np.inf], np.float32),
    "complex": np.array([1j, 2, 3]),
    "bool": [True, False, True],
    "Int64": pd.array([2**60 + 1, None, 3], "Int64"),
    "boolean": pd.array([True, None, False], "boolean"),
    "day": np.array(["2026-03-01", "NaT", "1500-01-01"], "datetime64[s]"),
    "zoned": pd.to_datetime(["2026-03-01", None, "2026-07-01"]).as_unit("us").tz_localize("Asia/Seoul"),
    "took": pd.to_timedelta([1, None, 3], "ms").as_unit("us"),
    "month": pd.array(["2026-03", None, "2026-04"], "period[M]"),
    "grade": pd.Categorical(["b", None, "a"], pd.Index(["c", "b", "a"], pd.StringDtype(na_value=np.nan)), ordered=True),
    "bins": pd.cut([1, 5, 9], [0, 4, 10]),
    "arrow": pd.arrays.ArrowExtensionArray(pa.array([[{"a": 1}], None, []])),
    "sparse": pd.arrays.SparseArray([0, 1, 0]),
    7: [1, 2, 3],
}


def again(result, tmp_path):
    result.save(tmp_path / "saved.evalkit")
    return ek.Result.load(tmp_path / "saved.evalkit")


def scored(frame):
    return ek.evaluate(frame.assign(response="a", reference="a"), "exact_match")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 4, -2, name="n"),
        pd.Index(["b", "a", "a"]),
        pd.Index([1, "a", (2, 3)], tupleize_cols=False),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["x", None]),
        pd.date_range("2026-03-01", periods=3, tz="UTC"),
        pd.CategoricalIndex(["x", "y", "x"]),
    ],
    ids=lambda index: type(index).__name__,
)
def test_every_column_and_index_keeps_its_type(tmp_path, index):
    result = scored(
        pd.DataFrame(
            {name: pd.Series(cells, dtype=getattr(cells, "dtype", None)) for name, cells in COLUMNS.items()}
        ).set_axis(index)
    )
    pd.testing.assert_frame_equal(again(result, tmp_path).table, result.table, check_exact=True, check_index_type=True)


@pytest.mark.parametrize("cells", [MIXED, *([cell, {"in": [cell]}] for cell in MIXED)], ids=range(len(MIXED) + 1))
def test_every_cell_keeps_its_type(tmp_path, cells):
    result = scored(pd.DataFrame({"mixed": np.fromiter(cells, object)}))
    assert list(map(repr, again(result, tmp_path).table["mixed"])) == list(map(repr, cells))


def test_an_object_of_the_users_own_class_is_kept_as_data(tmp_path):
    @dataclasses.dataclass
    class Source:
        page: int

    loop = []
    loop += [loop, loop]
    cells = again(scored(pd.DataFrame({"own": [Source(3), range(2), loop]})), tmp_path).table["own"].tolist()
    assert cells == [{"page": 3}, "range(0, 2)", ["...", "..."]]


def test_a_judged_result_comes_back_whole(tmp_path, server):
    server.write = lambda request: ["Is kind."]
    rows = {name: [{"id": n, "prompt": f"q{n}", "response": f"{name}{n}"} for n in range(3)] for name in "ab"}
    rows["b"][0]["response"] = None
    metrics = [ek.types.Metric(name="general_quality", guidelines="Is short."), "pairwise_quality", "fluency"]
    result = ek.evaluate(rows, metrics, columns={"id": "id"})
    loaded = again(result, tmp_path)
    pd.testing.assert_frame_equal(loaded.table, result.table)
    pd.testing.assert_frame_equal(loaded.summary, result.summary)
    for field in dataclasses.fields(result)[1:]:
        assert getattr(loaded, field.name) == getattr(result, field.name)
    assert (loaded.dataset.baseline, loaded.dataset.ids, loaded.dataset.ids_mapped) == ("a", ("id",), True)
    assert repr(loaded) == repr(result)


def test_the_file_holds_no_local_path_and_loads_without_the_users_code(tmp_path, monkeypatch):
    (tmp_path / "own_checks.py").write_text("def short(row):\n    return len(row['response']) < 5\n")
    (tmp_path / "rows.csv").write_text("prediction,groundtruth\na,x\n")
    monkeypatch.syspath_prepend(tmp_path)
    flow = ek.Flow.load(ek.flows.clone("classification_accuracy", tmp_path / "flow"))
    metrics = [ek.types.Metric(name="short", custom_function="own_checks:short"), flow]
    ek.evaluate(tmp_path / "rows.csv", metrics).save(tmp_path / "saved")
    assert tmp_path.name.encode() not in (tmp_path / "saved").read_bytes()
    monkeypatch.delitem(sys.modules, "own_checks")
    loaded = ek.Result.load(tmp_path / "saved")
    assert "short" in repr(loaded)
    assert "own_checks" not in sys.modules


def test_a_damaged_file_is_refused_or_unharmed(tmp_path):
    result = scored(pd.DataFrame({"n": range(50)}))
    result.save(path := tmp_path / "saved")
    whole, rng = path.read_bytes(), random.Random(0)
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(ek.InputError, match="'saved' is cut short or damaged"):
            ek.Result.load(path)
    for at in rng.sample(range(len(whole)), 150):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
        with contextlib.suppress(ek.InputError):
            assert ek.Result.load(path).table.equals(result.table)


def test_a_newer_or_foreign_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("result.json", json.dumps({"format": 2}))
    pd.DataFrame().to_pickle(tmp_path / "pickled")
    for name, message in {
        "newer": "format 2",
        "pickled": "not a saved result",
        "absent": "No such file",
    }.items():
        with pytest.raises(ek.InputError, match=message):
            ek.Result.load(tmp_path / name)


def test_a_save_that_fails_leaves_the_earlier_file(tmp_path):
    class Interrupts:
        def __str__(self):
            raise KeyboardInterrupt

    scored(pd.DataFrame({"n": [1]})).save(path := tmp_path / "results" / "saved")
    with pytest.raises(KeyboardInterrupt):
        scored(pd.DataFrame({"n": [Interrupts()]})).save(path)
    assert list(path.parent.iterdir()) == [path]
    assert ek.Result.load(path).table["n"].tolist() == [1]


def test_the_first_format_still_opens():
    result = ek.Result.load(STORED)
    assert result.metrics["new/exact_match/mean"] == 1
    assert result.metrics["new/general_quality/pass_rate/Is short."] == 1
    assert (result.dataset.baseline, result.records["pairwise_quality"].pairwise) == ("old", True)
    assert (result.judge, result.usage.calls, result.partial) == ("openai/scripted", 10, False)
    assert result.table["exact_match/error"].notna().tolist() == [False, False, True, False, False, False]
    assert list(map(repr, result.table["mixed"][0])) == list(map(repr, MIXED))
    for name, cells in COLUMNS.items():
        expected = pd.Series(cells, name=name, dtype=getattr(cells, "dtype", None))
        if isinstance(result.table[name].dtype, pd.StringDtype) and expected.dtype == object:
            expected = pd.Series(cells, name=name, dtype=result.table[name].dtype)  # pandas 2 infers no text type.
        pd.testing.assert_series_equal(result.table[name][:3], expected)
    assert "pairwise_quality" in result.to_html()
