"""Excel, JSON and Feather files, in the shapes that programs and exchanges give them."""

import datetime as dt
import gzip
import json
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import neurotrade as nt
from neurotrade.market.reading import documents, frames, reader
from neurotrade.market.reading import rows as reading_rows

BARS = nt.synthetic.random_walk(40, start="2024-03-07", digits=2, price=2345, symbol=None)
FRAME = BARS.to_frame()[["open", "high", "low", "close", "volume"]]
FRAME.index = FRAME.index.astype("M8[ns]")  # pandas 2 writes wrong epochs of other units
HEADER = ["Date", "Open", "High", "Low", "Close", "Volume"]
ROWS = [[bar.time.item(), *bar[1:]] for bar in BARS]
EPOCHS = [[int(seconds), *bar[1:]] for seconds, bar in zip(BARS.seconds, BARS, strict=True)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bars"


def assert_reads(path, **options):
    bars = nt.read_bars(path, **options)
    for name in ("time", *FRAME):
        assert_array_equal(getattr(bars, name), getattr(BARS, name), err_msg=name)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *ROWS],
        ROWS,
        [["Gold, hourly"], [], ["Made", dt.date(2024, 5, 1)], HEADER, *ROWS, [], ["Total", 1, 2]],
        [[], *([None, None, *row] for row in (HEADER, *ROWS))],
        [["Date", "Time", *HEADER[1:]], *([t.date(), t.time(), *rest] for t, *rest in ROWS)],
        [HEADER, *([t - dt.timedelta(milliseconds=3), *rest] for t, *rest in ROWS)],
        [
            HEADER,
            *([f"{t:%d.%m.%Y %H:%M}", *(f"{x}".replace(".", ",") for x in r)] for t, *r in ROWS),
        ],
        [[",".join(map(str, row))] for row in (HEADER, *ROWS)],
        [[*HEADER, "A\nnote"], *([*row, 'a 5" disk,\ttwo\nlines'] for row in ROWS)],
    ],
    ids=["plain", "no header", "titles", "indented", "clock", "rounded", "text", "pasted", "notes"],
)
def test_sheets_as_people_fill_them(path, rows, monkeypatch):
    monkeypatch.setattr(documents, "_BLOCK_ROWS", 30)
    assert_reads(workbook(path, About=[["From my broker"]], Prices=rows))


def test_a_choice_between_sheets_is_asked_for(path):
    workbook(path, Silver=[HEADER, *ROWS[:20]], Gold=[HEADER, *ROWS])
    with pytest.raises(nt.InputError, match="bars in 'Silver', 'Gold'.*--sheet Silver"):
        nt.read_bars(path)
    assert_reads(path, sheet="Gold")
    with pytest.raises(nt.InputError, match="Unknown sheet 'Tin'"):
        nt.read_bars(path, sheet="Tin")


def test_a_sheets_fault_is_named_with_its_row(path):
    rows = [[], ["Gold"], HEADER, *ROWS[:5], [ROWS[5][0], "closed", *ROWS[5][2:]], *ROWS[6:]]
    with pytest.raises(nt.InputError, match="open of row 9 is 'closed'"):
        nt.read_bars(workbook(path, Prices=rows))
    with pytest.raises(nt.InputError, match="In 'Prices': Found no column for the close"):
        nt.read_bars(workbook(path, Prices=[HEADER[:4], *(row[:4] for row in ROWS)]))


def test_a_cell_in_a_sheets_far_corner_takes_no_memory(path):
    book = openpyxl.load_workbook(workbook(path.with_suffix(".xlsx"), Prices=[HEADER, *ROWS]))
    book["Prices"]["XFD1048576"] = "x"
    book.save(path)
    with pytest.raises(nt.InputError, match="Cell limit exceeded"):
        nt.read_bars(path)


@pytest.mark.parametrize("dates", ["iso", "epoch"])
@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "values"])
@pytest.mark.filterwarnings("ignore:.*epoch")
def test_every_orient_of_pandas(path, orient, dates):
    dates = "iso" if orient == "table" else dates
    FRAME.reset_index().to_json(path, orient=orient, date_format=dates)
    assert_reads(path)
    if orient not in ("records", "values"):  # which leave the index out
        FRAME.to_json(path, orient=orient, date_format=dates, indent=2)
        assert_reads(path)


