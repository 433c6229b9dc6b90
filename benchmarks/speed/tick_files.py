"""Reading ticks, and making bars of them."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import neurotrade as nt
from harness import processes
from harness.data import DATA
from harness.tables import OURS, Rows, alone, contest, megabytes
from harness.timing import race

TICKS = 5_000_000

# Programs as text, so that the same ones run in this process and in fresh ones. Each leaves the
# times in milliseconds, the bids and the asks.
_OURS = """
import neurotrade as nt
ticks = nt.read_ticks(path)
found = ticks.milliseconds, ticks.bid, ticks.ask
"""
_POLARS = """
import polars as pl
frame = pl.scan_csv(path, {options}).select({time}.dt.epoch("ms"), {prices}).collect()
found = [column.to_numpy() for column in frame]
"""
_PANDAS = """
import pandas as pd
frame = pd.read_csv(path, engine="pyarrow", {options})
{time}
found = time.to_numpy("M8[ms]").view("i8"), *frame[{prices}].ffill().to_numpy().T
"""
_PYARROW = """
import pyarrow as pa, pyarrow.compute as pc, pyarrow.csv as csv
table = csv.read_csv(path, {options})
{time}
found = [column.to_numpy() for column in (time, {prices})]
"""
# Arrow's strptime has no fractions of a second.
_ARROW_TIME = """
whole = pc.strptime(pc.utf8_slice_codeunits(table[0], 0, {cut}), "{form}", "ms").cast("int64")
time = pc.add(whole, pc.utf8_slice_codeunits(table[0], -3).cast("int64"))
"""
READERS = {
    "MetaTrader's export": {
        "polars": _POLARS.format(
            options='separator="\\t"',
            time='pl.col("<DATE>").str.to_date("%Y.%m.%d").dt.combine('
            'pl.col("<TIME>").str.to_time("%H:%M:%S%.3f", cache=False), "ms")',
            prices='pl.col("<BID>", "<ASK>").forward_fill()',
        ),
        "pyarrow": _PYARROW.format(
            options='parse_options=csv.ParseOptions(delimiter="\\t"), '
            "convert_options=csv.ConvertOptions("
            'column_types={"<DATE>": pa.timestamp("ms"), "<TIME>": pa.time32("ms")}, '
            'timestamp_parsers=["%Y.%m.%d"], '
            'include_columns=["<DATE>", "<TIME>", "<BID>", "<ASK>"])',
            time='time = pc.add(table[0].cast("int64"), table[1].cast("int32"))',
            prices="pc.fill_null_forward(table[2]), pc.fill_null_forward(table[3])",
        ),
        "pandas": _PANDAS.format(
            options='sep="\\t", usecols=["<DATE>", "<TIME>", "<BID>", "<ASK>"]',
            time='time = pd.to_datetime(frame["<DATE>"] + " " + frame["<TIME>"], format="ISO8601")',
            prices=["<BID>", "<ASK>"],
        ),
    },
    "Dukascopy's CSV": {
        "polars": _POLARS.format(
            options="",
            time='pl.col("Gmt time").str.to_datetime("%d.%m.%Y %H:%M:%S%.3f", cache=False)',
            prices='"Bid", "Ask"',
        ),
        "pyarrow": _PYARROW.format(
            options="convert_options=csv.ConvertOptions("
            'include_columns=["Gmt time", "Bid", "Ask"])',
            time=_ARROW_TIME.format(cut=19, form="%d.%m.%Y %H:%M:%S"),
            prices="table[1], table[2]",
        ),
        "pandas": _PANDAS.format(
            options='usecols=["Gmt time", "Bid", "Ask"]',
            time='time = pd.to_datetime(frame["Gmt time"], format="%d.%m.%Y %H:%M:%S.%f")',
            prices=["Bid", "Ask"],
        ),
    },
}


def repeated(first: int, count: int) -> nt.Ticks:
    """Some of the real EURUSD ticks, which begin again every two weeks."""
    real = nt.read_ticks(DATA / "ticks/EURUSD_ticks_2025-09.csv.gz")
    repeats, rows = np.divmod(np.arange(first, first + count), len(real))
    time = real.time[rows] + repeats * np.timedelta64(2, "W")
    return nt.Ticks(time, real.bid[rows], real.ask[rows], "EURUSD")


def write_ticks(form: str, count: int, path: Path) -> Path:
    with path.open("wb") as file:
        for first in range(0, count, TICKS):
            table = _columns(form, repeated(first, min(TICKS, count - first)))
            mark = "\t" if "<DATE>" in table else ","
            file.write(f"{mark.join(table)}\n".encode() * (not first))
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter=mark, quoting_style="none"
            )
            pyarrow.csv.write_csv(pa.table(table), file, options)
    return path


def _columns(form: str, ticks: nt.Ticks) -> dict[str, pa.Array]:
    text, prices = pa.array(ticks.time).cast(pa.string()), (ticks.bid, ticks.ask)
    year, month, day, clock = (
        pc.utf8_slice_codeunits(text, *ends) for ends in ((0, 4), (5, 7), (8, 10), (11, 23))
    )
    if form == "Dukascopy's CSV":
        time = pc.binary_join_element_wise(day, ".", month, ".", year, " ", clock, "")
        bid, ask = (pa.array(values).cast(pa.decimal128(12, 5)) for values in prices)
        volume = pa.array(np.full(len(ticks), 1.25))
        return {"Gmt time": time, "Ask": ask, "Bid": bid, "AskVolume": volume, "BidVolume": volume}
    new_bid, new_ask = (np.diff(values, prepend=0) != 0 for values in prices)
    new_ask |= ~new_bid
    bid, ask = (
        pa.array(values, mask=~new).cast(pa.decimal128(12, 5))
        for values, new in zip(prices, (new_bid, new_ask), strict=True)
    )
    none = pa.nulls(len(ticks), pa.int8())
    columns = {"<DATE>": pc.binary_join_element_wise(year, month, day, "."), "<TIME>": clock}
    columns |= {"<BID>": bid, "<ASK>": ask, "<LAST>": none, "<VOLUME>": none}
    return columns | {"<FLAGS>": pa.array(2 * new_bid + 4 * new_ask)}


def reading() -> Rows:
    """`read_ticks` reads real EURUSD ticks, which are repeated to make a large file. The peers are
    told the separator, the columns and the form of the times, and they check nothing. All libraries
    use every core and give the same arrays.
    """
    expected = repeated(0, TICKS)
    with tempfile.TemporaryDirectory() as folder:
        for form, peers in READERS.items():
            path = write_ticks(form, TICKS, Path(folder, "ticks.csv"))
            programs = {n: f"path = {str(path)!r}\n{p}" for n, p in ({OURS: _OURS} | peers).items()}
            for program in programs.values():
                exec(program, names := {})
                wanted = expected.milliseconds, expected.bid, expected.ask
                assert all(map(np.array_equal, names.pop("found"), wanted))
            times = race({name: partial(exec, code, {}) for name, code in programs.items()})
            yield contest(f"Reading {TICKS:,} ticks, {form}", times)
            peaks = {name: processes.process_peak(code) for name, code in programs.items()}
            yield contest("Peak memory of that process", peaks, goal=None, unit=megabytes)
        path, count = Path(folder, "ticks.csv"), 10 * TICKS
        write_ticks("MetaTrader's export", count, path)
        peak = processes.process_peak(f"path = {str(path)!r}\n{_OURS}\nticks.bars('1h')")
        job = f"Peak memory with {count:,} ticks and their bars, against 1.25 times the arrays"
        yield alone(job, peak, 1.25 * 25 * count, megabytes)


def bars() -> Rows:
    """The job makes H1 bars from ticks in memory. Each bar gets its tick volume and its smallest
    spread.
    """
    import pandas as pd
    import polars as pl

    ticks = repeated(0, TICKS)
    columns = {"time": ticks.time, "bid": ticks.bid, "ask": ticks.ask}
    frame, table = pd.DataFrame(columns).set_index("time"), pl.DataFrame(columns).set_sorted("time")

    def with_pandas() -> object:
        hours = frame.assign(spread=frame.ask - frame.bid).resample("1h")
        return hours.bid.ohlc().assign(volume=hours.size(), spread=hours.spread.min()).dropna()

    def with_polars() -> object:
        bid = pl.col("bid")
        prices = {"open": bid.first(), "high": bid.max(), "low": bid.min(), "close": bid.last()}
        rest = {"volume": pl.len(), "spread": (pl.col("ask") - bid).min()}
        return table.group_by_dynamic("time", every="1h").agg(**prices, **rest)

    assert np.array_equal(with_polars()["high"], ticks.bars("1h").high)
    runners = {OURS: partial(ticks.bars, "1h"), "pandas": with_pandas, "polars": with_polars}
    yield contest(f"H1 bars of {TICKS:,} ticks", race(runners), goal=None)
