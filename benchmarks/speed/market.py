"""Reading bars, indicators and features."""

import gzip
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.csv

import neurotrade as nt
from harness import processes
from harness.data import FILES, bars_of, minutes, write_export
from harness.tables import OURS, Rows, alone, contest, megabytes
from harness.timing import Runner, race, threads
from neurotrade.features.pipeline import Window, pipeline_of

# Programs as text, so that the same ones run in this process and in fresh ones.
READERS = {
    OURS: "import neurotrade as nt; bars = nt.read_bars(path)",
    "pandas": """
import pandas as pd
frame = pd.read_csv(path, sep="\\t", dtype={"<DATE>": str, "<TIME>": str})
time = pd.to_datetime(frame["<DATE>"] + " " + frame["<TIME>"], format="%Y.%m.%d %H:%M:%S")
""",
    "pandas on pyarrow": """
import pandas as pd
frame = pd.read_csv(path, sep="\\t", engine="pyarrow")
days, dates = frame["<DATE>"].factorize()
minutes, clocks = frame["<TIME>"].factorize()
time = pd.to_datetime(dates, format="%Y.%m.%d")[days] + pd.to_timedelta(clocks.astype(str))[minutes]
""",
}


def reading() -> Rows:
    """`read_bars` reads MetaTrader 5 exports of EURUSD. pandas is told the separator, the types and
    the date format, and it does not check the bars. On pyarrow, it also converts each distinct date
    and time of day only once. The time of a fresh process includes the imports. The limit is
    pyarrow's parser alone, which gives neither times nor NumPy arrays.
    """

    def programs(path: Path) -> dict[str, str]:
        return {name: f"path = {str(path)!r}\n{code}" for name, code in READERS.items()}

    tabs = pyarrow.csv.ParseOptions(delimiter="\t")
    with tempfile.TemporaryDirectory() as folder:
        packed, usual = Path(shutil.copy(FILES["EURUSD"], folder)), Path(folder, "usual.csv")
        usual.write_bytes(gzip.decompress(packed.read_bytes()))
        large = write_export(minutes(2_000_000), Path(folder, "large.csv"))
        for job, path in {
            "Reading 500 rows": write_export(bars_of()[:500], Path(folder, "small.csv")),
            "Reading 15,216 rows": usual,
            "Reading 15,216 rows, gzipped": packed,
            "Reading 2,000,000 rows": large,
        }.items():
            runners = {n: partial(exec, p, {}) for n, p in programs(path).items()}
            times = race(runners | {"limit": partial(pyarrow.csv.read_csv, path, None, tabs)})
            limit = times.pop("limit"), "pyarrow's parser"
            yield contest(job, times, *((2, limit) if path == large else (None,)))
        fresh = {name: partial(processes.python, code) for name, code in programs(usual).items()}
        yield contest("Reading 15,216 rows in a fresh process", race(fresh))
        peaks = {name: processes.process_peak(code) for name, code in programs(large).items()}
        job = "Peak memory of a process that reads 2,000,000 rows"
        yield contest(job, peaks, goal=None, unit=megabytes)
        yield alone(
            "The same, against three times its arrays", peaks[OURS], 3 * 56 * 2e6, megabytes
        )


def indicator_pairs(bars: nt.Bars) -> dict[str, tuple[Runner, Runner]]:
    import talib

    ours, prices, close = nt.indicators, (bars.high, bars.low, bars.close), np.array(bars.close)
    return {
        "RSI": (partial(ours.rsi, close), partial(talib.RSI, close)),
        "ATR": (partial(ours.atr, *prices), partial(talib.ATR, *prices)),
        "CCI": (partial(ours.cci, bars), partial(talib.CCI, *prices)),
        "MACD": (partial(ours.macd, close), partial(talib.MACD, close)),
        "Stochastic": (partial(ours.stochastic, *prices), partial(talib.STOCH, *prices)),
    }


def indicators() -> Rows:
    """The indicators have their default periods, and run on EURUSD. Both libraries use
    one thread.
    """
    bars = minutes(1_000_000)
    for name, (ours, peer) in indicator_pairs(bars).items():
        times = race({OURS: ours, "TA-Lib": peer}, seconds=0.02)
        yield contest(f"{name}, {len(bars):,} bars", times, goal=None)


def features() -> Rows:
    """The market features on EURUSD M1, computed in parts as a model does it. No other library
    has this set of features."""
    pipeline = pipeline_of(nt.features.market())

    def in_parts(bars: nt.Bars) -> None:
        for _ in Window(pipeline, 1, bars.timeframe).tables(bars, np.float32):
            pass

    for count in (100_000, 1_000_000):
        runners = {OURS: partial(in_parts, minutes(count))}
        job = f"{len(pipeline.features)} features of {count:,} bars"
        yield alone(job, race(runners)[OURS])
        with threads(1):
            yield alone(f"{job}, one thread", race(runners)[OURS])
