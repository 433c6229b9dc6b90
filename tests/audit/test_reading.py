import gzip
import json
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt
import report_files as files
from neurotrade.trading.reports import sheet

BARS = nt.synthetic.planted(600)
RESULT = nt.backtest(
    0.1 * np.sign(BARS.close - BARS.open),
    BARS,
    nt.Broker(commission=3),
    stop_loss=150,
    take_profit=200,
)
OF_EQUITY = ("equity", "recovery", "sharpe", "min_margin", "ambiguous", "rejected")


def of_deals(stats):
    return {name: value for name, value in stats.items() if not name.startswith(OF_EQUITY)}


def assert_same_trades(history, result=RESULT):
    assert history.discrepancies == []
    assert of_deals(history.stats) == pytest.approx(of_deals(result.stats), nan_ok=True)
    for name in ("entry_time", "exit_time", "side", "volume", "entry_price", "result"):
        assert list(history.trades[name]) == list(result.trades[name])


@pytest.fixture(scope="module")
def reports(shared):
    return shared / "golden/reports"


def test_a_real_workbook_of_the_tester_gives_its_own_figures(reports):
    history = nt.read_report(reports / "mt5_tester_28_symbols.xlsx")
    assert (history.kind, history.name, history.currency, history.deposit) == (
        "MT5 tester",
        "COT1",
        "USD",
        10_000,
    )
    stated = of_deals(history.reported)
    assert (len(stated), stated["net_profit"], history.reported["equity_dd_maximal"]) == (
        39,
        429_635.03,
        193_787.63,
    )
    assert {name: history.stats[name] for name in stated} == pytest.approx(stated, abs=0.0051)
    # These need each exit's own entry, in crosses whose rate moves.
    held = [
        str(pd.Timedelta(seconds=history.stats[f"holding_time_{n}"]))
        for n in ("min", "max", "mean")
    ]
    assert held == [str(pd.Timedelta(text)) for text in ("1:02:39", "531:08:39", "87:13:14")]
    assert history.notes == []


def test_a_real_statement_gives_its_own_figures(reports):
    history = nt.read_report(reports / "mt4_statement.htm")
    stated = {name: value for name, value in history.reported.items() if name in history.stats}
    assert (history.kind, len(stated), stated["gross_loss"]) == ("MT4 account", 32, -9.42)
    assert {name: history.stats[name] for name in stated} == pytest.approx(stated, abs=0.0051)
    assert (history.deposit, history.deals["balance"].iloc[-1]) == (110, pytest.approx(264.68))
    assert (len(history.open_trades), history.open_trades["result"].sum()) == (
        19,
        pytest.approx(-69.65),
    )
    assert history.discrepancies == []


@pytest.mark.parametrize("name", ["audusd_commission", "xauusd_grid"])
def test_real_exits_find_their_entries(reports, name):
    deals = pd.read_csv(reports / f"{name}.deals.csv")
    history = nt.read_report(deals.drop(columns="entry_deal"))
    assert list(history.deals["entry_deal"].dropna()) == list(deals["entry_deal"].dropna())
    stated = of_deals(json.loads((reports / f"{name}.json").read_text())["reported"])
    stats = nt.read_report(reports / f"{name}.deals.csv").stats
    assert {name: stats[name] for name in stated} == pytest.approx(stated, abs=0.0051)


@pytest.mark.parametrize("tester", [True, False])
@pytest.mark.parametrize("word", ["Label", "Прибыль", "总净盈利"])
def test_mt5_reports_in_any_language(tmp_path, tester, word):
    rows = files.mt5_rows(RESULT, tester, word)
    for path in (
        files.write_page(tmp_path / "a.html", rows),
        files.write_workbook(tmp_path / "a.xlsx", rows),
    ):
        history = nt.read_report(path)
        assert_same_trades(history)
        assert history.kind == ("MT5 tester" if tester else "MT5 account")
        assert history.reported["total_trades"] == len(RESULT.trades)
        assert history.reported["gross_loss"] == RESULT.stats["gross_loss"]
        assert (
            history.trades["reason"].isin(["sl", "tp"]).sum()
            == RESULT.trades["reason"].isin(["sl", "tp"]).sum()
        )
        assert history.name == "Robot" * tester


def test_even_the_types_may_be_translated(tmp_path):
    words = {"buy": "Kauf", "sell": "Verkauf", "in": "Ein", "out": "Aus", "balance": "Saldo"}
    for side in (1, -1):  # whichever word comes first
        result = nt.backtest(0.1 * side * np.sign(BARS.close - BARS.open), BARS)
        path = files.write_page(tmp_path / "a.html", files.mt5_rows(result, words=words))
        assert_same_trades(nt.read_report(path), result)


