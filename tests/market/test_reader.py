"""The reader on made-up files: the same bars spelled in many ways, and damaged in many ways."""

import bz2
import gzip
import lzma
import re
import subprocess
import sys
import threading
import tracemalloc
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import neurotrade as nt
from neurotrade.market.reading import rows as reading_rows
from neurotrade.market.reading.tickers import symbol_in_file_name
from neurotrade.runtime import tables
from neurotrade.runtime.progress import Progress

BARS = nt.synthetic.random_walk(
    40, timeframe="H4", start="2024-03-08", digits=2, price=2345, symbol=None
)
HEADER = "Date,Open,High,Low,Close,Volume"


def strftime(moment, pattern):
    """With English words and any character, whatever the platform's locale."""
    words = {"a": moment.day_name()[:3], "b": moment.month_name()[:3], "B": moment.month_name()}
    words["p"] = "AM" if moment.hour < 12 else "PM"
    return re.sub("%(.)", lambda code: words.get(code[1]) or moment.strftime(code[0]), pattern)


def lines(time="%Y-%m-%d %H:%M:%S", number=str, delimiter=",", header=HEADER, bars=BARS):
    spell = time if callable(time) else lambda moment: strftime(moment, time)
    rows = [[spell(pd.Timestamp(bar.time)), *map(number, bar[1:])] for bar in bars]
    return [delimiter.join(row) for row in ([header.split(",")] if header else []) + rows]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        text = "\n".join(content) + "\n" if isinstance(content, list) else content
        (tmp_path / "bars").write_bytes(text.encode() if isinstance(text, str) else text)
        return nt.read_bars(tmp_path / "bars", **options)

    return read


def assert_same(bars, expected=BARS):
    for name in ("time", "open", "high", "low", "close", "volume"):
        assert_array_equal(getattr(bars, name), getattr(expected, name), err_msg=name)


