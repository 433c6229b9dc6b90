"""`review`: what a trader did, beside the back-test of the same bars."""

import dataclasses
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurotrade.evaluate import text
from neurotrade.evaluate.assessing import assess
from neurotrade.evaluate.auditing import Audit, as_audit, audit
from neurotrade.evaluate.expectation import drawdown_of, expectation
from neurotrade.evaluate.pairing import paired
from neurotrade.evaluate.track import Track
from neurotrade.evaluate.verdict import Verdict
from neurotrade.live import terms
from neurotrade.live.feed import Feed
from neurotrade.live.journal import Journal
from neurotrade.live.paper import simulate
from neurotrade.market import times
from neurotrade.runtime import checks, files, notebook
from neurotrade.runtime.errors import InputError, held_warnings
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker
from neurotrade.trading.reports.contents import Contents
from neurotrade.trading.reports.history import History
from neurotrade.trading.result import Result
from neurotrade.trading.trained_on import known_until

_HEADLINES = {
    "within": "Within the test",
    "below": "Worse than the test",
    "above": "Better than the test",
    "unknown": "Not compared with a test",
}
_LATE = 60  # seconds


class Review:
    """What `nt.review` found. You can give it to `nt.report`.

    live: The `nt.Audit` of the trader's deals, or None if there are no deals. On paper, it is the
        same as `backtest`.
    backtest: The result of the trader's decisions on the same bars, at the tested costs.
    trades: A table with one row for each target that was traded. Its `outcome` is "same", "missed",
        "extra" or "other volume". It has the volume, the prices and the result, both live and
        tested. `delay` is the entry's delay in seconds. `entry_slippage` and `exit_slippage` are in
        points, and are positive if they cost money.
    outcome: Whether the live result is "within", "below" or "above" the range of your earlier test.
        Without such a test it is "unknown".
    expected_profit: The lowest, the usual and the highest profit that the earlier test gives in the
        same number of days.
    expected_drawdown: The deepest drawdown that the earlier test gives in those days.
    """

    def __init__(
        self,
        live: Audit | Result | None,
        backtest: Result,
        feeds: Mapping[str, Feed],
        tested: Track | None,
    ) -> None:
        self.live, self.backtest = live, backtest
        self.test_track = test = Track.of_result(backtest)
        self._track = live.track if isinstance(live, Audit) else live and test
        brokers = {name: part.broker for name, part in backtest.by_symbol.items()}
        trades = self._track.trades if self._track else test.trades[:0]
        self.trades = paired(test.trades, trades, feeds, brokers)
        self._expected = expectation(None, test, 0, 0)._replace(reason="it has not traded yet")
        if self._track and len(trades):
            lots = (test.trades if len(test.trades) else trades)["volume"].mean()
            days = len(np.unique(backtest.seconds // times.DAY))
            self._expected = expectation(tested, self._track, float(lots), days)
        self.outcome, _, self.expected_profit, self.expected_drawdown = self._expected

    @cached_property
    def verdict(self) -> Verdict | None:
        """The verdict on the live trades alone, or None if there are no deals."""
        if isinstance(self.live, Result):
            return assess(self.live)
        return self.live.verdict if self.live else None

    @property
    def figures(self) -> dict[str, float]:
        """The numbers behind `facts`. Open positions count at the last close."""
        trades, live, test = self.trades, self._track, self.test_track
        outcomes = trades["outcome"]
        return {
            "live_profit": round(float(live.equity[-1]) - live.deposit, 2) if live else 0.0,
            "tested_profit": round(float(test.equity[-1]) - test.deposit, 2),
            "live_drawdown": round(drawdown_of(live), 2) if live else 0.0,
            "tested_drawdown": round(drawdown_of(test), 2),
            "trades": int((outcomes != "extra").sum()),
            "missed": int((outcomes == "missed").sum()),
            "missed_profit": round(float(trades["result_tested"][outcomes == "missed"].sum()), 2),
            "extra": int((outcomes == "extra").sum()),
            "other_volume": int((outcomes == "other volume").sum()),
            "late": int((trades["delay"] > _LATE).sum()),
            "entry_slippage": float(trades["entry_slippage"].mean()),
            "exit_slippage": float(trades["exit_slippage"].mean()),
        }

    @property
    def facts(self) -> dict[str, str]:
        """The figures in words."""
        got, currency = self.figures, self.test_track.currency
        entry, exit = (text.number(got[f"{end}_slippage"], "+.1f") for end in ("entry", "exit"))
        return {
            "Net profit": f"{got['live_profit']:+,.2f} {currency} live, "
            f"{got['tested_profit']:+,.2f} in the back-test",
            "Drawdown": f"{got['live_drawdown']:,.2f} live, {got['tested_drawdown']:,.2f} in the "
            "back-test",
            "Missed trades": f"{got['missed']:,} of {got['trades']:,}"
            + f", which made {got['missed_profit']:+,.2f}" * bool(got["missed"]),
            "Other differences": f"{got['extra']:,} extra, {got['other_volume']:,} with another "
            f"volume, {got['late']:,} over a minute late",
            "Mean slippage": f"{entry} points on entry and {exit} on exit, beyond the tested costs",
        }

    @property
    def sentence(self) -> str:
        """The outcome, and why."""
        return f"{_HEADLINES[self.outcome]}: {self._expected.reason}."

    @property
    def title(self) -> str:
        """Internal: what was traded, where and when."""
        period = " to ".join(map(times.format_time, self.backtest.seconds[[0, -1]]))
        where = "on paper" if self.live is self.backtest else "live"
        return f"{', '.join(self.backtest.by_symbol)} {where}, {period}"

    def __repr__(self) -> str:
        return "\n\n".join([self.title, text.facts(self.facts), self.sentence])

    def _repr_html_(self) -> str:
        parts = notebook.lead(self.title), notebook.facts(self.facts), notebook.lead(self.sentence)
        return notebook.block(*parts)


def review(folder: files.PathLike = "live", tested: Any = None) -> Review:
    """Compare the deals of an `nt.Trader` with a back-test of the same bars.

    The trader may keep running.

    folder: The trader's folder.
    tested: The test that made you decide to trade, as its result or as an `nt.History`. You can
        also give a trained model. It is then tested on the trader's bars between its training and
        its first trade.
    """
    with closing(Journal(path := checks.path("folder", folder), writes=False)) as journal:
        facts = journal.state("terms") or {"timeframes": {}}
        feeds = {name: Feed(name, length, journal) for name, length in facts["timeframes"].items()}
        feeds = {n: f for n, f in feeds.items() if f.decisions and f.first < len(f.bars) - 1}
        deals = [deal for name in feeds for deal in journal.records("deal", name)]
    if not feeds:
        raise InputError(f"The trader in {path} has not traded a whole bar yet. Come back later.")
    as_tested = terms.stored_brokers(facts)
    brokers = {name: _on_account(as_tested[name], facts, name) for name in feeds}
    with held_warnings():
        whole = simulate(feeds, brokers)
        result = whole if len(feeds) > 1 else next(iter(whole.by_symbol.values()))
        live = result if facts["paper"] else _audited(deals, result)
        return Review(live, result, feeds, _track_of(tested, feeds, brokers))


def _on_account(broker: Broker, facts: Mapping[str, Any], name: str) -> Broker:
    """The broker with the live account's money. The loss rules go, as they may have changed."""
    if facts["paper"]:
        return broker
    is_cross = facts["currency"] not in (broker.symbol.quote, broker.symbol.base)
    account = {"deposit": facts["balance"], "currency": facts["currency"]}
    account |= {
        "hedging": facts["hedging"],
        "conversion": facts["rates"][name] if is_cross else None,
    }
    return broker.without_rules().replace(**account)


def _audited(deals: list[dict[str, Any]], result: Result) -> Audit | None:
    """Audit the deals within the back-test's bars. Open positions close at the end, as there."""
    if not deals:
        return None
    table, parts, ends = pd.DataFrame(deals), [], []
    for name, part in result.by_symbol.items():
        end = int(times.closing_times(part.seconds[-1:], part.bars.timeframe)[0])
        ends.append(end)
        own = table[(table["symbol"] == name) & (table["time"] < end)]
        parts += [own, _closing_deals(own, part, end - 1)]
    if not (parts := [part for part in parts if len(part)]):
        return None
    table = pd.concat(parts).sort_values("time", kind="stable").drop(columns="ticket")
    account: Any = {"currency": result.broker.currency, "deposit": result.broker.deposit}
    period = int(result.seconds[0]), max(ends)
    history = History(Contents("MT5 account", table, **account, period=period))
    bars = {name: part.bars for name, part in result.by_symbol.items()}
    traded = table["symbol"].unique()
    brokers = {name: result.by_symbol[name].broker for name in traded}
    try:
        return audit(history, {name: bars[name] for name in traded}, brokers)
    except InputError:  # as when it has only closed what it took over
        return audit(history)


def _closing_deals(deals: pd.DataFrame, result: Result, time: int) -> pd.DataFrame:
    broker, last = result.broker, result.bars[-1:]
    lots = deals["volume"] * (1 - 2 * deals["type"])
    sums = deals.assign(lots=lots, paid=lots * deals["price"]).groupby("position_id")
    held = sums[["lots", "paid", "profit"]].sum().round(8)
    held = held[(held["lots"] != 0) & (sums["entry"].first() == 0)]
    spread = broker.quotes(result.bars).open_spreads()[-1] * broker.symbol.point
    price = (last.close[0] + spread * (held["lots"] < 0)).round(10)
    worth = broker.step_cents(last)[0] / (100 * broker.symbol.lot_step * broker.symbol.point)
    closing = {
        "time": time,
        "symbol": result.bars.symbol,
        "type": (held["lots"] > 0).astype(int),
        "entry": 1,
        "reason": "end",
        "volume": held["lots"].abs(),
        "price": price,
        "profit": ((held["lots"] * price - held["paid"]) * worth - held["profit"]).round(2),
    }
    return pd.DataFrame(closing).reset_index()


def _track_of(
    tested: Any, feeds: Mapping[str, Feed], brokers: Mapping[str, Broker]
) -> Track | None:
    if tested is None:
        return None
    if found := as_audit(tested):  # the user has chosen it, so all of it counts
        return found.track if found.history.unseen_from else _all_unseen(found.track)
    if not isinstance(tested, Result):
        models = terms.strategies_by_symbol(tested, list(feeds))
        markets = {name: feed.bars[: feed.first] for name, feed in feeds.items()}
        seen = max(known_until(model) or 0 for model in models.values())
        if any(bars.seconds[-1] <= seen for bars in markets.values()):
            raise InputError(
                "The model was trained up to the trader's start, so there are no unseen bars to "
                "test it on. Give its walk-forward test instead: the result, or the file that "
                "--deals wrote."
            )
        tested = backtest(models, markets, brokers, np.datetime64(seen + 1, "s"))
    return Track.of_result(tested)


def _all_unseen(track: Track) -> Track:
    return dataclasses.replace(track, first_unseen=0)