def test_a_page_as_people_save_it_again(tmp_path):
    text = files.page(files.mt5_rows(RESULT, word="Бары"))
    forms = {
        "a.htm": text.encode("cp1251"),
        "b.html": text.replace("</tr>", "</tr><tr><td>&nbsp;</td></tr>").encode(),
        "c.html": text.replace("<td nowrap>", "<td><b>")
        .replace("</td>", "</b></td>")
        .replace("<tr", "<TR")
        .encode(),
        "d.html.gz": gzip.compress(text.encode("utf-16")),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        assert_same_trades(nt.read_report(tmp_path / name))


def test_an_account_with_transfers_charges_and_an_open_position(tmp_path):
    def deal(day, kind, way="", lots="", price="", fee=0, profit=0, balance=0):
        symbol = "XAUUSD" * bool(way)
        return [
            f"2024.03.{day:02} 10:00:00",
            day,
            symbol,
            kind,
            way,
            lots,
            price,
            "",
            None,
            "0.00",
            fee,
            "0.00",
            profit,
            balance,
            "",
        ]

    rows = [
        ["Name:", files.HOLDER],
        ["Account:", f"{files.NUMBER} (EUR, Server, real, Hedge)"],
        deal(1, "buy", "out", "1", "2 050.00", profit="100.00", balance="5 100.00"),
        deal(4, "buy", "in", "1", "2 000.00", fee="-2.00", balance="5 098.00"),
        deal(5, "balance", profit="-1 000.00", balance="4 098.00"),
        deal(6, "credit", profit="500.00", balance="4 098.00"),
        deal(7, "sell", "out", "0.4", "2 010.00", profit="400.00", balance="4 498.00"),
        deal(8, "daily commission", profit="-8.00", balance="4 490.00"),
        ["Open Positions"],
        [
            "2024.03.04 10:00:00",
            4,
            "XAUUSD",
            "buy",
            "0.6",
            "2 000.00",
            "",
            "",
            "1 990.00",
            "-3.00",
            "-600.00",
            "",
        ],
        ["Working Orders"],
        [
            "2024.03.08 10:00:00",
            9,
            "XAUUSD",
            "buy limit",
            "1 / 0",
            "1 900.00",
            "",
            "",
            "1 990.00",
            "placed",
            "",
        ],
    ]
    history = nt.read_report(files.write_page(tmp_path / "a.html", rows))
    assert (history.currency, history.deposit, history.discrepancies) == ("EUR", 5_000, [])
    assert (history.stats["net_profit"], history.stats["balance_dd_maximal"]) == (490, 8)
    assert list(history.deals["type"]) == ["buy", "buy", "balance", "sell", "charge"]
    assert history.open_trades[["volume", "entry_price", "result"]].to_numpy().tolist() == [
        [0.6, 2_000, -603]
    ]
    assert "entries of 1 of the trades are not in" in history.notes[-1]
    assert nt.audit(history).equity.iloc[-1] == 5_490 - 603


def test_mt4_tester_with_pending_orders_partial_closes_and_reopening(tmp_path):
    events = [
        ("2018.01.02 00:01", "buy stop", 1, 0.3, 1.35, None),
        ("2018.01.02 09:00", "buy", 1, 0.3, 1.35, None),
        ("2018.01.02 09:30", "sell", 2, 0.1, 1.352, None),
        ("2018.01.02 10:00", "modify", 1, 0.3, 1.35, None),
        ("2018.01.02 11:00", "close", 1, 0.1, 1.351, 10),
        ("2018.01.02 11:00", "buy", 3, 0.2, 1.35, None),
        ("2018.01.02 12:00", "t/p", 3, 0.2, 1.353, 60),
        ("2018.01.03 00:00", "swap close", 2, 0.1, 1.354, -20),
        ("2018.01.03 00:00", "swap open", 4, 0.1, 1.35395, None),
        ("2018.01.03 05:00", "close at stop", 4, 0.1, 1.353, 9.5),
    ]
    rows = files.mt4_tester_rows(events, ["59.50", "79.50", "-20.00"], "测试")
    history = nt.read_report(
        files.write_page(tmp_path / "a.htm", rows, "gbk", title="Strategy Tester: Robot")
    )
    assert (history.kind, history.name, history.deposit, history.notes) == (
        "MT4 tester",
        "Robot",
        1_000,
        [],
    )
    assert (history.reported["equity_dd_maximal"], history.stats["net_profit"]) == (60, 59.5)
    trades = history.trades
    assert list(trades["entry_time"].dt.strftime("%H:%M")) == ["09:00", "09:00", "09:30", "00:00"]
    assert list(trades["side"]) == ["long", "long", "short", "short"]
    assert (list(trades["reason"]), set(trades["symbol"])) == (
        ["close", "tp", "close", "end"],
        {"GBPUSD"},
    )


def test_an_old_statement_with_numbered_rows_and_no_taxes(tmp_path):
    rows = [
        [1, 100, "2009.03.02 08:00", "balance", "Deposit", "25,000.00"],
        [
            2,
            101,
            "2009.03.04 09:15",
            "buy",
            "1.00",
            "eurusd",
            1.085,
            0,
            1.087,
            "2009.03.04 11:40",
            1.087,
            "-7.00",
            "-1.00",
            "200.00",
            "x",
        ],
        [
            3,
            102,
            "2009.03.05 09:15",
            "sell stop",
            "1.00",
            "eurusd",
            1.08,
            0,
            0,
            "2009.03.05 11:40",
            1.087,
            "cancelled",
        ],
    ]
    history = nt.read_report(files.write_page(tmp_path / "a.htm", rows, "ascii"))
    assert (history.deposit, history.stats["net_profit"], list(history.trades["reason"])) == (
        25_000,
        192,
        ["tp"],
    )
    assert history.notes == [
        "The report's own figures were not found, so they could not be checked."
    ]


def test_a_statement_with_archived_trades_hedges_and_rows_of_comments(tmp_path):
    def trade(day, side, size, item, entry, exit, profit):
        times = f"2022.03.{day:02} 09:00:00", f"2022.03.{day:02} 12:00:00"
        return [
            day,
            times[0],
            side,
            size,
            item,
            entry,
            0,
            0,
            times[1],
            exit,
            "0.00",
            "0.00",
            "0.00",
            profit,
        ]

    rows = [
        [1, "2022.03.01 08:00:00", "balance", "Deposit", "100.00"],
        trade(2, "buy", "0.01", "eurusd", 0, 0, "-148.03"),
        ["", "", "Results (2022.01.01 - 2022.02.28)"],
        [3, "2022.03.03 08:00:00", "balance", "Deposit", "500.00"],
        trade(4, "buy", "0.10", "eurusd", 1.1, 1.102, "20.00"),
        trade(7, "sell", "0.00", "eurusd", 1.102, 1.102, "0.00"),
        [8, "2022.03.08 08:00:00", "credit", "Bonus", "50.00"],
    ]
    found = nt.audit(files.write_page(tmp_path / "a.htm", rows))
    assert (found.history.kind, found.history.name) == ("MT4 account", "")
    assert found.stats["net_profit"] == found.verdict.net_profit == -128.03
    assert list(found.trades["entry_price"].fillna(0)) == [0, 1.1, 0]
    assert files.HOLDER not in nt.report(found).html


def test_the_packages_history_of_a_netting_account():
    def deal(ticket, kind, entry, volume, price, profit, reason=3):
        fields = {
            "ticket": ticket,
            "time": 1_700_000_000 + 3_600 * ticket,
            "time_msc": 0,
            "type": kind,
        }
        fields |= {
            "entry": entry,
            "position_id": 7 * (kind < 2),
            "reason": reason,
            "volume": volume,
        }
        fields |= {"price": price, "commission": 0.0, "swap": 0.0, "profit": profit, "fee": 0.0}
        return SimpleNamespace(
            _asdict=lambda: fields | {"symbol": "EURUSD" * (kind < 2), "comment": ""}
        )

    deals = (
        deal(1, 2, 0, 0, 0, 2_000),
        deal(2, 0, 0, 0.1, 1.1, 0),
        deal(3, 0, 0, 0.1, 1.102, 0),
        deal(4, 1, 2, 0.5, 1.105, 80),
        deal(5, 7, 0, 0, 0, -5),
        deal(6, 0, 1, 0.3, 1.106, -30, reason=4),
    )
    history = nt.read_report(deals)
    assert (history.kind, history.deposit, history.stats["net_profit"]) == (
        "MT5 account",
        2_000,
        45,
    )
    trades = history.trades[["side", "volume", "entry_price", "reason"]].round(6)
    assert trades.to_numpy().tolist() == [
        ["long", 0.2, 1.101, "close"],
        ["short", 0.3, 1.105, "sl"],
    ]
    assert history.notes == []


@given(st.integers(0, 10**6), st.booleans())
def test_exits_are_matched_as_they_were_traded(seed, hedging):
    random, bars = np.random.default_rng(seed), BARS[:60]
    simulation = nt.Simulation(bars, nt.Broker(deposit=10**6, hedging=hedging))
    for _ in range(len(bars)):
        if (held := simulation.account.positions) and random.random() < 0.45:
            position = held[random.integers(len(held))]
            simulation.close(position, 0.1 if random.random() < 0.3 else None)
        else:
            simulation.open(random.choice([-0.3, -0.1, 0.1, 0.2]))
        simulation.advance()
    result = simulation.finish()
    history = nt.read_report(result.deals.drop(columns="entry_deal"))
    assert list(history.trades["entry_price"]) == pytest.approx(list(result.trades["entry_price"]))
    assert history.open_trades.empty


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "<b>54.68</b>",
            "<b>154.68</b>",
            "states 154.68 as the net profit, but its deals give 54.68",
        ),
        (">-1.78<", ">1.78<", "although the price moved against"),
        ("<b>112</b>", "<b>111</b>", "states 111 as the number of trades"),
    ],
)
def test_a_changed_statement_does_not_add_up(reports, tmp_path, old, new, message):
    text = (reports / "mt4_statement.htm").read_text()
    assert old in text
    (tmp_path / "a.htm").write_text(text.replace(old, new))
    history = nt.read_report(tmp_path / "a.htm")
    assert message in history.notes[0]
    assert nt.assess(history).outcome == "suspect"


