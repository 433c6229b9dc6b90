import html
import json
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import neurotrade as nt
import report_files as files
from neurotrade.evaluate.baselines import columns_of

MARKUP = "</script><img src=x><b>{{7*7}}</b>"
BARS = nt.synthetic.planted(3_000)


class Advisor(nt.MLPAdvisor):
    def training_curves(self):
        return {MARKUP: self.history, "diverged": [np.nan]}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """Opens HTML at a phone's width. It must raise no error and ask for nothing."""
    page, troubles = browser.new_page(viewport={"width": 375, "height": 800}, offline=True), []
    page.set_default_timeout(120_000)
    page.on("pageerror", troubles.append)
    page.on("request", troubles.append)
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))

    def show(text):
        page.set_content(text)
        return page

    yield show
    assert not troubles
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.close()


def data_of(report):
    return json.loads(report.html.split('type="application/json">')[1].split("</script>")[0])


def test_a_walk_forward_in_the_browser(show):
    bars, broker = BARS.with_symbol(MARKUP), nt.Broker(asset="fx")
    result = nt.walk_forward(Advisor(evaluations=500, seed=41), bars, broker, every=500)
    page = show(nt.report(result, source=MARKUP).html)
    assert page.text_content("section >> nth=0").split() == [
        *nt.assess(result).sentence.replace(":", "", 1).split()
    ]
    assert page.inner_text("h1") == f"Advisor on {MARKUP} H1"
    assert page.locator("img").count() == 0
    assert page.locator("dd", has_text=MARKUP).count() == 2
    assert page.locator("dl div", has_text="seed").inner_text().split() == ["seed", "41"]
    assert page.locator(".chart").count() == page.locator(".chart.js-plotly-plot").count() == 9
    assert page.locator("#equity .legendtext").all_text_contents() == ["In-sample", "Out-of-sample"]

    page.click("[data-move=all]")
    candles, wins, losses = page.evaluate("document.getElementById('candles').data")
    assert max(candles["high"]) == result.bars.high.max()
    assert sorted(wins["y"][::3] + losses["y"][::3]) == sorted(result.trades["entry_price"])
    assert len(wins["y"]) == 3 * result.stats["profit_trades"]


def test_the_table_sorts_and_leads_to_the_candles_of_a_portfolio(show):
    markets = {"EURUSD": BARS, MARKUP: nt.synthetic.planted(3_000, seed=1, price=2, symbol=MARKUP)}
    lots = {name: 0.1 * np.sign(bars.close - bars.open) for name, bars in markets.items()}
    result = nt.backtest(lots, markets, nt.Broker(asset="fx", commission=3))
    page = show(nt.report(result).html)
    trades = result.trades
    for symbol in markets:
        own = page.locator("#symbols tr", has_text=symbol).locator("td").all_inner_texts()
        stats = result.symbol_stats.loc[symbol]
        assert own[1:3] == [f"{stats['net_profit']:+,.2f}", f"{stats['total_trades']:,.0f}"]
        assert own[4:6] == [f"{stats['profit_factor']:.2f}", f"{stats['equity_dd_maximal']:,.2f}"]
    alike = page.evaluate("data.symbols.correlations")[0][1]
    assert alike == pytest.approx(result.correlations.iloc[0, 1], abs=0.005)

    for extreme in (trades["result"].idxmin(), trades["result"].idxmax()):
        page.click("#trades th:has-text('Result')")
        trade, first = trades.loc[extreme], page.locator("#trades tbody tr").first
        cells = first.locator("td").all_inner_texts()
        assert (cells[1], cells[-1]) == (trade["symbol"], f"{trade['result']:+.2f}")
        first.click()
        assert page.input_value("#market") == trade["symbol"]
        start, _, end = page.inner_text("#shown").partition(" to ")
        assert start <= f"{trade['entry_time']:%Y-%m-%d %H:%M}" <= end
        assert page.evaluate("document.getElementById('candles').layout.shapes.length") == 1
    page.click("[data-page='1']")
    assert page.inner_text("#listed") == f"13 to 24 of {len(trades)}"
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("tester", [True, False])
def test_an_audit_shows_markup_as_text_and_no_holder(show, tmp_path, tester):
    result = files.grid(BARS[:800])
    comment = f"{MARKUP} from {files.NUMBER}"
    rows = files.mt5_rows(
        result, tester, MARKUP, MARKUP, comment, deals=result.deals.assign(symbol=MARKUP)
    )
    history = nt.read_report(
        files.write_page(tmp_path / f"ReportHistory-{files.NUMBER}.html", rows)
    )
    assert comment in set(history.deals["comment"])
    found = nt.audit(history, {MARKUP: BARS.with_symbol(None)} if tester else None)
    text = nt.report(found).html
    assert files.HOLDER not in text
    assert files.NUMBER not in text
    page = show(text)
    assert page.inner_text("h1") == f"{MARKUP if tester else 'An account'} on {MARKUP}"
    assert found.flatteries["grid"] in page.inner_text("#flatteries")
    assert page.locator("#candles.js-plotly-plot").count() == tester
    assert page.locator("img").count() == 0
    assert "nan" not in page.inner_text("body").lower().split()