@pytest.mark.parametrize(
    "time",
    [
        "%Y.%m.%d %H:%M",
        "%Y/%m/%dT%H:%M:%S.000Z",
        "%d.%m.%Y %H.%M",
        "%d/%m/%Y %H:%M",
        "%d-%m-%y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %I:%M\u202f%p",
        "%d-%b-%y %H:%M",
        "%d%b%Y %H:%M:%S",
        "%Y-%m-%d %I-%p",
        lambda t: strftime(t, "%Y-%m-%d %I:%M") + "ap"[t.hour >= 12],
        '"%a, %B %d, %Y %H:%M"',
        "%Y年%m月%d日 %H:%M",
        "%Y%m%d %H%M%S",
        "%Y/%m/%d %I:%M%p EST",
        '"%B %dth, %Y, %I:%M %p"',
        lambda t: strftime(t, f"%d/%m/%Y %I:%M:%S {'ap'[t.hour >= 12]}.\u00a0m."),
        lambda t: strftime(t, f"%Y/%m/%d {'上下'[t.hour >= 12]}午 %I:%M:%S"),
        "%Y%m%d%H%M",
        "%Y%m%d%H%M%S",
        "%Y%m%d  %H:%M:%S US/Eastern",
        lambda t: f"{t.month}/{t.day}/{t.year}" + (f" {t.hour}:00" if t.hour else ""),
        lambda t: t.tz_localize("UTC").tz_convert("America/St_Johns").isoformat(),
        lambda t: str(t.timestamp()),
        lambda t: str(t.value),
        lambda t: str(t.value // (10**6 if t.day < 12 else 10**3)),
        lambda t: f"{t.timestamp() / 86_400 + 25_569:.5f}",
    ],
)
@pytest.mark.parametrize("header", [HEADER, None])
def test_times_as_people_write_them(read, time, header):
    assert_same(read(lines(time, header=header)))


@pytest.mark.parametrize(
    "time",
    [
        "%y%m%d,%H%M%S",
        "%Y%m%d,%H%M",
        "%d/%m/%Y,%I:%M %p",
        "%Y-%m-%d 00:00:00,%H:%M",
        "%m/%d/%Y 12:00:00 AM,%H:%M",
        "%Y/%m/%d 上午 12:00:00,%H:%M",
        "%Y-%m-%d,%H",
    ],
)
def test_the_clock_in_a_column_of_its_own(read, time):
    assert_same(read(lines(time, header="date,time,o,h,l,c,v")))
    stripped = [re.sub(r",0+(\d)", r",\1", line) for line in lines(time, header=None)]
    assert_same(read(["date,time,o,h,l,c,v", *stripped]))


@pytest.mark.parametrize(
    ("header", "time"),
    [
        ("Year,Month,Day,Hour", "%Y,%m,%d,%H"),
        ("Year,Month,Day,Hour,Min,Sec", "%Y,%m,%d,%H,%M,%S"),
        ("Hour,Minute,Month,Day,Year", "%H.0,%M.0,%m.0,%d.0,%Y.0"),
        ("Tag,Monat,Jahr,Uhrzeit", "%d,%b,%y,%H:%M"),
        ("YYYY,MM,DD,HH,MM", "%Y,%m,%d,%H,%M"),
        ("Year,Month,Date,Time", "%Y,%B,%d,%H%M"),
        ("Year,Month,Day,Hour,Minute,AM/PM", "%Y,%m,%d,%I,%M,%p"),
        ("Date,Hour,Minute", "%Y-%m-%d,%H,%M"),
        ("Date,Time,AM/PM", "%m/%d/%Y,%I:%M,%p"),
        ("Date,Time", "%m/%d/%Y,%I %p"),
        ("Time,", "%m/%d/%Y %I:%M,%p"),
    ],
)
def test_a_time_in_several_columns(read, tmp_path, header, time):
    bars = BARS.shift_time("5min" if "%M" in time else "0h")
    rows = lines(time, header=f"{header},Open,High,Low,Close,Volume", bars=bars)
    for spelled in (rows, [re.sub(r"(^|,)0(\d[,.])", r"\1\2", row) for row in rows]):
        found = read(spelled)
        assert_same(found, bars)
        assert not found.extra
    assert_same(nt.Bars.from_frame(pd.read_csv(tmp_path / "bars")), bars)


@pytest.mark.parametrize("header", [HEADER, None])
def test_am_and_pm_between_spaces(read, header):
    assert_same(read(lines("%m/%d/%Y %I:%M %p", delimiter=" ", header=header)))


def test_parts_beside_a_whole_time_are_features(read):
    bars = read(lines("%Y-%m-%d %H:%M,%Y,%m,%d,%H", header="time,year,month,day,hour,o,h,l,c,v"))
    assert_same(bars)
    assert list(bars.extra) == ["year", "month", "day", "hour"]


@settings(max_examples=30)
@given(st.lists(st.floats(-1e300, 1e300), min_size=40, max_size=40), st.integers(0, 25))
def test_numbers_are_rounded_as_python_rounds_them(read, values, digits):
    for spell in (repr, f"{{:.{digits}e}}".format, lambda x: f"{x % 1e9:.{digits}f}"):
        cells = ["x", *map(spell, values)]
        bars = read([f"{row},{cell}" for row, cell in zip(lines(), cells, strict=True)])
        assert_array_equal(bars.extra["x"], [*map(float, cells[1:])])


def test_a_long_untidy_file_reads_alike_on_any_threads(read):
    bars = nt.synthetic.random_walk(9_000)
    rows = lines("%d.%m.%Y %H:%M", bars=bars)
    for place in range(8_999, 1, -700):
        rows[place:place] = ["# a note", "", HEADER]
    for threads in (1, 3):
        nt.set_threads(threads)
        assert_same(read(rows), bars)
    rows[-1] = rows[-1].replace(",", ",x", 1)
    with pytest.raises(nt.InputError, match=f"open of line {len(rows)} is 'x"):
        read(rows)


@pytest.mark.parametrize(
    ("number", "delimiter"),
    [
        ('"{:,.2f}"'.format, ","),
        ("${:,.2f}".format, "\t"),
        (lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "."), ";"),
        (lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "\u00a0"), "\t"),
        (lambda x: f"{x:_.2f}".replace("_", "'"), "|"),
        (lambda x: f'"{x}"'.replace(".", ","), ","),
        ('="{}"'.format, ";"),
        ("{:.8E}".format, ", "),
        ("{:>12}".format, " "),
    ],
)
def test_numbers_and_separators_as_people_write_them(read, number, delimiter):
    assert_same(read(lines(number=number, delimiter=delimiter)))


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: ["sep=,", "Gold, 4 hours", "Exported,2024-05-01,40", "", *rows],
        lambda rows: [rows[0], "UTC,USD,USD,USD,USD,ticks", *rows[1:]],
        lambda rows: [*rows[:9], "", "   ", ",,,,,", "# a note", *rows[9:], "Source: my broker"],
        lambda rows: ["\ufeff" + rows[0], *rows[1:9], "\ufeff" + rows[9], *rows[10:]],
        lambda rows: [*rows, "Total,1,2,3,4,5"],
        lambda rows: [*rows[:25], rows[0], *rows[20:]],
        lambda rows: [*rows, "2024-04-01 00:00:00,null,null,null,null,null"],
        lambda rows: [rows[0], *(row + "," for row in rows[1:])],
        lambda rows: [rows[0], *(f"{n},{row}" for n, row in enumerate(rows[1:]))],
        lambda rows: [rows[0], *reversed(rows[1:])],
        lambda rows: [",".join(reversed(row.split(","))) for row in rows],
        lambda rows: ["Symbol," + rows[0], *("#GOLD," + row for row in rows[1:])],
        lambda rows: [f'"{row}"' for row in rows],
        lambda rows: ["0,1,2,3,4,5", *rows[1:]],
        lambda rows: [rows[0].replace(",", ",GLD."), *rows[1:]],
        lambda rows: "\n".join([rows[0] + ",", *rows[1:]]),
        lambda rows: "\r".join(rows),
        lambda rows: "\r\r\n".join(rows),
        lambda rows: "\n".join(rows).encode("utf-16"),
        lambda rows: "\n".join(rows).encode("utf-16-le"),
        lambda rows: "\n".join(["Datum,Eröffnung,Hoch,Tief,Schluss,Volumen", *rows[1:]]).encode(
            "cp1252"
        ),
        lambda rows: gzip.compress("\n".join(rows).encode()),
        lambda rows: bz2.compress("\n".join(rows).encode()),
        lambda rows: lzma.compress("\n".join(rows).encode()),
    ],
)
@pytest.mark.parametrize("block_bytes", [400, 2**20])
def test_files_as_people_save_them(read, change, block_bytes, monkeypatch):
    monkeypatch.setattr(tables, "FIRST_BLOCK_SIZE", block_bytes)
    assert_same(read(change(lines())))