def test_a_loss_that_was_cut_out_shows_in_the_balance(tmp_path):
    loss = RESULT.deals["profit"].idxmin()
    rows = files.mt5_rows(RESULT, deals=RESULT.deals.drop([loss - 1, loss]))
    found = nt.read_report(files.write_page(tmp_path / "a.html", rows)).discrepancies
    assert "balance does not follow from the deals in 1 place" in found[-1]


def test_cut_off_and_foreign_files_are_named(reports, tmp_path):
    statement, book = (
        (reports / name).read_bytes()
        for name in ("mt4_statement.htm", "mt5_tester_28_symbols.xlsx")
    )
    page = files.page(files.mt5_rows(RESULT))
    cases = [
        (statement[:40_000], "cut off"),
        (page.encode("utf-16")[:100_001], "cut off"),
        (book[:60_000], "cut off"),
        (b"", "empty"),
        (b"%PDF-1.7 ...", "a PDF"),
        (np.random.default_rng(0).bytes(5_000), "neither a page nor a workbook"),
        (b"<html><body><table><tr><td>Hello</td></tr></table></body></html>", "no table of deals"),
        (BARS.to_frame().to_csv().encode(), "a file of bars"),
        (
            b'<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">',
            "optimization",
        ),
        (page.replace(">-0.30<", ">lots<", 1).encode(), "commission of 2020.* is 'lots'"),
        (
            files.page(
                files.mt4_tester_rows([("2018.01.02 00:01", "buy stop", 1, 1, 1.3, None)])
            ).encode(),
            "no closed trades",
        ),
    ]
    for content, message in cases:
        (tmp_path / "report").write_bytes(content)
        with pytest.raises(nt.InputError, match=f"report: .*{message}"):
            nt.read_report(tmp_path / "report")
    for source, message in (
        (tmp_path / "none", "Cannot read"),
        (None, "last_error"),
        (RESULT, "must be a table"),
    ):
        with pytest.raises(nt.InputError, match=message):
            nt.read_report(source)


