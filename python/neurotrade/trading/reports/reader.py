"""`read_report`"""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurotrade.market import times
from neurotrade.market.currencies import currency_code
from neurotrade.market.reading.options import Options
from neurotrade.runtime import checks, tables
from neurotrade.runtime.errors import InputError, explain
from neurotrade.runtime.limits import MAX_REPORT_BYTES
from neurotrade.trading.reports import lists, mt4, mt5, sheet
from neurotrade.trading.reports.contents import Contents
from neurotrade.trading.reports.history import History

_HOW = (
    "In MT5, right-click the tester's Backtest tab or the History tab, and choose Report, then "
    "HTML or Open XML. In MT4, right-click the tester's Report tab or the Account History, and "
    "choose Save as Report."
)
_OTHER_FILES = {b"%PDF": "a PDF", b"\x89PNG": "a picture", b"GIF8": "a picture"}
_OTHER_FILES |= {b"\xff\xd8\xff": "a picture", b"\xd0\xcf\x11\xe0": "an old Office file"}


def read_report(
    source: Any,
    *,
    unseen_from: times.Time | None = None,
    deposit: float | None = None,
    currency: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> History:
    """Read a MetaTrader report of a tester run or of an account.

    The report can come from MT5 or MT4, in any language.

    source: An HTML or xlsx file, or a list of deals. The list can be the result of
        `MetaTrader5.history_deals_get`, a DataFrame, a CSV file or a workbook. It needs the columns
        of `nt.statistics`, a symbol, a volume and a price.
    unseen_from: The date from which a tester run is out-of-sample. Give it if you chose the
        settings on earlier prices only. The verdict then judges only the time from this date on.
    deposit: The balance before the first trade. By default the report's own.
    currency: The currency of the account. By default the report's own, or else USD.
    date_order, decimal: For a list of deals, the order of the dates and the decimal mark, as in
        `read_bars`. By default the cells decide.
    """
    stated: dict[str, Any] = {}
    if deposit is not None:
        stated["deposit"] = checks.number("deposit", deposit, 0.01, 1e12)
    if currency is not None:
        stated["currency"] = currency_code("currency", currency)
    unseen = None if unseen_from is None else times.to_seconds(unseen_from)
    if not isinstance(source, str | os.PathLike):
        return History(replace(_of_deals(source), **stated), unseen)
    path = checks.path("The report", source)
    options = Options(date_order=date_order, decimal=decimal)
    try:
        return History(replace(_of_file(path, options), **stated), unseen)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {explain(error)}") from error


def _of_deals(deals: Any) -> Contents:
    sheet.check_count(len(deals) if hasattr(deals, "__len__") else 0)
    first = deals[0] if isinstance(deals, list | tuple) and deals else deals
    names = first._asdict() if hasattr(first, "_asdict") else getattr(first, "keys", list)()
    # Only a terminal's own records have milliseconds, and a terminal hands out no tester's.
    return Contents("MT5 account" if "time_msc" in names else "deals", deals)


def _of_file(path: Path, options: Options) -> Contents:
    tables.check_limit(path.stat().st_size, MAX_REPORT_BYTES, "a report")
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError("The file is empty. Save the report again.")
    for mark in filter(start.startswith, _OTHER_FILES):
        raise InputError(f"This is {_OTHER_FILES[mark]}, which has no deals to read. {_HOW}")
    if sheet.is_workbook(path):
        page = sheet.of_workbook(path)
        if (deals := lists.of_rows(page.rows, options)) is not None:
            return _of_deals(deals)
    elif re.search(r"<(html|table|!doctype|\?xml)", (text := _text(path))[:20_000], re.IGNORECASE):
        if "urn:schemas-microsoft-com:office:spreadsheet" in text[:2_000]:
            raise InputError(f"This looks like an optimization's table, which has no deals. {_HOW}")
        if '<script id="data" type="application/json">' in text:
            raise InputError(f"This is a report of neurotrade, not a MetaTrader report. {_HOW}")
        page = sheet.of_page(text)
    elif (deals := lists.of_text(text, options)) is not None:
        return _of_deals(deals)
    else:
        bars = re.search(r"open.*high.*low.*close", text[:2_000], re.IGNORECASE)
        what = (
            "a file of bars. Give the MetaTrader report first, and the bars after it"
            if bars
            else "not a MetaTrader report"
        )
        raise InputError(f"This is {what}. {_HOW}")
    if found := mt5.read(page) or mt4.read(page):
        return found
    raise InputError(f"The file has no table of deals or trades as MetaTrader writes them. {_HOW}")


def _text(path: Path) -> str:
    try:
        return tables.whole_text(path, None, MAX_REPORT_BYTES, "a report")
    except InputError as error:
        if "look like a table" in str(error):
            raise InputError(f"The file is neither a page nor a workbook. {_HOW}") from error
        raise
