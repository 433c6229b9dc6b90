"""`History`: the deals of a report that was written elsewhere, and what follows from them."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurotrade.market import times
from neurotrade.runtime.errors import InputError
from neurotrade.trading import deal_list, display
from neurotrade.trading.reports import gaps, positions, reconciling, sheet
from neurotrade.trading.reports.contents import Contents
from neurotrade.trading.reports.positions import MONEY, STILL_OPEN, UNPRICED

_AMOUNTS = ("volume", "price", "commission", "fee", "swap", "profit")
_REASONS = {"4": "sl", "5": "tp", "6": "stop out"}  # as the MetaTrader5 package numbers them
_REASONS |= {reason: reason for reason in ("sl", "tp", "stop out", "end", "rule")}
_CONTROLS = r"[\x00-\x1f\x7f-\x9f]"  # with which a name could hide or forge lines in a terminal
_COMMENTS = {r"\[?sl\b": "sl", r"\[?tp\b": "tp", r"\[?so\b": "stop out", "end of test": "end"}


class History:
    """The deals of a MetaTrader report, as `nt.read_report` returns them.

    The account's number and the name of its holder are not kept.

    kind: "MT5 tester", "MT5 account", "MT4 tester" or "MT4 account". A plain list of deals has the
        kind "deals".
    name: The name of the Expert Advisor, in a tester report.
    currency: The currency of the account. It is USD if the report does not name one.
    deposit: The balance before the first trade.
    reported: The figures that the report itself states, under the names of `stats`.
    unseen_from: The time from which the run is out-of-sample, or None.
    """

    def __init__(self, contents: Contents, unseen_from: int | None = None) -> None:
        self._contents = contents
        self.kind, self.reported = contents.kind, contents.reported or {}
        self.name = re.sub(_CONTROLS, "?", contents.name)
        self.currency = contents.currency or "USD"
        table, self._kinds = deal_list.bookings(contents.deals)
        sheet.check_count(len(table))
        if not (self._kinds == deal_list.TRADE).any():
            raise InputError(
                "The report has no closed trades. Save the report of a period that has some."
            )
        self._table, self._rows = _tidy(table, self._kinds), table.index
        self._has_balances = "balance" in table and bool(table["balance"].notna().any())
        if self.kind == "deals" or "time_msc" in table:
            gaps.check(table, self._table, self._has_balances)

        cents = np.rint(100 * self._table[list(_AMOUNTS[2:])].sum(axis=1).to_numpy())
        trading = (self._kinds == deal_list.TRADE).cumsum() > 0
        opening = (self._kinds == deal_list.TRANSFER) & ~trading
        self.deposit = contents.deposit or deal_list.deposit_cents(table, cents, opening) / 100
        self._assumes_deposit = not (contents.deposit or opening.any() or self._has_balances)
        self._cents, self._later_transfers = cents, (self._kinds == deal_list.TRANSFER) & trading
        if not self._has_balances:
            self._table["balance"] = self.deposit + (cents.cumsum() - cents[opening].sum()) / 100
        elif (blank := table["balance"].isna().to_numpy()).any():
            before = (self._table["balance"] - cents.cumsum() / 100).mask(blank).ffill().bfill()
            self._table["balance"] = (before + cents.cumsum() / 100).round(2)

        first, last = self._table["time"][trading].iloc[[0, -1]]
        still_open = contents.still_open
        if still_open is not None:
            last = max(last, times.to_seconds(still_open["time"].max()))
        start, end = contents.period or (first, last)
        self.period = int(min(start, first)), int(max(end - 1, last))
        if unseen_from is not None and unseen_from > last:
            raise InputError(
                f"unseen_from is {times.format_time(unseen_from)}, but the last deal is of "
                f"{times.format_time(last)}. Give a date within the report."
            )
        self.unseen_from = None if unseen_from is None else np.datetime64(unseen_from, "s")

    @cached_property
    def deals(self) -> pd.DataFrame:
        """A table with one row for each deal, deposit, withdrawal and charge, oldest first."""
        table, rows = self._table.drop(columns="link"), self.fills["row"].to_numpy()
        exits = self.fills[~self.fills["opens"] & (rows >= 0) & (self.fills["position"] >= 0)]
        entries = pd.Series(
            table["deal"].to_numpy()[rows[exits["position"]]], exits["row"], "Int64"
        )
        return table.astype({"time": "M8[s]"}).assign(entry_deal=entries)

    @cached_property
    def stats(self) -> Mapping[str, float]:
        """The figures of `result.stats`, computed from the deals. The equity figures are NaN."""
        # MT4 measures a drawdown against the first deposit and the gains, without later transfers.
        deals = self.deals[~self._later_transfers] if self.kind == "MT4 account" else self.deals
        return deal_list.statistics(deals, self.deposit)

    @cached_property
    def trades(self) -> pd.DataFrame:
        """A table with one row for each closing deal, together with its entry."""
        table = trade_table(self.fills)
        return table[~table["reason"].isin((STILL_OPEN, UNPRICED))].reset_index(drop=True)

    @cached_property
    def open_trades(self) -> pd.DataFrame:
        """The positions that were still open, as if they were closed at the end."""
        table = trade_table(self.fills)
        return table[table["reason"].isin((STILL_OPEN, UNPRICED))].reset_index(drop=True)

    @cached_property
    def balance(self) -> "pd.Series[float]":
        """The deposit plus the profit so far, after each deal. Later transfers do not count."""
        gains = self._kinds != deal_list.TRANSFER
        index = pd.DatetimeIndex(self.deals["time"][gains])
        return pd.Series(self.deposit + self._cents[gains].cumsum() / 100, index, name="balance")

    @cached_property
    def discrepancies(self) -> list[str]:
        """A sentence for each way in which the report does not add up."""
        transfers = float(self._cents[self._kinds == deal_list.TRANSFER].sum()) / 100
        ours = {**self.stats, "transfers": transfers}
        unclosed = self.fills["position"].isin(self.fills["position"][self.fills["row"] < 0])
        apart = self.charges["result"].sum(), self.fills["commission"][unclosed].sum()
        return [
            *reconciling.wrong_figures(self.kind, self.reported, ours, apart),
            *(reconciling.wrong_balances(self.deals, self._rows) if self._has_balances else []),
            *(reconciling.wrong_profits(self.fills) if self.kind != "MT4 tester" else []),
        ]

    @property
    def notes(self) -> list[str]:
        """Sentences on what affects the figures, such as open positions or withdrawals."""
        notes = [f"The report does not add up. {' '.join(self.discrepancies)}"] * bool(
            self.discrepancies
        )
        if self._contents.reported is not None and "net_profit" not in self.reported:
            notes.append("The report's own figures were not found, so they could not be checked.")
        if len(held := self.open_trades):
            priced = " at the last prices in the report" * (UNPRICED in set(held["reason"]))
            notes.append(
                f"Positions that are still open, {len(held):,} in all, have a result of "
                f"{held['result'].sum():+,.2f} {self.currency}{priced}. The verdict counts these "
                "positions, but the tester's figures do not."
            )
        if (moved := self._cents[self._later_transfers] / 100).any():
            paid, taken = moved.clip(0).sum(), abs(moved.clip(max=0).sum())
            notes.append(
                f"After the first trade, {paid:,.2f} {self.currency} were paid in and {taken:,.2f} "
                "taken out. These amounts do not count as profit or loss."
            )
        if self._assumes_deposit:
            notes.append(
                f"The deals do not show the starting balance, so {self.deposit:,.0f} is assumed. "
                "Give the real balance with deposit= (--deposit)."
            )
        if orphans := int((self.trades["entry_price"].isna() & (self.trades["volume"] > 0)).sum()):
            notes.append(f"The entries of {orphans:,} of the trades are not in the report.")
        return notes

    @property
    def is_live(self) -> bool:
        """Internal: whether it was traded forward on an account, real or demo."""
        return self.kind.endswith("account")

    @property
    def title(self) -> str:
        """Internal: what was traded by what."""
        symbols = self.fills["symbol"].unique()
        traded = ", ".join(symbols) if len(symbols) < 4 else f"{len(symbols):,} symbols"
        return f"{self.name or ('An account' if self.is_live else 'Trades')} on {traded}"

    @cached_property
    def fills(self) -> pd.DataFrame:
        """Internal: the table of `positions.fills_of`, with open positions closed at the end."""
        trades = self._table[self._kinds == deal_list.TRADE]
        trades = trades.assign(row=trades.index)
        if (more := self._contents.still_open) is not None:
            end = np.datetime64(self.period[1], "s")
            closes = more["direction"] == "out"
            more = deal_list.deal_table(more.assign(time=np.where(closes, end, more["time"])))
            more = _tidy(more, np.full(len(more), deal_list.TRADE)).assign(
                reason=STILL_OPEN, row=-1
            )
            trades = pd.concat([trades, more]).sort_values("time", kind="stable")
        trades = trades.assign(commission=trades["commission"] + trades["fee"])
        return positions.fills_of(trades, self.period[1])

    @property
    def charges(self) -> pd.DataFrame:
        """Internal: the time in seconds and the result of each booking that is no trade's."""
        return self._bookings(self._kinds == deal_list.CHARGE)

    @property
    def transfers(self) -> pd.DataFrame:
        """Internal: the same of the deposits and withdrawals after the first trade."""
        return self._bookings(self._later_transfers)

    def plot(self) -> Any:
        """The balance and the drawdown as a Plotly figure. A notebook shows the figure."""
        seconds, values = self._curve
        return display.figure(seconds, values, values, self.deposit, self.currency, "Balance")

    def __repr__(self) -> str:
        stats, period = self.stats, " to ".join(map(times.format_time, self.period))
        rows = {
            "net profit": f"{stats['net_profit']:+,.2f} {self.currency} on {self.deposit:,.0f}",
            "trades": f"{stats['total_trades']:,}, {stats['profit_trades']:,} won",
            "profit factor": f"{stats['profit_factor']:.2f}".replace("nan", "n/a"),
            "drawdown": f"{stats['balance_dd_maximal']:,.2f} of the balance",
        }
        lines = (f"{name:<14} {text}" for name, text in rows.items())
        return "\n  ".join([f"{self.title}, {period}, {self.kind}", *lines, *self.notes])

    def _repr_html_(self) -> str:
        return display.card(repr(self), *self._curve)

    @property
    def _curve(self) -> tuple[Any, Any]:
        return times.seconds_of(self.balance.index), self.balance.to_numpy()

    def _bookings(self, chosen: Any) -> pd.DataFrame:
        return pd.DataFrame(
            {"time": self._table["time"][chosen], "result": self._cents[chosen] / 100}
        )