def test_damage_anywhere_gives_a_history_or_a_message(reports, tmp_path):
    random = np.random.default_rng(0)
    short = nt.backtest(0.1 * np.sign(BARS.close - BARS.open), BARS, end=40)
    events = [
        ("2018.01.02 09:00", "buy", 1, 0.3, 1.35, None),
        ("2018.01.02 11:00", "close", 1, 0.3, 1.351, 30),
    ]
    for rows in (
        files.mt5_rows(short),
        files.mt5_rows(short, False),
        files.mt4_tester_rows(events),
    ):
        for _ in range(25):
            changed = [list(row) for row in rows]
            row = changed[random.integers(len(changed) // 2, len(changed))]
            row[random.integers(len(row))] = random.choice(
                ["", "x", "-1", "0", "1e9", "9999.99.99 00:00", "in"]
            )
            try:
                history = nt.read_report(files.write_page(tmp_path / "a.html", changed))
                assert nt.assess(history).sentence
            except nt.InputError as error:
                assert "a.html" in str(error)  # noqa: PT017


def test_too_much_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_REPORT_DEALS", 100)
    monkeypatch.setattr(sheet, "MAX_REPORT_BYTES", 2**20)
    monkeypatch.setattr(sheet, "_parts", None)
    RESULT.deals.to_csv(tmp_path / "a.csv")
    for source in (
        files.write_page(tmp_path / "a.html", files.mt5_rows(RESULT)),
        tmp_path / "a.csv",
        RESULT.deals,
    ):
        with pytest.raises(nt.InputError, match="more than 100 deals"):
            nt.read_report(source)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", bytes(2**21))
    with pytest.raises(nt.InputError, match="more than 1 MiB"):
        nt.read_report(tmp_path / "a.xlsx")
