"""The tester's figures for a list of deals from anywhere."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neurotrade.market.symbols import recognize
from neurotrade.market.validation import Floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.trading import figures

if TYPE_CHECKING:
    import pandas as pd

_NEEDED = ("time", "type", "direction", "profit")
_MONEY = ("profit", "commission", "swap", "fee")
_OTHER_NAMES = {"entry": "direction", "ticket": "deal", "lots": "volume"}
# As reports write them, and as the MetaTrader5 package numbers them.
_TYPES = {"buy": "buy", "sell": "sell", "0": "buy", "1": "sell"}
_TRANSFERS = ("balance", "credit", "2", "3", "")
_DIRECTIONS = {"in": "in", "out": "out", "in/out": "in/out", "inout": "in/out", "out by": "out"}
_DIRECTIONS |= {"0": "in", "1": "out", "2": "in/out", "3": "out"}


def statistics(deals: Any, deposit: float = 10_000) -> dict[str, float]:
    """The figures of `result.stats` for a DataFrame of deals, or whatever makes one.

    It needs the columns time, type (buy, sell), direction (in, out) and profit, and uses
    commission, swap, fee, volume, symbol, deal and entry_deal where they exist. Figures that need
    the equity between deals are NaN.
    """
    deposit = checks.number("deposit", deposit, 0.01)
    table = deal_table(deals)
    closing = (table["direction"] != "in").to_numpy(bool)
    cents = sum(np.rint(numbers(table, name) * 100) for name in _MONEY if name in table)
    kinds = [recognize(str(name)) for name in table["symbol"].unique()]
    return figures.compute(
        figures.Deals(
            time=table["time"].to_numpy(),
            opened=_entry_times(table, closing),
            closing=closing,
            long=(table["type"] == "buy").to_numpy(bool) != closing,
            cents=np.asarray(cents),
        ),
        deposit,
        weekends=all(kind and kind[0] == "crypto" for kind in kinds),
    )


def deal_table(deals: Any) -> "pd.DataFrame":
    """The buys and sells in order of time, under our names and with times in seconds."""
    import pandas as pd

    try:
        table = pd.DataFrame(deals)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"deals must be a table, such as pd.read_csv(path) gives, not {type(deals).__name__}."
        ) from error
    table = table.reset_index(drop=str(table.index.name).lower() != "time" or "time" in table)
    table = table.rename(columns=lambda name: str(name).strip().lower())
    table = table.rename(columns={a: b for a, b in _OTHER_NAMES.items() if b not in table})
    if table.empty:
        table = pd.DataFrame(columns=_NEEDED)
    if wrong := [name for name in _NEEDED if name not in table] or [
        *table.columns[table.columns.duplicated()]
    ]:
        raise InputError(
            f"The deals need exactly one column named {wrong[0]!r}. They have: "
            f"{', '.join(table.columns)}."
        )

    # Deposits are no deals, and the line of totals under a report has no type.
    table = table[~words(table["type"]).isin(_TRANSFERS)].copy()
    for name, known in (("type", _TYPES), ("direction", _DIRECTIONS)):
        expected = " or ".join(list(known)[:2])
        table[name] = _checked(table, name, words(table[name]).map(known), expected)
    if pd.api.types.is_numeric_dtype(table["time"]):
        stamps = pd.to_datetime(table["time"], unit="s", errors="coerce", utc=True)
    else:
        stamps = pd.to_datetime(table["time"], format="ISO8601", errors="coerce", utc=True)
    stamps = _checked(table, "time", stamps, "a time with the year first")
    table["time"] = stamps.dt.tz_localize(None).to_numpy("M8[s]").view(np.int64)
    table["symbol"] = table["symbol"].fillna("") if "symbol" in table else ""
    if len(table) and table["time"].iloc[0] > table["time"].iloc[-1]:
        table = table.iloc[::-1]  # newest first, also among the deals of one second
    return table.sort_values("time", kind="stable")


def words(column: "pd.Series[Any]") -> "pd.Series[str]":
    text = column.astype("string").fillna("")
    return text.str.strip().str.lower().str.removesuffix(".0")


def _checked(
    table: "pd.DataFrame", name: str, values: "pd.Series[Any]", expected: str
) -> "pd.Series[Any]":
    if values.isna().any():
        row: Any = values.isna().idxmax()
        raise InputError(f"The {name} in row {row} is {table[name][row]!r}, not {expected}.")
    return values


def numbers(table: "pd.DataFrame", name: str) -> Floats:
    """An empty cell is 0. Reports group thousands with spaces."""
    import pandas as pd

    column = table[name]
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype("string").str.replace("[ \xa0]", "", regex=True).replace("", "0")
        column = pd.to_numeric(column.fillna("0"), errors="coerce")
    else:
        column = column.fillna(0)
    column = column.astype(float)
    return _checked(table, name, column.where(column.abs() < 1e13), "a number").to_numpy(float)


def _entry_times(table: "pd.DataFrame", closing: NDArray[np.bool_]) -> Floats:
    """When each closing deal's position was opened: as the table says, else first in, first out."""
    for own, link in (("deal", "entry_deal"), ("position_id", "position_id")):
        if own in table and link in table:
            entries = table[table["direction"] != "out"].groupby(own)["time"].first()
            return table[link].map(entries).to_numpy(float, na_value=np.nan)

    # Lay each side's entries end to end: an exit closes the entry that its first unit lies in.
    volume = np.rint(numbers(table, "volume") * 1e8) if "volume" in table else np.ones(len(table))
    signed = np.where(table["type"] == "buy", volume, -volume)
    time, opened = table["time"].to_numpy(), np.full(len(table), np.nan)
    reverses = (table["direction"] == "in/out").to_numpy(bool)
    for rows in table.groupby("symbol").indices.values():
        rows = np.asarray(rows)
        entered = np.where(reverses[rows], signed[rows].cumsum(), signed[rows] * ~closing[rows])
        left = entered - signed[rows]
        for side in (1, -1):
            ends = np.maximum(side * entered, 0).cumsum()
            exits = np.maximum(side * left, 0)
            entry = ends.searchsorted(exits.cumsum() - exits, "right")
            matched = (exits > 0) & (entry < np.arange(len(rows)))
            opened[rows[matched]] = time[rows[entry[matched]]]
    return opened
