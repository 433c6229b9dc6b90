"""`audit`: the figures, the warning signs and the verdict of a MetaTrader report."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurotrade._core import broker as core
from neurotrade.evaluate import text
from neurotrade.evaluate.audit_verdict import judge
from neurotrade.evaluate.excursions import excursions
from neurotrade.evaluate.significance import RESAMPLES, checked_tries
from neurotrade.evaluate.track import Track
from neurotrade.evaluate.verdict import Verdict
from neurotrade.evaluate.warning_signs import warning_signs
from neurotrade.market.times import DAY
from neurotrade.runtime import notebook
from neurotrade.trading import display
from neurotrade.trading.broker import Broker
from neurotrade.trading.reports.history import History
from neurotrade.trading.reports.reader import read_report
from neurotrade.trading.reports.replay import Replay

_OF_EQUITY = ("equity_dd", "recovery_factor", "sharpe_ratio")


class Audit:
    """What `nt.audit` found. `nt.assess`, `nt.risk` and `nt.report` accept it like a result.

    history: The deals of the MetaTrader report, and the figures that it states.
    """

    def __init__(self, replay: Replay, trials: int | None, broker: Broker | None) -> None:
        self.history, self.replay, self.trials, self.broker = replay.history, replay, trials, broker
        self.track = Track.of_replay(replay)

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the result is an edge, and with how many tries it would still be one."""
        return self.judged(self.trials)

    @cached_property
    def flatteries(self) -> dict[str, str]:
        """The warning signs that were found, each with an explanation. Their names are
        "martingale", "grid", "held losers", "rollover", "few trades" and "impossible fills".
        """
        return warning_signs(self.replay, self.track)

    @cached_property
    def equity(self) -> "pd.Series[float]":
        """The equity at each bar's close.

        A position without bars is valued at each deal in its symbol. Deposits and
        withdrawals after the first trade are left out.
        """
        index = pd.DatetimeIndex(self.track.seconds.astype("M8[s]"), name="time")
        return pd.Series(self.track.equity, index, name="equity")

    @cached_property
    def trades(self) -> pd.DataFrame:
        """The closed and the open trades, each with its `worst` and its `best` floating profit."""
        worst, best = excursions(self.track)
        return self.track.trades[self.history.trades.columns].assign(worst=worst, best=best)

    @cached_property
    def stats(self) -> Mapping[str, float]:
        """The figures of the history. If bars cover every trade, the figures of the equity come
        from those bars. Otherwise they are taken from the MetaTrader report, if it states them.
        """
        track, own = self.track, self.history.reported
        if self.on_bars == 1:
            curve = (np.rint(100 * line) for line in (track.equity, track.worst))
            none, length = np.zeros(0, core.DEAL), int(np.ptp(track.period)) + 1
            own = core.figures(
                none, round(100 * track.deposit), False, *curve, length, np.nan, 0, 0
            )
            own["recovery_factor"] = self.history.stats["net_profit"] / (
                own["equity_dd_maximal"] or np.nan
            )
        margin = {"min_margin_level_pct": self.history.reported.get("min_margin_level_pct", np.nan)}
        return {
            **self.history.stats,
            **{n: v for n, v in own.items() if n.startswith(_OF_EQUITY)},
            **margin,
        }

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The correlations between the symbols' daily gains.

        They are NaN for a symbol that has no bars and is mostly held for more than a day. Its deals
        do not show on which day it gained.
        """
        trades = self.track.trades
        held = (trades["exit_time"] - trades["entry_time"]).dt.total_seconds()
        long = (held > DAY) & (trades["exit_bar"] < 0)
        unseen = held.where(long, -held).groupby(trades["symbol"]).sum() > 0
        days = {
            name: pd.Series(gains / self.track.capital_at(seconds)).groupby(seconds // DAY).sum()
            for name, (seconds, gains) in self.track.gains.items()
        }
        table = pd.DataFrame(days).fillna(0)
        return table.assign(**dict.fromkeys(unseen.index[unseen], np.nan)).corr()

    @property
    def real_cost_profit(self) -> float:
        """The net profit if each cost is raised to your broker's cost. It is NaN without bars."""
        made = self.track.equity[-1] - self.track.deposit - self.replay.fills["extra"].sum()
        return round(float(made), 2) if self.replay.prices else np.nan

    @property
    def on_bars(self) -> float:
        """The share of the trades that the bars or ticks cover, from 0 to 1."""
        trades = self.track.trades
        return float((trades["exit_bar"] >= 0)[trades["entry_price"].notna()].mean())

    @property
    def notes(self) -> list[str]:
        """Remarks on the history, and on the trades that the bars do not cover."""
        notes = self.history.notes
        if not self.replay.prices:
            notes.append(
                "Without bars or ticks, open positions are valued only at the prices of later "
                "deals. Add the bars to see the full equity and the profit at real costs."
            )
        elif self.on_bars < 1:
            notes.append(
                f"The bars cover {int(100 * self.on_bars)}% of the trades. The other trades are "
                "valued only at the prices of later deals, and they keep the report's costs."
            )
        return notes

    def judged(self, trials: int | None, resamples: int = RESAMPLES, seed: int = 0) -> Verdict:
        """Internal: the verdict for these tries."""
        trials = checked_tries(trials) or self.trials
        return judge(self.replay, self.track, self.flatteries, trials, resamples, seed)

    def plot(self) -> Any:
        """The equity and its drawdown as a Plotly figure, which a notebook shows."""
        track = self.track
        return display.figure(
            track.seconds, track.equity, track.worst, track.deposit, track.currency
        )

    def __repr__(self) -> str:
        unseen = self.notes[len(self.history.notes) :]
        parts = (
            "\n  ".join([repr(self.history), *unseen]),
            text.facts(self.named),
            repr(self.verdict),
        )
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        figures = "\n  ".join([repr(self.history), *self.notes[len(self.history.notes) :]])
        card = display.card(figures, self.track.seconds, self.track.equity)
        return notebook.block(card, notebook.facts(self.named), self.verdict._repr_html_())

    @property
    def named(self) -> dict[str, str]:
        """Internal: the warning signs under their titles."""
        return {name.capitalize(): sentence for name, sentence in self.flatteries.items()}


def audit(
    report: Any, markets: Any = None, broker: Any = None, *, trials: int | None = None
) -> Audit:
    """Check the MetaTrader report of any Expert Advisor or account, and give a verdict.

    The audit also names warning signs, such as a martingale or a grid.

    report: An `nt.History`, or anything that `nt.read_report` accepts.
    markets: The bars or ticks of the traded symbols, in the server's time zone. Give one, a list,
        or a dict by symbol name. The deals are replayed on these prices.
    broker: Your real costs, for all symbols or as a dict by symbol name. By default `nt.Broker()`.
    trials: How many settings or strategies were tried before this one was chosen. By default 1 for
        an account and for a test with `unseen_from`, and 10,000 for any other test.
    """
    history = report if isinstance(report, History) else read_report(report)
    trials = checked_tries(trials)
    rules = next(iter(broker.values()), None) if isinstance(broker, Mapping) else broker
    return Audit(Replay(history, markets, broker), trials, rules)


def as_audit(given: object) -> Audit | None:
    """None for anything but a history and an audit."""
    return (
        audit(given) if isinstance(given, History) else given if isinstance(given, Audit) else None
    )