@pytest.mark.parametrize("title", range(0, 70, 7))  # which moves the end of the sampled bytes
@pytest.mark.parametrize("count", [3, 100])
def test_a_unicode_minus_is_read_as_utf8(read, count, title):
    bars = nt.synthetic.random_walk(count)
    header, *rows = lines(bars=bars)
    rows = [f"\u2212{number}.5,{row}" for number, row in enumerate(rows)]
    found = read(["#" + "a" * title, f"Change,{header}", *rows])
    assert_array_equal(found.extra["Change"], -np.arange(count) - 0.5)


def test_an_archive_gives_its_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("status.txt", "no gaps")
        archive.writestr("bars.csv", "\n".join(lines()))
    assert_same(nt.read_bars(tmp_path / "a.zip"))


def test_parquet_and_frames(tmp_path):
    bars = BARS.assign(hour=BARS.seconds // 3600 % 24, rsi=nt.indicators.rsi(BARS))
    frame = bars.to_frame()
    frame.to_parquet(tmp_path / "XAUUSD.parquet")
    stored = nt.read_bars(tmp_path / "XAUUSD.parquet")
    assert_same(stored)
    assert (stored.symbol, list(stored.extra)) == ("XAUUSD", ["hour", "rsi"])
    assert_array_equal(stored.extra["rsi"], bars.extra["rsi"])
    zoned = frame.tz_localize("UTC").tz_convert("Asia/Tokyo")
    yahoo = pd.concat({"GC=F": frame.rename_axis(None)}, axis=1).swaplevel(axis=1)
    for other in (
        zoned,
        yahoo,
        frame[::-1].reset_index().rename(columns=str.upper),
        frame.reset_index().astype(str),
        frame.set_index(bars.seconds * 1000).rename_axis("timestamp"),
        frame.convert_dtypes().assign(note="text", when=frame.index),
    ):
        assert_same(nt.Bars.from_frame(other))
    assert nt.Bars.from_frame(zoned).utc
    assert nt.Bars.from_frame(yahoo).symbol == "GC=F"
    frame.iloc[7, 3] = np.nan
    with pytest.raises(nt.InputError, match="close of row 7 is missing"):
        nt.Bars.from_frame(frame)


def test_float32_prices_keep_their_decimals():
    assert_same(nt.Bars.from_frame(BARS.to_frame().astype("float32")))


def test_a_missing_volume_is_no_error(read):
    short = [row.rsplit(",", 1)[0] for row in lines()]
    assert read(short).volume is None
    assert read([HEADER, *(row + "," for row in short[1:])]).volume is None
    bars = read([HEADER, *short[1:30], *lines()[30:]])
    assert_array_equal(bars.volume, np.where(np.arange(40) < 29, 0, BARS.volume))


def test_nameless_columns_in_another_order_are_never_misread(read):
    names = ["time", "open", "high", "low", "close", "volume"]
    for order in ([0, 3, 2, 1, 4, 5], [0, 4, 2, 3, 1, 5], [0, 1, 4, 2, 3, 5], [0, 5, 1, 2, 3, 4]):
        rows = [",".join(row.split(",")[i] for i in order) for row in lines(header=None)]
        with pytest.raises(nt.InputError, match="--columns"):
            read(rows)
        assert_same(read(rows, columns=",".join(names[i] for i in order)))


def test_unknown_names_are_settled_by_the_columns_option(read):
    rows = lines(header="when,a,b,d,e,f")
    with pytest.raises(nt.InputError, match="no column for the open, high, low, close.*--columns"):
        read(rows)
    assert_same(read(rows, columns="open=a,high=b,low=4,close=E,volume=f"))
    assert read(rows, columns=["time", "open", "high", "low", "close", "-"]).volume is None
    assert read(lines(), columns={"volume": None}).volume is None


def test_a_doubtful_comma_is_settled_by_the_decimal_option(read):
    rows = lines(number=lambda x: f'"{int(x):,}"')
    with pytest.raises(nt.InputError, match="--decimal"):
        read(rows)
    assert_array_equal(read(rows, decimal=".").close, np.floor(BARS.close))
    assert_array_equal(read(rows, decimal=",").close, np.floor(BARS.close) / 1000)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (0, "2024-02-30 10:00:00", "date of line {}, '2024-02-30'"),
        (0, "2024-03-20 25:00:00", "time of line {}, '25:00:00'"),
        (0, "2024-03-20 10:00:00+02:00", "no offset from UTC"),
        (0, "2024-03-20 14:00-15:00", "time of line {}, '14:00-15:00'"),
        (0, "2024-03-20 10:00+02:60", "time of line {}, '10:00+02:60'"),
        (0, "", "date of line {}"),
        (0, "#VALUE!", "date of line {}"),
        (1, "", "open of line {} is missing"),
        (2, "1e30", "high of line {} is 1e+30"),
        (3, "0", "low of line {} is 0"),
        (4, "inf", "close of line {} is"),
        (4, "23450", "close of line {} (23450.0) lies far outside"),
        (4, "2345,5", "Line {} has 7 fields"),
        (4, '"2345.5', "Line {} is incomplete"),
        (4, '23"45.5', "Line {} is incomplete"),
        (4, '"2345"5', "close of line {} is"),
        (0, "2024-03-", "date of line {}"),
        (0, "2024-03-20 130", "time of line {}"),
        (5, "-3", "volume of line {} is -3"),
        (5, "lots", "volume of line {} is 'lots'"),
    ],
)
@pytest.mark.parametrize("row", [1, 33])
def test_a_bad_cell_is_named_with_its_line(read, monkeypatch, column, cell, message, row):
    monkeypatch.setattr(tables, "FIRST_BLOCK_SIZE", 900)
    rows = [line.split(",") for line in lines()]
    rows[row][column] = cell
    rows.insert(1, [])
    with pytest.raises(nt.InputError, match=re.escape(message.format(row + 2))):
        read(list(map(",".join, rows)))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ([HEADER], {}, "header but no bars"),
        ([HEADER, "2024-03-08,,,,,1", "1709856000,,,,,1"], {}, "every row is empty"),
        (['{"time": 1, "open": 2}'], {}, "JSON holds no table"),
        (["<html><table>"], {}, "not a CSV"),
        (gzip.compress(b"x" * 999, mtime=0)[:-9], {}, "cut off"),
        (b"PAR1 and no more", {}, "Parquet file is damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), {}, "spreadsheet"),
        (lines(header="Date,Open,High,Low,Close,Close"), {}, "both look like the close"),
        (lines("%m.%d.%Y %H:%M"), {}, "--date-order mdy"),
        ([HEADER + ",Spread", *(row + ",0.0002" for row in lines()[1:])], {}, "in points"),
        (lines(), {"date_order": "dym"}, "Unknown date_order"),
        (lines(), {"encoding": "klingon"}, "Unknown encoding"),
        (lines(), {"columns": "close=Last"}, "no column 'Last'"),
        (lines(), {"timezone": "Europe/Athens"}, "--source-timezone"),
        (lines(), {"source_timezone": "Mars"}, "Unknown time zone"),
    ],
)
def test_refusals_name_the_cause(read, content, options, message):
    with pytest.raises(nt.InputError, match=message):
        read(content, **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(nt.InputError, match="nothing.csv: There is no such file"):
        nt.read_bars(tmp_path / "nothing.csv")


def test_a_new_york_close_clock(read):
    bars = read(lines(), source_timezone="UTC", timezone="America/New_York", shift="7h")
    assert set((bars.seconds - BARS.seconds)[[0, -1]] / 3600) == {2, 3}


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("EURUSD_H1_202201030000_202406112300.csv", "EURUSD"),
        ("EURUSD60.csv", "EURUSD"),
        ("EURUSD_i_M15_2022.csv", "EURUSD"),
        ("DAT_MT_EURUSD_M1_202011.csv", "EURUSD"),
        ("XAUUSDM15.csv", "XAUUSD"),
        ("usdjpyh1.csv", "USDJPY"),
        ("BINANCE_BTCUSDT, 1D.csv", "BTCUSDT"),
        ("EUR_GBP Historical Data.csv", "EURGBP"),
        ("GOOGL_D1.csv.gz", "GOOGL"),
        ("US500_M5.csv", "US500"),
        ("AAPL.csv", "AAPL"),
        ("gold export.csv", "GOLD"),
        ("meta.csv", None),
        ("DATA_H1.csv", None),
        ("my_bars_h1.csv", None),
    ],
)
def test_the_symbol_in_a_file_name(name, symbol):
    assert symbol_in_file_name(name) == symbol


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0", "never ends"),
        ("\n", "20,000,000 bars"),
        ("x\n", "20,000,000 bars"),
        (lines()[1] + "\n", "which is the limit"),
        (lines()[1].ljust(5_000) + "\n", "4 GiB"),
    ],
    ids=["one line", "empty lines", "notes", "bars", "long bars"],
)
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused_unread(tmp_path, row, message):
    start = gzip.compress("\n".join([*lines(), ""]).encode())
    filling = gzip.compress(row.encode() * (2**22 // len(row)))
    (tmp_path / "bomb.gz").write_bytes(start + filling * 2_000)
    tracemalloc.start()
    with pytest.raises(nt.InputError, match=message):
        nt.read_bars(tmp_path / "bomb.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_a_file_past_the_size_limit_is_not_opened(read, monkeypatch):
    monkeypatch.setattr(reading_rows, "MAX_FILE_BYTES", 2_000)
    for content in (lines(), gzip.compress("\n".join(lines()).encode())):
        with pytest.raises(nt.InputError, match="GiB, which is the limit"):
            read(content)


SCRAPS = [*'\0\t\n\r ",-./:;0e9', "nan", "1e400", "Close", "\u0663", "\ufeff", "9" * 30, "T"]
EDITS = st.tuples(
    st.floats(0, 1).map(lambda place: place**3),  # mostly near the header
    st.integers(0, 12),
    st.sampled_from(SCRAPS).map(str.encode) | st.binary(max_size=4),
)


@settings(max_examples=200)
@given(st.integers(0, 34), st.lists(EDITS, min_size=1, max_size=5), st.sampled_from([1, 1, 0.1]))
def test_a_damaged_file_is_read_or_refused_but_nothing_else(shared, read, file, edits, share):
    files = sorted([*shared.glob("dialects/*.csv"), *shared.glob("dialects/*.txt")])
    content = bytearray(files[file].read_bytes())
    del content[int(share * len(content)) :]
    for place, removed, inserted in edits:
        at = int(place * len(content))
        content[at : at + removed] = inserted
    try:
        with warnings.catch_warnings(action="ignore", category=nt.NeurotradeWarning):
            bars = read(bytes(content))
    except nt.InputError:
        return
    nt.Bars(bars.time, bars.open, bars.high, bars.low, bars.close, bars.volume, bars.spread)


def test_reading_needs_no_pandas_and_ignores_the_machines_zone(tmp_path, monkeypatch):
    (tmp_path / "bars.csv").write_text("\n".join(lines()))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    program = (
        "import sys, neurotrade as nt; bars = nt.read_bars('bars.csv')['2024-03-11':]; "
        "print(bars.seconds[0], 'pandas' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == ["1710115200", "False"]


def test_bid_prices_win_over_ask_prices(read):
    sides = [f"{name} ({side})" for side in ("Ask", "Bid") for name in HEADER.split(",")[1:5]]
    rows = [[bar.time, *(price + 1 for price in bar[1:5]), *bar[1:]] for bar in BARS]
    assert_same(read([",".join(map(str, row)) for row in [["Date", *sides, "Volume"], *rows]]))


def test_the_start_of_the_period_wins_over_the_time_of_its_first_trade(read):
    header = "time_open,time_period_start,price_open,price_high,price_low,price_close,volume_traded"
    rows = [",".join(map(str, [bar.time + 7, *bar])) for bar in BARS]
    assert_same(read([header, *rows]))


def test_a_metatrader_export_keeps_its_spread_without_its_header(read, shared):
    file = shared / "dialects/mt5_bars_h1.csv"
    bars, expected = read(file.read_text().splitlines()[1:]), nt.read_bars(file)
    assert_same(bars, expected)
    assert_array_equal(bars.spread, expected.spread)
    assert not bars.extra


def test_a_volume_of_minus_one_throughout_is_no_volume(read):
    assert (
        read([HEADER] + [re.sub("[^,]*$", "-1", row, count=1) for row in lines()[1:]]).volume
        is None
    )


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("usual", ["%d/%m/%Y %H:%M", "%Y-%m-%d %H:%M"])
def test_days_and_months_that_a_spreadsheet_swapped_are_refused(read, usual, step):
    swapped = usual.translate(str.maketrans("dm", "md"))
    header, *rows = lines(lambda time: time.strftime(swapped if time.day <= 12 else usual))
    with pytest.raises(nt.InputError, match="day and month are swapped"):
        read([header, *rows[::step]])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("marks", [("", ""), (" SA", " CH")])
def test_afternoons_are_never_sorted_before_mornings(read, marks, step):
    session = nt.synthetic.random_walk(100, start="2024-03-04", symbol=None)
    _, *rows = lines(lambda t: t.strftime("%Y-%m-%d %I:%M") + marks[t.hour >= 12], bars=session)
    hours = session.seconds // 3600 % 24
    with pytest.raises(nt.InputError, match="no hour is above 12"):
        read([HEADER, *np.array(rows)[(hours >= 10) & (hours <= 16)][::step]])
    mornings = np.random.default_rng(0).permutation(np.array(rows)[(hours >= 1) & (hours <= 12)])
    assert len(read([HEADER, *mornings])) == len(mornings)


@pytest.mark.parametrize(("name", "factor"), [("high", 100), ("low", 0.1)])
def test_a_moved_decimal_mark_is_refused(read, name, factor):
    prices = getattr(BARS, name) * np.where(np.arange(len(BARS)) == 5, factor, 1)
    with pytest.raises(nt.InputError, match=f"{name} of line 7 .* decimal mark"):
        read(lines(bars=BARS.assign(**{name: prices})))


@pytest.mark.parametrize("spread", [0.35, 1.2])
def test_a_spread_in_money_or_pips_is_not_taken_for_points(read, spread):
    def with_spread(value):
        return [f"{HEADER},Spread"] + [f"{row},{value}" for row in lines()[1:]]

    with pytest.raises(nt.InputError, match="must be in points"):
        read(with_spread(spread))
    assert read(with_spread(100 * spread + 0.5)).spread[0] == 100 * spread + 0.5


def with_column(name, cells, rows=None):
    rows = rows or lines()
    cells = [cells] * (len(rows) - 1) if isinstance(cells, str) else cells
    return [f"{row},{cell}" for row, cell in zip(rows, [name, *cells], strict=True)]


@pytest.mark.parametrize(
    "spread", ["Spread (bps)", "Spread [pips]", "Spread %", "spread (Percent)", "spread_bps"]
)
def test_a_spread_named_with_another_unit_is_a_feature(read, spread):
    bars = read(with_column(spread, "12"))
    assert (bars.spread, list(bars.extra)) == (None, [spread])
    with pytest.raises(nt.InputError, match=f"must be in points, but '{re.escape(spread)}'"):
        read(with_column(spread, "12"), columns={"spread": spread})


def test_the_unit_of_a_spread_may_stand_in_its_cells_or_below_its_name(read):
    with pytest.raises(nt.InputError, match="must be in points"):
        read(with_column("Spread", "12%"))
    header, *rows = with_column("Spread", "12")
    assert list(read([header, ",USD,USD,USD,USD,,pips", *rows]).extra) == ["Spread (pips)"]
    assert read([header, ",USD,USD,USD,USD,,points", *rows]).spread[0] == 12
    assert read(with_column("Spread (points)", "12")).spread[0] == 12


@pytest.mark.parametrize("name", ["Close %", "% Close", "Close (%)", "Open (change)", "Volume %"])
def test_a_change_is_not_taken_for_the_column_that_it_is_named_after(read, name):
    rows = [",".join(reversed(row.split(","))) for row in with_column(name, "0.5")]
    bars = read(rows)
    assert_same(bars)
    assert list(bars.extra) == [name]


@pytest.mark.parametrize("minus", ["\u2212{}", "\u2013{}", "{}-", "({})", "(${})", "({}%)"])
def test_negative_features_as_people_write_them(read, minus):
    values = -np.arange(1, 41) / 8
    bars = read(with_column("x", [minus.format(-value) for value in values]))
    assert_array_equal(bars.features(["x"])[:, 0], values)


@pytest.mark.parametrize("cell", ["about 3", '"0,25"'])
def test_a_features_cell_that_is_no_number_is_named(read, cell):
    rows = with_column("x", ["1.5", cell, *["1.5"] * 38])
    with pytest.warns(nt.NeurotradeWarning, match="x of line 4 is '.*count as missing"):
        assert np.isnan(read([rows[0], rows[0], *rows[1:]]).extra["x"]).sum() == 1


def test_an_infinite_feature_has_no_value(read):
    feature = read(with_column("x", ["inf", *["1"] * 39])).features(["x"])[:, 0]
    assert_array_equal(feature, [np.nan, *[1] * 39])


def daily(zone, clock="00:00", step="B"):
    index = pd.date_range(f"2023-03-01 {clock}", periods=len(BARS), freq=step, tz=zone)
    return BARS.to_frame().set_axis(index.rename("Date"))


@pytest.mark.parametrize(
    ("frame", "as_written"),
    [
        (daily("Asia/Tokyo"), True),
        (daily("Asia/Tokyo", step="MS"), True),
        (daily("Asia/Tokyo", "08:45"), True),
        (daily("Europe/London"), True),
        (daily("America/New_York", "21:00"), True),
        (daily("America/New_York"), False),  # whose dates are the same in UTC
        (daily("UTC", step="D").tz_convert("America/Los_Angeles"), False),
        (daily("Asia/Tokyo", step="12h"), False),
    ],
)
def test_daily_and_longer_bars_keep_their_dates(read, frame, as_written):
    in_utc = frame.index.tz_convert(None)
    for bars in (read(frame.to_csv()), read(frame.to_parquet()), nt.Bars.from_frame(frame[::-1])):
        assert_array_equal(bars.time, frame.index.tz_localize(None) if as_written else in_utc)
        assert bars.utc != as_written
    assert_array_equal(read(frame.to_csv(), timezone="UTC").time, in_utc)


def spoiled():
    """Seven lines with a fault of their own each, and two that contradict each other."""
    bars = nt.synthetic.random_walk(100, start="2024-03-04", digits=2, price=2345, symbol=None)
    rows = [line.split(",") for line in lines(bars=bars)]
    faults = [
        (4, "x"),
        (0, "2024-03-32"),
        (3, "234500"),
        (2, "23450"),
        (1, ""),
        (5, "1,2"),
        (5, "-3"),
    ]
    for row, (column, cell) in zip(range(10, 80, 10), faults, strict=True):
        rows[row][column] = cell
    rows[91][0] = rows[90][0]
    sound = ~np.isin(np.arange(1, 101), [*range(10, 80, 10), 90, 91])
    return [*map(",".join, rows), "Total,1,2,3,4,5"], bars[sound]


@pytest.mark.parametrize("block_size", [400, 2**20])
def test_bad_lines_are_counted_and_can_be_skipped(read, tmp_path, run, monkeypatch, block_size):
    monkeypatch.setattr(tables, "FIRST_BLOCK_SIZE", block_size)
    rows, sound = spoiled()
    with pytest.raises(
        nt.InputError, match=r"close of line 11 .* 9 lines \(line 11, line 21.*--skip"
    ):
        read(rows)
    with pytest.warns(nt.NeurotradeWarning, match=r"left out 9 lines \(line 11, "):
        assert_same(read(rows, skip_bad_lines=True), sound)
    assert run.json("inspect", tmp_path / "bars", "--skip-bad-lines")["skipped"] == 9
    assert "left out, 9 in all" in run("inspect", tmp_path / "bars", "--skip-bad-lines")


def test_a_frames_bad_rows_can_be_skipped():
    frame = BARS.to_frame()
    frame.iloc[[3, 7], 2] = -1.0
    with pytest.raises(nt.InputError, match=r"low of row 3 .* 2 rows \(row 3, row 7\)"):
        nt.Bars.from_frame(frame)
    with pytest.warns(nt.NeurotradeWarning, match="left out 2 rows"):
        assert_same(nt.Bars.from_frame(frame, skip_bad_lines=True), BARS[frame.low.to_numpy() > 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(header="Date,Open,Low,High,Close,Volume"), "40 lines .* too many to skip"),
        (lines("%m.%d.%Y %H:%M", bars=BARS[:20]), "--date-order mdy"),
    ],
)
def test_skipping_does_not_hide_a_misreading(read, content, message):
    with pytest.raises(nt.InputError, match=message):
        read(content, skip_bad_lines=True)


@pytest.mark.parametrize(
    "tick",
    [
        "20230102 1700{:02}117,1.0701,1.0703,0",
        "EUR/USD,20230102 17:00:{:02}.117,1.0701,1.0703",
        "16726788{:02}117;1,0701;1,0703",
        "2023.01.02\t17:00:{:02}.117\t1.0701\t1.0703",
    ],
)
def test_ticks_without_a_header_are_called_ticks(read, tick):
    with pytest.raises(nt.InputError, match="These are ticks"):
        read([*map(tick.format, range(40))])


@pytest.mark.parametrize("date", ["024-03-20", "2024-03-020", "20.03.20245"])
def test_a_date_with_a_digit_more_or_less_is_refused(read, date):
    rows = lines()
    rows[30] = date + rows[30][10:]
    with pytest.raises(nt.InputError, match="date of line 31"):
        read(rows)


def test_a_long_read_shows_its_progress_and_can_be_interrupted(read, monkeypatch):
    def update(progress, done):
        shown.append(done)
        if len(shown) == 3:
            raise KeyboardInterrupt

    shown, threads = [], threading.active_count()
    monkeypatch.setattr(Progress, "update", update)
    with pytest.raises(KeyboardInterrupt):
        read([HEADER, *lines()[1:] * 2_000])
    assert shown[0] < shown[1] < shown[2] < 100
    assert threading.active_count() == threads