def records(names, rows=EPOCHS):
    return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.mark.parametrize(
    "value",
    [
        [[t * 1000, *map(str, rest), t * 1000 + 3_599_999, "9.5", 12] for t, *rest in EPOCHS],
        {
            "error": [],
            "result": {"X": [[*row[:5], row[4], row[5], 7] for row in EPOCHS], "last": 1},
        },
        {"result": {"list": [[*map(str, row)] for row in EPOCHS[::-1]]}, "retExtInfo": {}},
        {"ticker": "GLD", "results": records("tohlcv"), "links": [{"next": None}]},
        {"s": "ok", **dict(zip("tohlcv", zip(*EPOCHS, strict=True), strict=True))},
        {
            "candles": [
                {"time": r[0], "volume": r[5], "mid": records("ohlc", [r[1:5]])[0]} for r in EPOCHS
            ]
        },
        {
            "Meta Data": {"1. Information": "Prices"},
            "Time Series": {
                str(row[0]): {f"{n}. {HEADER[n]}": str(row[n]) for n in range(1, 6)} for row in ROWS
            },
        },
        [HEADER, *EPOCHS],
    ],
    ids=["Binance", "Kraken", "Bybit", "Polygon", "arrays", "OANDA", "Alpha Vantage", "header"],
)
def test_json_as_exchanges_send_it(path, value):
    path.write_text(json.dumps(value))
    assert_reads(path)


def test_json_lines_packed_or_not(path):
    text = "\n".join(map(json.dumps, records(HEADER))) + "\n\n"
    for content in (text.encode("utf-8-sig"), gzip.compress(text.encode())):
        path.write_bytes(content)
        assert_reads(path)


def test_faults_of_json_are_named(path):
    path.write_text(json.dumps({"GOLD": EPOCHS, "TIN": EPOCHS[:20]}))
    with pytest.raises(nt.InputError, match="bars in 'GOLD', 'TIN'"):
        nt.read_bars(path)
    assert_reads(path, sheet="GOLD")
    path.write_text(json.dumps(EPOCHS, indent=1)[:-20])
    with pytest.raises(nt.InputError, match=r"JSON file is damaged or cut off .*line \d+"):
        nt.read_bars(path)
    path.write_text(json.dumps([[t, low, h, o, c, v] for t, o, h, low, c, v in EPOCHS]))
    with pytest.raises(nt.InputError, match="--columns"):
        nt.read_bars(path)
    assert_reads(path, columns="time,low,high,open,close,volume")


KEYS = st.sampled_from([*HEADER, "data", "columns", "index", "0", ""])
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | KEYS | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(KEYS, inner, max_size=6),
)


@settings(max_examples=150)
@given(
    st.lists(VALUES)
    | st.fixed_dictionaries(dict.fromkeys(HEADER, st.lists(VALUES, min_size=1, max_size=1)))
)
def test_other_json_is_refused(path, value):
    path.write_text(
        json.dumps([value, "no bar"] if isinstance(value, list) else value | {"Low": [0]})
    )
    with pytest.raises(nt.InputError):
        nt.read_bars(path)


def write_stream(path):
    table = pa.Table.from_pandas(FRAME)
    with pa.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table, max_chunksize=7)


WRITERS = [FRAME.reset_index().to_feather, FRAME.to_parquet, write_stream]


@pytest.mark.parametrize("write", WRITERS, ids=["Feather", "Parquet", "stream"])
def test_arrows_files(path, write, monkeypatch):
    monkeypatch.setattr(frames, "_BLOCK_ROWS", 30)
    write(path)
    assert_reads(path)
    path.write_bytes(path.read_bytes()[:-150])
    with pytest.raises(nt.InputError, match="damaged or cut off"):
        nt.read_bars(path)


def test_a_packed_table_past_the_limit_is_refused_unread(path, monkeypatch):
    monkeypatch.setattr(reading_rows, "MAX_FILE_BYTES", 100_000)
    FRAME.iloc[np.zeros(10_000, int)].reset_index().to_feather(path)
    assert path.stat().st_size < 100_000
    with pytest.raises(nt.InputError, match="which is the limit"):
        nt.read_bars(path)


def test_documents_have_a_limit_of_their_own(path, monkeypatch):
    for module in (documents, reader):
        monkeypatch.setattr(module, "MAX_DOCUMENT_BYTES", 2**20)
    path.write_bytes(gzip.compress(b"[[" + b"1," * 2**20))
    with pytest.raises(nt.InputError, match="1 MiB, which is the limit for JSON"):
        nt.read_bars(path)
    with zipfile.ZipFile(workbook(path, Prices=ROWS), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", " " * 2**20)
    with pytest.raises(nt.InputError, match="1 MiB, which is the limit for a workbook"):
        nt.read_bars(path)