def test_results_show_themselves_in_a_notebook(show):
    result = nt.backtest(
        0.01 * np.sign(BARS.close - BARS.open), BARS.with_symbol(MARKUP), nt.Broker(asset="fx")
    )
    history = nt.read_report(result.deals)
    profit = f"{result.stats['net_profit']:,.2f}"
    for shown in (
        result,
        history,
        nt.audit(history),
        nt.assess(result),
        nt.risk(result),
        nt.compare({MARKUP: result}),
    ):
        page = show(f'<body style="overflow-x: auto">{shown._repr_html_()}')
        assert profit in page.inner_text("body")
        assert page.locator("img").count() == 0
    show("")
    for drawn in (result, history, nt.audit(history, result.bars)):
        equity, drawdown = drawn.plot().data
        assert equity.y[-1] == pytest.approx(result.equity.iloc[-1])
    assert -min(drawdown.y) == pytest.approx(result.stats["equity_dd_maximal"])


def test_a_comparison_in_the_browser(show):
    follows = np.sign(BARS.close - BARS.open)
    lots = {MARKUP: 0.01 * follows, "large": 0.5 * follows, "against": -0.01 * follows}
    found = nt.compare({name: nt.backtest(values, BARS) for name, values in lots.items()})
    page = show(nt.report(found).html)
    assert found.verdict.reason in page.text_content("#verdict")
    assert page.locator("#ranking td.label").all_inner_texts() == [*found.results, "Buy and hold"]
    assert MARKUP in page.locator("#rivals .legendtext").all_text_contents()
    first, second, last, _ = (line["y"][-1] for line in page.evaluate("data.rivals"))
    assert first == pytest.approx(second, rel=0.01)
    assert first > 0 > last


