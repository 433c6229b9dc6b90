"""The audit of a large report, the risk, the look-ahead check and the verdict of a portfolio."""

import runpy
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import neurotrade as nt
from harness.data import ROOT, bars_of, minutes
from harness.tables import OURS, Rows, alone, contest
from harness.timing import race, turn

FILES = runpy.run_path(str(ROOT / "tests/report_files.py"))


def large_report() -> Rows:
    """The MetaTrader report comes from the tester of MT5. It has about 100,000 deals and as many
    orders, on 100,000 bars of M1. Each job is timed once.
    """
    bars = minutes(100_000)
    lots = 0.01 * np.where(bars.close > bars.open, 1, -1)
    result = nt.backtest(lots, bars, nt.Broker(deposit=10**6))
    rows = FILES["mt5_rows"](result)
    with tempfile.TemporaryDirectory() as folder:
        page = FILES["write_page"](Path(folder, "report.html"), rows)
        book = FILES["write_workbook"](Path(folder, "report.xlsx"), rows)
        yield alone("Reading it as HTML", turn(partial(nt.read_report, page)), 10)
        yield alone("Reading it as xlsx", turn(partial(nt.read_report, book)), 10)
        history = nt.read_report(page)
    yield alone("The verdict without bars", turn(partial(nt.assess, history)), 5)
    yield alone("The replay and its verdict", turn(lambda: nt.audit(history, bars).verdict), 5)
    yield alone("Our report of it", turn(lambda: nt.report(nt.audit(history, bars))), 10)


def following(bars: nt.Bars, period: int = 50) -> np.ndarray:
    """The lots of a rule that follows a moving average."""
    return 0.01 * np.nan_to_num(np.sign(bars.close - nt.indicators.sma(bars.close, period)))


def plain_risk(gains: np.ndarray, resamples: int = 2_000) -> tuple[np.ndarray, list[float]]:
    """The usual Monte Carlo study, on daily gains as shares of the deposit."""
    random, length = np.random.default_rng(0), round(len(gains) ** (1 / 3))
    starts = random.integers(len(gains), size=(resamples, -(-len(gains) // length), 1))
    rows = (starts + np.arange(length)).reshape(resamples, -1)[:, : len(gains)]
    days = gains.take(rows, mode="wrap")
    equity = days.cumsum(axis=1)
    falls = np.maximum.accumulate(np.maximum(equity, 0), axis=1) - equity
    numbers = np.arange(1, len(gains) + 1)
    waits = numbers - np.maximum.accumulate(numbers * (falls == 0), axis=1)
    year = equity[:, :260]
    used = np.maximum.accumulate(np.maximum(-year / 0.1, -days[:, :260] / 0.05), axis=1)
    sizes = np.geomspace(0.001, 0.05, 19) / gains.std()
    chances = [((year >= 0.1 / size) & (used < 1 / size)).any(axis=1).mean() for size in sizes]
    return np.percentile([falls.max(axis=1), waits.max(axis=1)], [50, 95], axis=1), chances


def judging() -> Rows:
    """The portfolio has 28 symbols of 40,000 bars each. The peer of `nt.risk` is the usual Monte
    Carlo study in NumPy. It sees only each day's close, while `nt.risk` also follows the equity
    within the day and tests five assumptions about the edge. The other jobs have no peer."""
    broker, hours = nt.Broker(deposit=10**6, asset="fx"), bars_of()
    result = nt.backtest(following(hours), hours, broker)
    days = result.equity.resample("B").last().ffill().diff().dropna().to_numpy() / broker.deposit
    runners = {OURS: partial(nt.risk, result), "NumPy": partial(plain_risk, days)}
    yield contest(f"The risk of a test on {len(hours):,} bars", race(runners), None)
    model = nt.Forecaster().fit(hours[:3_000])
    yield alone(
        "Checking a forecaster for look-ahead", turn(partial(nt.check_lookahead, model, hours))
    )

    bars = minutes(1_000_000)
    result = nt.backtest(following(bars), bars, broker)
    history = nt.read_report(result.deals)
    yield alone("An audit on 1,000,000 bars", turn(lambda: nt.audit(history, bars).verdict))
    yield alone("A report on 1,000,000 bars", turn(partial(nt.report, result)))

    markets = {f"S{n}": bars[n * 100 :][:40_000].with_symbol(f"S{n}") for n in range(28)}
    lots = {name: following(own, 50 + n) for n, (name, own) in enumerate(markets.items())}
    result = nt.backtest(lots, markets, broker)
    history = nt.read_report(result.deals)
    yield alone("The verdict of a portfolio", turn(partial(nt.assess, result)))
    yield alone("The report of a portfolio", turn(partial(nt.report, result)))
    yield alone(
        "The audit of a portfolio", turn(lambda: nt.audit(history, markets, broker).verdict)
    )
