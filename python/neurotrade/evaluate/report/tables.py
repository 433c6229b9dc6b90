"""The report's tables, as text."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurotrade.evaluate import text
from neurotrade.evaluate.auditing import Audit
from neurotrade.evaluate.risk import Risk
from neurotrade.evaluate.track import Track
from neurotrade.market import times
from neurotrade.runtime.errors import InputError
from neurotrade.strategies import explaining
from neurotrade.strategies.fingerprint import release
from neurotrade.trading.result import Result

Table = dict[str, str]

_MOST_INPUTS = 8  # each takes one more test
_TILES = {
    "Net profit": "{net_profit:+,.2f}",
    "Profit factor": "{profit_factor:.2f}",
    "Sharpe ratio": "{sharpe_ratio:.2f}",
    "Drawdown": "{equity_dd_maximal:,.2f}",
    "Trades": "{total_trades:,}",
    "Won": "{won_pct:.1f}%",
}
_TESTER = {
    "Profit": {
        "Net profit": "{net_profit:+,.2f}",
        "Gross profit": "{gross_profit:,.2f}",
        "Gross loss": "{gross_loss:,.2f}",
        "Profit factor": "{profit_factor:.2f}",
        "Expected payoff": "{expected_payoff:+,.2f}",
        "Recovery factor": "{recovery_factor:.2f}",
        "Sharpe ratio": "{sharpe_ratio:.2f}",
        "AHPR": "{ahpr:.4f}",
        "GHPR": "{ghpr:.4f}",
        "LR correlation": "{lr_correlation:.2f}",
        "LR standard error": "{lr_standard_error:,.2f}",
    },
    "Risk": {
        **{
            f"{of.capitalize()} DD {kind}": f"{{{of}_dd_{kind}:,.2f}}"
            + f" ({{{of}_dd_{kind}_pct:.2f}}%)" * (kind != "absolute")
            for of in ("balance", "equity")
            for kind in ("absolute", "maximal", "relative")
        },
        "Lowest margin level": "{min_margin_level_pct:,.0f}%",
        "Largest win": "{largest_profit:,.2f}",
        "Largest loss": "{largest_loss:,.2f}",
        "Average win": "{average_profit:,.2f}",
        "Average loss": "{average_loss:,.2f}",
    },
    "Trades": {
        "Trades (deals)": "{total_trades:,} ({total_deals:,})",
        "Wins / losses": "{profit_trades:,} / {loss_trades:,}",
        "Long (won)": "{long_trades:,} ({long_won_pct:.1f}%)",
        "Short (won)": "{short_trades:,} ({short_won_pct:.1f}%)",
        "Most wins in a row": "{longest_win_run_count:,} ({longest_win_run_money:,.2f})",
        "Most losses in a row": "{longest_loss_run_count:,} ({longest_loss_run_money:,.2f})",
        "Best run": "{best_run_money:,.2f} ({best_run_count:,})",
        "Worst run": "{worst_run_money:,.2f} ({worst_run_count:,})",
        "Average run, wins / losses": "{average_win_run_count:,} / {average_loss_run_count:,}",
        "Z-score": "{z_score:.2f} ({z_confidence_pct:.1f}%)",
        "Hours held (range)": "{mean_hours:,.1f} ({min_hours:,.1f} to {max_hours:,.1f})",
    },
}
_CHECKED = {
    "net_profit": ("Net profit, {currency}", "+,.2f"),
    "gross_profit": ("  gross profit", ",.2f"),
    "gross_loss": ("  gross loss", ",.2f"),
    "profit_factor": ("Profit factor", ".2f"),
    "total_trades": ("Trades", ",.0f"),
    "won_pct": ("  won, %", ".1f"),
    "largest_loss": ("Largest loss", ",.2f"),
    "balance_dd_maximal": ("Balance drawdown", ",.2f"),
    "equity_dd_maximal": ("Equity drawdown", ",.2f"),
}


def tiles(stats: Mapping[str, float]) -> Table:
    if np.isnan(stats["equity_dd_maximal"]):  # a report without bars
        rows = {"Balance drawdown" if n == "Drawdown" else n: form for n, form in _TILES.items()}
        return _filled(rows, {**stats, "equity_dd_maximal": stats["balance_dd_maximal"]})
    return _filled(_TILES, stats)


def tester(figures: Mapping[str, float]) -> dict[str, Table]:
    stats = dict(figures)
    for name in ("min", "mean", "max"):
        stats[f"{name}_hours"] = stats[f"holding_time_{name}"] / times.HOUR
    return {title: _filled(rows, stats) for title, rows in _TESTER.items()}


def beside_report(found: Audit) -> text.Cells:
    """The figures computed from the deals, beside those that the MetaTrader report states."""
    history = found.history
    columns = {"From the deals": found.stats if found.on_bars == 1 else history.stats}
    columns |= {"In the report": history.reported} if history.reported else {}
    rows = (
        [
            title.format(currency=history.currency),
            *(text.number(one.get(key, np.nan), form) for one in columns.values()),
        ]
        for key, (title, form) in _CHECKED.items()
    )
    return [["", *columns], *(row for row in rows if set(row[1:]) != {"n/a"})]


def costs(found: Risk) -> text.Cells:
    """From the profit before any cost down to the net profit."""
    before = found.net_profit - sum(found.costs.values())
    rows = {"Before costs": before} | {f"  {name}": money for name, money in found.costs.items()}
    shares = (f"{abs(money) / before:.0%}" if before > 0 else "" for money in rows.values())
    lines = (
        [name, f"{money:+,.2f}", share]
        for (name, money), share in zip(rows.items(), shares, strict=True)
    )
    return [["", found.currency, "Share"], *lines, ["Net profit", f"{found.net_profit:+,.2f}", ""]]


def drawdowns(found: Risk) -> text.Cells:
    """The depth and the length of the resampled drawdowns."""
    titles = {5: "Best in 20", 50: "Typical", 95: "Worst in 20", 99: "Worst in 100"}
    lines = {
        "Largest drawdown, %": (found.actual_drawdown_pct, found.drawdown_pct, ".1f"),
        "Longest drawdown, days": (found.actual_under_water_days, found.under_water_days, ",.0f"),
    }
    rows = (
        [name, *(format(value, form) for value in (actual, *(spread[n] for n in titles)))]
        for name, (actual, spread, form) in lines.items()
    )
    return [["", "Actual", *titles.values()], *rows] if found.drawdown_pct else []


def by_symbol(track: Track) -> text.Cells:
    """The most profitable first; nothing for one symbol."""
    if len(track.gains) < 2:
        return []
    outcomes, fees = (track.trades[name].to_numpy() for name in ("result", "entry_commission"))
    rows = []
    for name, (_, gains) in sorted(track.gains.items(), key=lambda item: -item[1][1].sum()):
        trades = track.trades_by_symbol.get(name, np.zeros(0, np.intp))
        results = outcomes[trades]
        lost = results.clip(max=0).sum() + fees[trades].sum()
        figures = {
            "+,.2f": gains.sum(),
            ",.0f": len(trades),
            ".1f": 100 * np.count_nonzero(results >= 0) / (len(trades) or np.nan),
            ".2f": results.clip(0).sum() / (-lost or np.nan),
            ",.2f": track.drawdowns[name],
        }
        paid = track.trade_costs[trades].sum()
        rows.append(
            [name, *(text.number(value, form) for form, value in figures.items()), f"{paid:+,.2f}"]
        )
    return [
        ["Symbol", "Net profit", "Trades", "Won, %", "Profit factor", "Drawdown", "Costs"],
        *rows,
    ]


def live_against_tested(trades: Any, most: int = 15) -> list[list[str]]:
    """Those of a review whose results differ most, in order of time."""
    apart = (trades["result_live"].fillna(0) - trades["result_tested"].fillna(0)).abs()
    cells = [["Opened", "Symbol", "Side", "Outcome", "Lots", "Slippage", "Result"]]
    for one in trades.loc[apart[apart >= 0.005].nlargest(most).index.sort_values()].itertuples():
        pairs = (
            (one.volume_live, one.volume_tested, "g"),
            (one.entry_slippage, one.exit_slippage, "+.0f"),
            (one.result_live, one.result_tested, "+,.2f"),
        )
        shown = (" / ".join(text.number(value, form) for value in both) for *both, form in pairs)
        cells.append([f"{one.time:%Y-%m-%d %H:%M}", one.symbol, one.side, one.outcome, *shown])
    return cells


def origin(found: Audit, trials: int, source: str | None) -> dict[str, Table]:
    """What went into an audit. The file's own name has the account's number, so it is left out."""
    history, prices = found.history, found.replay.prices
    facts = {
        "file": source,
        "kind": history.kind,
        "deposit": f"{history.deposit:,.2f} {history.currency}",
        "unseen from": history.unseen_from and times.format_time(history.unseen_from.astype(int)),
        "tries allowed for": f"{trials:,}",
        "neurotrade": release(),
    }
    bars = {
        name: f"{len(one.bars):,} bars of {times.timeframe_name(one.bars.timeframe)}"
        + " from ticks" * (one.ticks is not None)
        for name, one in prices.items()
    }
    tables = {
        "Report": {name: _shown(fact) for name, fact in facts.items() if fact},
        "Prices": bars,
    }
    return {title: rows for title, rows in tables.items() if rows}


def contributions(result: Result) -> list[list[str]]:
    """What the most important inputs contribute on the test bars, if the model can tell."""
    if len(result.by_symbol) > 1:
        return []
    (result,) = result.by_symbol.values()
    model, history = result.model, result.record.history
    if not (hasattr(model, "_inputs_used") and history and result.stats["total_trades"]):
        return []
    first, turns = len(history) - len(result.bars), [(model, 0, len(history))]
    if folds := getattr(result, "folds", None):
        turns = [
            (f.model, f.trained_on.start * bool(n), f.traded.stop) for n, f in enumerate(folds)
        ]
    elif model.training:
        first = max(first, int(history.seconds.searchsorted(model.training.end, "right")))
    try:
        found = (
            explaining.contributions(turns, history, result.broker, first, _MOST_INPUTS)
            if first < len(history)
            else []
        )
    except InputError:  # a model of the user's own, without a scaler
        return []
    titles = ["Input", "Changes the position", f"Adds, {result.broker.currency}"]
    rows = [[name, f"{share:.1f}%", f"{profit:+,.2f}"] for name, share, profit in found]
    return [titles, *rows] if rows else []


def reproduction(
    result: Result, source: str | None, schedule: Mapping[str, Any]
) -> dict[str, Table]:
    """Everything that went into the result. A portfolio shows the settings of its first symbol."""
    names = ", ".join(result.by_symbol) if len(result.by_symbol) > 1 else None
    result = next(iter(result.by_symbol.values()))
    bars, broker, model = result.bars, result.broker, result.model
    symbol, training = broker.symbol, getattr(model, "training", None)
    test = {
        "file": source,
        "symbols": names,
        "bars": f"{len(bars):,} of {times.timeframe_name(bars.timeframe)}",
        "first bar": times.format_time(bars.seconds[0]),
        "last bar": times.format_time(bars.seconds[-1]),
        **schedule,
        "trained from": training and times.format_time(training.start),
        "up to": training and times.format_time(training.end),
        "neurotrade": release(),
    }
    account = {field.name: getattr(broker, field.name) for field in dataclasses.fields(broker)}
    account |= {"symbol": symbol.name, "digits": symbol.digits, "contract": f"{symbol.contract:g}"}
    account |= {"leverage": broker.leverage or symbol.leverage, "min_lot": symbol.min_lot}
    tables = {"Test": test, "Settings": getattr(model, "settings", {}), "Account": account}
    if names:
        tables = {f"{title}, as for {symbol.name}": rows for title, rows in tables.items()}
    return {
        title: {str(name): _shown(value) for name, value in rows.items() if value is not None}
        for title, rows in tables.items()
        if rows
    }


def _shown(value: object) -> str:
    """As it would be typed on the command line."""
    if isinstance(value, tuple):
        value = ", ".join(map(str, value)) or "none"
    return f"{value!s:.200}"


def _filled(rows: Table, stats: Mapping[str, float]) -> Table:
    texts = {title: form.format_map(stats) for title, form in rows.items()}
    return {title: re.sub(r"\+?nan%?", "n/a", shown) for title, shown in texts.items()}
