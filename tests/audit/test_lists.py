"""Lists of deals as spreadsheets and people leave them."""

import numpy as np
import pandas as pd
import pytest

import neurotrade as nt
import report_files as files

BARS = nt.synthetic.planted(600)
RESULT = nt.backtest(
    10 * np.sign(BARS.close - BARS.open),
    BARS,
    nt.Broker(deposit=10**7, commission=3),
    stop_loss=150,
)
DEALS = RESULT.deals
MONEY = ["commission", "swap", "profit", "balance"]


def saved(tmp_path, deals, **how):
    deals.to_csv(tmp_path / "deals.csv", index=False, **how)
    return tmp_path / "deals.csv"


def assert_whole(history):
    assert (history.kind, history.discrepancies) == ("deals", [])
    assert history.stats["net_profit"] == RESULT.stats["net_profit"]
    for name in ("entry_time", "volume", "entry_price", "result", "reason"):
        assert list(history.trades[name]) == list(RESULT.trades[name])


@pytest.mark.parametrize(("marks", "separator"), [(",.", ","), (".,", ";"), (" ,", "\t")])
def test_thousands_are_grouped_in_any_way(tmp_path, marks, separator):
    def written(money):  # without ".00", so that "1,200" occurs
        return f"{money:,.2f}".removesuffix(".00").translate(str.maketrans(",.", marks))

    assert ((DEALS["profit"].abs() > 1_000) & (DEALS["profit"] % 1 == 0)).any()
    deals = DEALS.assign(**DEALS[MONEY].map(written))
    assert_whole(nt.read_report(saved(tmp_path, deals, sep=separator, decimal=marks[1])))


@pytest.mark.parametrize("form", ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M"])
def test_dates_as_a_spreadsheet_writes_them(tmp_path, form):
    assert_whole(nt.read_report(saved(tmp_path, DEALS, date_format=form)))


def test_dates_that_fit_two_orders_need_one(tmp_path):
    path = saved(tmp_path, DEALS[:40], date_format="%d/%m/%Y %H:%M")
    with pytest.raises(nt.InputError, match="date_order"):
        nt.read_report(path)
    assert list(nt.read_report(path, date_order="dmy").deals["time"]) == list(DEALS["time"][:40])


def test_a_list_in_a_workbook_and_one_joined_of_two_files(tmp_path):
    DEALS.to_excel(tmp_path / "deals.xlsx", index=False)
    assert_whole(nt.read_report(tmp_path / "deals.xlsx"))
    text = "".join(part.to_csv(index=False) for part in (DEALS[:99], DEALS[99:]))
    (tmp_path / "joined.csv").write_text(text)
    assert_whole(nt.read_report(tmp_path / "joined.csv"))


def test_a_testers_bare_table_does_not_pass_for_an_account(tmp_path):
    rows = [row for row in files.mt5_rows(RESULT) if len(row) > 4 and row[4] in ("in", "out")]
    history = nt.read_report(files.write_page(tmp_path / "table.html", rows))
    assert (history.kind, nt.assess(history).trials) == ("deals", 10_000)


@pytest.mark.parametrize("name", ["volume", "price", "profit", "symbol", "type"])
def test_an_empty_cell_is_named(tmp_path, name):
    deals = DEALS.assign(**{name: DEALS[name].mask(DEALS.index == 1)})
    with pytest.raises(nt.InputError, match=f"has no {name}"):
        nt.read_report(saved(tmp_path, deals))


def test_entries_need_no_profit_and_no_balance(tmp_path):
    blank = DEALS[["profit", "balance"]].where(DEALS["direction"] == "out")
    assert_whole(nt.read_report(saved(tmp_path, DEALS.assign(**blank))))


def test_a_symbol_is_the_same_in_any_letter_case():
    symbols = DEALS["symbol"].astype(str)
    assert_whole(
        nt.read_report(DEALS.assign(symbol=symbols.mask(DEALS.index == 1, symbols[0].swapcase())))
    )


def test_what_would_silently_add_to_the_profit_is_refused():
    deals = DEALS.drop(columns="balance")
    with pytest.raises(nt.InputError, match="listed twice"):
        nt.read_report(pd.concat([deals[:100], deals[80:]]))
    with pytest.raises(nt.InputError, match="minus sign"):
        nt.read_report(deals.assign(commission=-deals["commission"]))


def test_exits_alone_say_what_the_verdict_lacks():
    exits = DEALS[(DEALS["direction"] == "out") & (DEALS["profit"] > 0)].drop(columns="balance")
    assert "needs the entries" in nt.assess(nt.read_report(exits)).reason


def test_a_name_cannot_steer_the_terminal():
    assert "\x1b" not in repr(nt.audit(DEALS.assign(symbol="EURUSD\x1b[8m")))
