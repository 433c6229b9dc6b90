"""`read_bars` against pandas with every option given by hand: `python benchmarks/reading.py`.

Memory is measured on Linux only.
"""

import argparse
import gzip
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import neurotrade as nt
from harness import EURUSD, duration, print_table, race
from neurotrade.market.reading import cells, stamps

# Programs as text, so that the same ones run in this process and in fresh ones.
PANDAS = """
import pandas as pd
frame = pd.read_csv(path, sep="\\t", dtype={"<DATE>": str, "<TIME>": str})
time = pd.to_datetime(frame["<DATE>"] + " " + frame["<TIME>"], format="%Y.%m.%d %H:%M:%S")
"""
# The fastest that we could make pandas: each distinct date and clock time is converted once.
TUNED = """
import pandas as pd
frame = pd.read_csv(path, sep="\\t", engine="pyarrow")
days, dates = frame["<DATE>"].factorize()
minutes, clocks = frame["<TIME>"].factorize()
time = pd.to_datetime(dates, format="%Y.%m.%d")[days] + pd.to_timedelta(clocks.astype(str))[minutes]
"""
READERS = {
    "neurotrade": "import neurotrade as nt; bars = nt.read_bars(path)",
    "pandas": PANDAS,
    "pandas on pyarrow, tuned": TUNED,
}
PEAK = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def write_export(path, rows):
    """Minute bars as MetaTrader 5 exports them."""
    bars = nt.synthetic.random_walk(rows, timeframe="M1", volatility=12)
    stamps = pa.array(bars.time).cast(pa.string())
    prices = {"<OPEN>": bars.open, "<HIGH>": bars.high, "<LOW>": bars.low, "<CLOSE>": bars.close}
    table = {
        "<DATE>": pc.replace_substring(pc.utf8_slice_codeunits(stamps, 0, 10), "-", "."),
        "<TIME>": pc.utf8_slice_codeunits(stamps, 11),
        **{name: pa.array(values).cast(pa.decimal128(9, 5)) for name, values in prices.items()},
        "<TICKVOL>": bars.volume // 30,
        "<VOL>": np.zeros(rows),
        "<SPREAD>": bars.volume % 20,
    }
    text = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(table), text, options)
    lines = "\t".join(table).encode() + b"\n" + text.getvalue().to_pybytes()
    path.write_bytes(lines.replace(b"\n", b"\r\n"))


def fresh(program, path):
    command = [sys.executable, "-c", f"path = {str(path)!r}\n{program}"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def timing_row(label, run, path):
    times = race({name: partial(run, code, path) for name, code in READERS.items()}, rounds=3)
    ours, *peers = times.values()
    return [label, duration(ours), *(f"{duration(peer)} ({peer / ours:.1f}x)" for peer in peers)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.csv"), Path(folder, "small.csv")
        write_export(large, rows)
        small.write_bytes(gzip.decompress(EURUSD.read_bytes()))

        def here(program, path):
            for cached in (cells.decimal_marks, stamps.kind):  # a new file would miss these
                cached.cache_clear()
            exec(program, {"path": path})

        table = [
            timing_row(f"{rows:,} rows", here, large),
            timing_row("15,216 rows", here, small),
            timing_row("15,216 rows, fresh process", fresh, small),
        ]
        if sys.platform == "linux":
            peaks = (int(fresh(code + PEAK, large)) * 1024 for code in READERS.values())
            arrays = 7 * 8 * rows
            table.append(
                [
                    f"peak memory of the process; the arrays take {arrays / 1e6:.0f} MB",
                    *(f"{peak / 1e6:.0f} MB" for peak in peaks),
                ]
            )
        print_table(["MT5 export", *READERS], table)


if __name__ == "__main__":
    main()