def trade_table(fills: pd.DataFrame) -> pd.DataFrame:
    """The exits with the columns of `result.trades`, under their rows in `fills`."""
    exits = fills[~fills["opens"]]
    opened = np.append(fills["time"].to_numpy("M8[s]"), np.datetime64("NaT", "s"))
    columns = {
        "symbol": exits["symbol"],
        "entry_time": opened[exits["position"]],
        "exit_time": exits["time"].astype("M8[s]"),
        "side": np.where(exits["side"] > 0, "long", "short"),
        "volume": exits["volume"],
        "entry_price": exits["entry"],
        "exit_price": exits["price"],
        **{name: exits[name] for name in MONEY},
        "result": exits[MONEY].sum(axis=1).round(2),
        "reason": exits["reason"],
    }
    return pd.DataFrame(columns)


def _tidy(table: pd.DataFrame, kinds: Any) -> pd.DataFrame:
    """The same columns and words, whoever wrote the deals."""
    if missing := [name for name in ("symbol", "volume", "price") if name not in table]:
        raise InputError(f"The deals need a column named {missing[0]!r}.")
    traded = kinds == deal_list.TRADE
    sides = deal_list.deal_table(table[traded].assign(time=table["time"][traded].max()))
    types = np.where(kinds == deal_list.TRANSFER, "balance", "charge").astype(object)
    directions = np.full(len(table), "", object)
    types[traded], directions[traded] = sides["type"], sides["direction"]
    table = table.reset_index(drop=True)
    amounts = {
        n: deal_list.numbers(table, n) if n in table else 0.0 for n in (*_AMOUNTS, "balance")
    }
    symbols = table["symbol"].astype(str).str.strip().str.replace(_CONTROLS, "?", regex=True)
    comments = table["comment"].fillna("").astype(str) if "comment" in table else ""
    tidy = pd.DataFrame(
        {
            "time": table["time"],
            "deal": _numbered(table),
            "symbol": symbols.groupby(symbols.str.upper()).transform("first"),
            "type": types,
            "direction": directions,
            **amounts,
            "reason": _reasons(table.assign(comment=comments)).where(traded & (directions != "in")),
            "comment": comments,
            "link": _links(table, directions),
        }
    )
    if (wrong := traded & ((tidy["volume"] < 0) | (tidy["volume"] > 1e10))).any():
        time = times.format_time(tidy["time"][wrong].iloc[0])
        raise InputError(f"The deal of {time} has the volume {tidy['volume'][wrong].iloc[0]:g}.")
    if 0 <= (earliest := tidy["time"].min()) < 100 * times.DAY:
        raise InputError(f"A time is {earliest}. Write the year first, or seconds since 1970.")
    return tidy


def _reasons(table: pd.DataFrame) -> "pd.Series[Any]":
    """Why each deal closed, as a column says, or else as MT5's comments do."""
    if "reason" in table:
        return deal_list.words(table["reason"]).map(_REASONS).astype(object).fillna("close")
    said = [table["comment"].str.match(start).to_numpy(bool) for start in _COMMENTS]
    return pd.Series(np.select(said, list(_COMMENTS.values()), "close"), dtype=object)


def _numbered(table: pd.DataFrame) -> Any:
    """The deals' own numbers, if they have such."""
    given = pd.to_numeric(table["deal"], errors="coerce") if "deal" in table else None
    if given is None or not (given.is_unique and (given % 1 == 0).fillna(False).all()):
        return table.index + 1
    return given.to_numpy(np.int64)


def _links(table: pd.DataFrame, directions: Any) -> Any:
    if "position_id" in table:
        return pd.to_numeric(table["position_id"], errors="coerce").to_numpy(float, na_value=np.nan)
    if {"deal", "entry_deal"} <= set(table):
        own, entry = (
            pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
            for name in ("deal", "entry_deal")
        )
        return np.where(directions == "in", own, entry)
    return np.nan
