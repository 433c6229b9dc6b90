"""The tester's figures for a list of deals from anywhere."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import broker as core
from neurotrade.market import times
from neurotrade.market.names import recognize
from neurotrade.market.validation import Floats, Seconds
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_NEEDED = ("time", "type", "direction", "profit")
_MONEY = ("profit", "commission", "swap", "fee")
_LABELS = ("type", "direction", "symbol", "deal", "entry_deal", "position_id")
_OTHER_NAMES = {"entry": "direction", "ticket": "deal", "lots": "volume"}
# As reports write them, and as the MetaTrader5 package numbers them.
_TYPES = {"buy": "buy", "sell": "sell", "0": "buy", "1": "sell"}
_TRANSFERS = ("balance", "deposit", "withdrawal", "2")
_IGNORED = ("credit", "3", "")  # credit is no part of the balance, and a line of totals has no type
# Charges and income, such as "daily agent commission". A cancelled deal is one of no money.
_CHARGES = re.compile(
    r"^([4-9]|1[0-7])$|charge|correction|bonus|commission|interest|cancel|dividend|tax|fee"
)
TRADE, CHARGE, TRANSFER, _NOTHING = range(4)
_USUAL_DEPOSIT = 10_000
_DIRECTIONS = {"in": "in", "out": "out", "in/out": "in/out", "inout": "in/out", "out by": "out"}
_DIRECTIONS |= {"0": "in", "1": "out", "2": "in/out", "3": "out"}
_IN, _OUT, _IN_AND_OUT = range(3)  # the order in which they first stand there

Rows = NDArray[np.intp]


def statistics(deals: Any, deposit: float | None = None) -> dict[str, float]:
    """The figures of `result.stats` for any list of deals.

    The figures that need the equity between the deals are NaN. Charges and income, such as a daily
    commission or a dividend, count as money but not as trades. Deposits and withdrawals count
    neither as profit nor as drawdown.

    deals: A DataFrame, or anything from which pandas can make one. It needs the columns time, type
        (buy, sell, balance, commission, ...), direction (in, out) and profit. The columns
        commission, swap, fee, volume, balance, symbol, deal, entry_deal and position_id are used if
        they exist.
    deposit: The balance before the first trade. By default it comes from the column balance, or
        else from the deposits before the first trade. Without either, it is 10,000.
    """
    table, kinds = bookings(deals)
    cents = np.sum([np.rint(numbers(table, name) * 100) for name in _MONEY if name in table], 0)
    is_trade, is_transfer = kinds == TRADE, kinds == TRANSFER
    opening = is_transfer & (is_trade.cumsum() == 0)
    if deposit is None:
        start = deposit_cents(table, cents, opening)
    else:
        start = round(checks.number("deposit", deposit, 0.01) * 100)

    # To the core, a charge is an entry: money that belongs to no trade.
    records = np.zeros(len(table), core.DEAL)
    records["time"], records["profit"] = table["time"], cents
    trades, rows = _with_sides(table[is_trade]), np.flatnonzero(is_trade[~is_transfer])
    records = records[~is_transfer]
    buys = trades["type"].cat.codes.to_numpy() == 0
    direction = trades["direction"].cat.codes.to_numpy()
    closing = direction != _IN
    records["reason"][rows], records["side"][rows] = closing, np.where(buys != closing, 1, -1)
    records["ticket"][rows] = np.append(rows + 1, 0)[_entry_rows(trades, buys, direction)]
    assets = map(recognize, map(str, trades["symbol"].unique()))
    weekends = all(asset and asset[0] == "crypto" for asset in assets)
    figures = core.figures(records, start, weekends) | {"total_deals": len(trades)}

    if income := float(np.maximum(cents[kinds == CHARGE], 0).sum()) / 100:
        won = round(figures["gross_profit"] + income, 2)
        lost = round(figures["gross_loss"] - income, 2)
        factor = won / abs(lost) if lost else math.nan
        figures |= {"gross_profit": won, "gross_loss": lost, "profit_factor": factor}
    if (is_transfer & ~opening).any():
        changes = np.where(opening, 0, cents)
        before = (start + changes.cumsum() - changes)[~is_transfer]
        figures |= _time_weighted(records["profit"], before, records["reason"] != 0)
    return figures


def deal_table(deals: Any) -> "pd.DataFrame":
    """The buys and sells in order of time, under our names and with times in seconds."""
    table, kinds = bookings(deals)
    return _with_sides(table[kinds == TRADE])


def bookings(deals: Any) -> tuple["pd.DataFrame", NDArray[Any]]:
    """All that changed the balance in order of time, and the kind of each row."""
    import pandas as pd

    table = _with_our_names(deals)
    for name in _LABELS:
        if name in table and pd.api.types.infer_dtype(table[name]).startswith("mixed"):
            single = table[name].map(pd.api.types.is_scalar).to_numpy(bool)
            _require(table, name, single, "a word or a number")
    kinds = _by_word(table["type"], _kind)
    _require(table, "type", kinds >= 0, "buy, sell or a booking such as balance or commission")
    if (ignored := kinds == _NOTHING).any():
        table, kinds = table[~ignored].copy(), kinds[~ignored]
    table["time"] = time = _seconds(table)
    table["symbol"] = (
        table["symbol"].fillna("") if "symbol" in table else pd.Series("", table.index)
    )
    if (time[1:] >= time[:-1]).all():
        return table, kinds
    # If it is newest first, then so are the deals of one second.
    order = np.arange(len(time))[:: -1 if time[0] > time[-1] else 1]
    order = order[time[order].argsort(kind="stable")]
    return table.iloc[order], kinds[order]


def _kind(word: str) -> int:
    """-1 for a type that is not known."""
    for kind, names in ((TRADE, _TYPES), (TRANSFER, _TRANSFERS), (_NOTHING, _IGNORED)):
        if word in names:
            return kind
    return CHARGE if _CHARGES.search(word) else -1


def _with_sides(trades: "pd.DataFrame") -> "pd.DataFrame":
    return trades.assign(
        type=_categories(trades, "type", _TYPES),
        direction=_categories(trades, "direction", _DIRECTIONS),
    )


def deposit_cents(table: "pd.DataFrame", cents: Floats, opening: NDArray[np.bool_]) -> int:
    """A column of balances comes first, because a history may begin with a later deposit."""
    found = cents[opening].sum()
    if "balance" in table and (balances := np.rint(numbers(table, "balance") * 100)).any():
        row = int((balances != 0).argmax())
        found += balances[row] - cents[: row + 1].sum()
    return int(found) if found > 0 else _USUAL_DEPOSIT * 100


def _time_weighted(cents: Floats, before: Floats, closing: NDArray[np.bool_]) -> dict[str, float]:
    """The figures that are shares of the balance, for one that money was paid into or taken from.

    Each deal's `cents` count as a share of the balance `before` it, and the shares compound.
    """
    factors = np.maximum(1 + cents / np.where(before > 0, before, np.inf), 0)
    money, growth = np.append(0, cents.cumsum()), np.append(1, factors.cumprod())

    def fall(curve: Floats, depths: Floats) -> tuple[float, float]:
        """The deepest one, in money and in percent."""
        trough = int(depths.argmax())
        peak = int(curve[: trough + 1].argmax())
        lost, left = money[peak] - money[trough], factors[peak:trough].prod()
        return float(lost) / 100, 100 * float(1 - left)

    _, maximal_pct = fall(money, np.maximum.accumulate(money) - money)
    relative, relative_pct = fall(growth, 1 - growth / np.maximum.accumulate(growth))
    after = growth[np.append(True, closing)]
    compounds = len(after) > 1 and after[-2] > 0
    figures = {
        "balance_dd_maximal_pct": maximal_pct,
        "balance_dd_relative": relative,
        "balance_dd_relative_pct": relative_pct,
        "ahpr": float(np.mean(after[1:] / after[:-1])) if compounds else math.nan,
        "ghpr": float(after[-1] ** (1 / (len(after) - 1))) if compounds else math.nan,
    }
    # A trade on no balance shows that the deposit was larger than the one that is assumed.
    return figures if (before[closing] > 0).all() else dict.fromkeys(figures, math.nan)


def words(column: "pd.Series[Any]") -> "pd.Series[str]":
    """Each cell as text in lower case; a whole number without its fraction."""
    import pandas as pd

    return pd.Series(_by_word(column, str), column.index)


def _with_our_names(deals: Any) -> "pd.DataFrame":
    import pandas as pd

    if isinstance(deals, list | tuple):  # pandas finds no names in MetaTrader5's records
        deals = [deal._asdict() if hasattr(deal, "_asdict") else deal for deal in deals]
    try:
        table = pd.DataFrame(deals)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"deals must be a table, such as pd.read_csv(path) gives, not {type(deals).__name__}."
        ) from error
    if deals is None:
        raise InputError("deals is None. If MetaTrader5 returned that, its last_error() says why.")
    if table.empty:
        return pd.DataFrame(columns=_NEEDED)
    table = table.reset_index(drop=str(table.index.name).lower() != "time" or "time" in table)
    names = [str(name).strip().lower() for name in table.columns]
    missing = {theirs: ours for theirs, ours in _OTHER_NAMES.items() if ours not in names}
    table.columns = names = [missing.get(name, name) for name in names]
    for name in (*_NEEDED, *names):
        if names.count(name) != 1:
            raise InputError(
                f"The deals need exactly one column named {name!r}. They have: {', '.join(names)}."
            )
    return table


def _by_word(column: "pd.Series[Any]", meaning: Callable[[str], Any]) -> NDArray[Any]:
    """The meaning of each cell, worked out once for each distinct one. A missing cell is ""."""
    codes, cells = column.array.factorize()
    texts = [str(cell).strip().lower().removesuffix(".0") for cell in cells]
    return np.array([*map(meaning, texts), meaning("")])[codes]


def _categories(table: "pd.DataFrame", name: str, known: dict[str, str]) -> Any:
    import pandas as pd

    names = list(dict.fromkeys(known.values()))
    codes = _by_word(table[name], lambda word: names.index(known[word]) if word in known else -1)
    _require(table, name, codes >= 0, " or ".join(names[:2]))
    return pd.Categorical.from_codes(codes, pd.Index(names))


def _seconds(table: "pd.DataFrame") -> Seconds:
    import pandas as pd

    column = table["time"]
    how: Any = {"unit": "s"} if pd.api.types.is_numeric_dtype(column) else {"format": "ISO8601"}
    stamps = pd.to_datetime(column.array, errors="coerce", utc=True, cache=False, **how)
    time: NDArray[np.datetime64] = stamps.tz_localize(None).to_numpy("M8[s]")
    seconds = time.view(np.int64)  # in which a missing time is the least
    plausible = (seconds >= times.EARLIEST) & (seconds <= times.LATEST)
    _require(table, "time", plausible, "a time with the year first, or seconds since 1970")
    return seconds


def numbers(table: "pd.DataFrame", name: str) -> Floats:
    """An empty cell is 0. Reports group thousands with spaces."""
    import pandas as pd

    column = table[name]
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=0)
    else:
        text = column.astype("string").str.replace("[ \xa0]", "", regex=True).replace("", "0")
        values = pd.to_numeric(text.fillna("0"), errors="coerce").to_numpy(float, na_value=np.nan)
    _require(table, name, np.abs(values) < 1e13, "a number")
    return values


def _require(table: "pd.DataFrame", name: str, right: NDArray[np.bool_], expected: str) -> None:
    if not right.all():
        row = table.index[int(right.argmin())]
        raise InputError(f"The {name} in row {row} is {table[name][row]!r}, not {expected}.")


def _entry_rows(table: "pd.DataFrame", buys: NDArray[np.bool_], direction: NDArray[Any]) -> Rows:
    """Where each deal's position was opened: as the table says, else first in, first out; or -1."""
    import pandas as pd

    for own, link in (("deal", "entry_deal"), ("position_id", "position_id")):
        if own in table and link in table:
            entries = np.flatnonzero((direction != _OUT) & table[own].notna().to_numpy())
            keys = pd.Index(table[own].array.take(entries))
            first = ~keys.duplicated()
            return np.append(entries[first], -1)[keys[first].get_indexer(pd.Index(table[link]))]

    # Lay each side's entries end to end: an exit closes the entry that its first unit lies in.
    volume = np.rint(numbers(table, "volume") * 1e8) if "volume" in table else np.ones(len(table))
    signed, opened = np.where(buys, volume, -volume), np.full(len(table), -1)
    symbols, names = table["symbol"].array.factorize()
    for rows in (np.flatnonzero(symbols == symbol) for symbol in range(len(names))):
        ways, volumes = direction[rows], signed[rows]
        entered = np.where(ways == _IN_AND_OUT, volumes.cumsum(), volumes * (ways == _IN))
        left = entered - volumes
        for side in (1, -1):
            ends = np.maximum(side * entered, 0).cumsum()
            exits = np.maximum(side * left, 0)
            entry = ends.searchsorted(exits.cumsum() - exits, "right")
            matched = (exits > 0) & (entry < np.arange(len(rows)))
            opened[rows[matched]] = rows[entry[matched]]
    return opened