def test_a_sweep_in_the_browser(show, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid = {"seed": range(3), "window": [0, 2, 3]}
    with pytest.warns(nt.NeurotradeWarning, match="failed"):
        result = nt.sweep(nt.MLPAdvisor(evaluations=200), grid, {MARKUP: BARS}, every=900, jobs=1)
    page = show(nt.report(result).html)
    assert result.verdict.reason in page.text_content("#verdict")
    assert "and 2 more: window must be" in page.inner_text("body")
    assert page.locator("#seeds .point").count() == 6 + 2
    assert page.locator("#ranks .point").count() == 6
    page.evaluate("Plotly.Fx.hover('ranks', [{curveNumber: 0, pointNumber: 0}])")
    assert MARKUP in page.text_content("#ranks .hovertext")


def test_no_trades_are_explained_in_a_notebook(show):
    with pytest.warns(nt.NeurotradeWarning):
        result = nt.backtest(np.full(len(BARS), 0.001), BARS)
    report = nt.report(result)
    assert html.escape(report.html) in report._repr_html_()
    frame = show(report._repr_html_()).frame_locator("iframe")
    assert "the lot is below EURUSD's smallest" in frame.locator("#verdict").inner_text()
    frame.locator("#candles.js-plotly-plot").wait_for()
    assert "nan" not in frame.locator("body").inner_text().split()


def test_the_charts_add_up_to_the_figures():
    model = nt.MLPAdvisor(evaluations=500).fit(BARS[:2_000])
    result = nt.backtest(model, BARS, nt.Broker(commission=3))
    data = data_of(nt.report(result))
    seen, unseen = data["equity"]
    assert (seen["seen"], unseen["equity"]["x"][0]) == (True, str(BARS.time[2_000]))
    assert max(seen["equity"]["y"] + unseen["equity"]["y"]) == result.equity.max()
    assert (
        -min(seen["drawdown"]["y"] + unseen["drawdown"]["y"]) == result.stats["equity_dd_maximal"]
    )
    for totals in data["periods"].values():
        assert sum(totals["seen"] + totals["unseen"]) == pytest.approx(result.stats["net_profit"])
    weekdays, trades = data["periods"]["weekday"], result.trades
    mondays = trades[trades["entry_time"].dt.day_name() == "Monday"]
    assert weekdays["seen"][0] + weekdays["unseen"][0] == pytest.approx(
        mondays["result"].sum() - 0.03 * len(mondays)
    )


def test_the_in_sample_column_leaves_out_models_that_stayed_flat():
    class Shy(nt.Strategy):
        def fit(self, bars, broker=None):
            self.lot = 0.1 * (bars.time[0] == BARS.time[0])  # only the first of five models trades

        def stream(self):
            return self

        def update(self, open, close):
            return self.lot * np.sign(close - open)

    result = nt.walk_forward(Shy(), BARS[:600], train=100, every=100)
    _, trained, _ = columns_of(result)
    assert trained.figures["net_profit"] == result.in_sample_results[0].stats["net_profit"] != 0
    assert "4 models that did not trade" in trained.remark


def test_a_million_bars_stay_under_15_mb(tmp_path):
    bars = nt.synthetic.planted(1_000_000, timeframe="M1", volatility=20)
    result = nt.backtest(0.01 * np.sign(bars.close - bars.open), bars, nt.Broker(spread=2))
    assert result.stats["total_trades"] > 300_000
    nt.report(result, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 15e6


def test_one_bar_and_bad_input(tmp_path):
    result = nt.buy_and_hold(BARS[:1])
    assert "Too little data to tell" in nt.report(result).html
    with pytest.raises(nt.InputError, match="does not exist"):
        nt.report(result, tmp_path / "missing" / "report.html")
    with pytest.raises(nt.InputError, match="one result"):
        nt.report([result])


def test_the_report_allows_for_the_trials():
    result = nt.backtest(0.01 * np.sign(BARS.close - BARS.open), BARS)
    assert "allowing for 12 tries" in nt.report(result, trials=12).html


def test_the_commands_end_in_the_verdict_and_write_the_report(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    BARS.to_frame().to_csv("EURUSD_H1.csv")
    nt.MLPAdvisor(hours=(0, 24)).fit(BARS[:1_000]).save("model")
    for command in ("test model", "walk-forward mlp --every 500 --hours 0-24"):
        words = *command.split(), "EURUSD_H1.csv"
        sentence = run(*words, "--report", "report.html").splitlines()[-1]
        assert sentence == run.json(*words)["verdict"]["sentence"]
        assert sentence.startswith("An edge: ")
        page = html.unescape((tmp_path / "report.html").read_text("utf-8"))
        assert all(part in page for part in sentence.removeprefix("An edge: ").split(" Next step:"))
        assert "end in .html" in run.refused(*words, "--report", "EURUSD_H1.csv")
