"""What a symbol's name says: its kind of asset, what is bought, and the currency of its price."""

import functools
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from neurotrade.market.currencies import DOLLAR_COINS, MAJORS, UNITS_PER_DOLLAR, currency_code

_COINS = (
    "AAVE ADA ALGO APT ARB ATOM AVAX BCH BNB BTC DASH DOGE DOT EOS ETC ETH FIL LINK LTC MATIC NEAR "
    "PEPE SHIB SOL SUI TON TRX UNI XBT XLM XMR XRP XTZ ZEC"
)
_STOCKS = "AAPL AMD AMZN DIA GOOG GOOGL IBM INTC IWM JPM META MSFT NFLX NVDA QQQ SPY TSLA"
# Each line has a kind, a currency, and the names that brokers and vendors give one market.
_MARKETS = """
    gold USD XAU GOLD
    silver USD XAG SILVER
    oil USD XTI WTI USOIL USO OIL CRUDE CRUDEOIL USCRUDE SPOTCRUDE WTICO LIGHTCMD CL-OIL
    oil USD XBR BRENT UKOIL UKO UKBRENT BRN BCO SPOTBRENT BRENTCMD BRENTOIL
    index USD US500 SPX500 SPX SP500 USA500 USSPX500 GSPC
    index USD US100 NAS100 USTEC USTECH USTECH100 USTEC100 NDX NDX100 NQ100 NASDAQ100 USA100 USATECH
    index USD US30 DJ30 DJI DJI30 WS30 DOW30 USA30
    index USD US2000 RUT RUSSELL2000 USSC2000
    index EUR DE40 DE30 GER40 GER30 DAX DAX40 DAX30 GERMANY40 GERMANY30 GDAXI DEU DEU40
    index EUR FR40 FRA40 F40 CAC CAC40 FRANCE40 FCHI FRA
    index EUR EU50 STOXX50 STOXX50E EUSTX50 ESTX50 EURO50 EUR50 EUS
    index EUR ES35 ESP35 SPA35 SPN35 IBEX IBEX35 ESP
    index EUR IT40 ITA40 ITA
    index EUR NL25 NETH25 N25 AEX NLD
    index GBP UK100 FTSE FTSE100 GBR
    index CHF CH20 SWI20 SMI20 SWISS20 CHE
    index JPY JP225 JPN225 JAP225 N225 NI225 NIKKEI NIKKEI225 JPN
    index HKD HK50 HK33 HKG33 HSI HSI50 HKG
    index AUD AU200 AUS200 ASX200 AUS
    index CAD CA60 CAN60
    index USD CN50 CHINA50 CHINAA50 CHI
"""
# The endings with which vendors name a share's exchange, and Dukascopy its country.
_EXCHANGES = {
    "USD": "US NYSE NAS",
    "EUR": "DE F PA FR AS NL MI IT MC ES BR ETR",
    "GBP": "L UK LSE",
    "JPY": "T JP",
    "CHF": "SW CH",
    "CAD": "TO",
    "AUD": "AX AU",
    "HKD": "HK",
    "INR": "NS BO",
}


class Name(NamedTuple):
    """Two names of one market are equal in this form."""

    asset: str
    base: str | None
    quote: str


def _any_of(*lists: Iterable[str]) -> str:
    names = sorted({name for names in lists for name in names}, key=lambda n: (-len(n), n))
    return f"({'|'.join(names)})"


_ALIASES = {
    name: Name(asset, names[0], quote)
    for asset, quote, *names in map(str.split, _MARKETS.strip().splitlines())
    for name in names
}
_FIAT, _MONEY = _any_of(UNITS_PER_DOLLAR), _any_of(UNITS_PER_DOLLAR, DOLLAR_COINS)
# Brokers add suffixes ("EURUSD_i", "EURUSDm"), and vendors separators ("EUR/USD", "BTC-USD").
_PAIRS = {
    "fx": rf"(?!RON.?USDT){_FIAT}[-/_ ]?{_FIAT}",  # RON is also a coin
    "gold": rf"(XAU)[-/_ ]?{_MONEY}",
    "silver": rf"(XAG)[-/_ ]?{_MONEY}",
    "crypto": rf"{_any_of(_COINS.split())}[-/_ ]?{_any_of(DOLLAR_COINS, MAJORS, ['BTC', 'ETH'])}"
    rf"|([A-Z0-9]{{2,12}})[-/_ ]?{_any_of(DOLLAR_COINS)}",
    "stock": rf"{_any_of(_STOCKS.split())}(?![A-Z0-9])|([A-Z]{{1,5}})\.?US[-/_ ]?(USD)$",
}
# A name of three letters, such as USO, may be a share's, so it counts only before a currency.
_SUFFIX = r"(?:CASH|SPOT|PRO|RAW|ECN|FT|(?<=\w{4})[MCRIZ])?"  # HSIC is a share
_ALIAS = rf"{_any_of(_ALIASES)}(?:\.?IDX)?(?:[-/_ ]?{_FIAT})?{_SUFFIX}(?![A-Z0-9])"
_SHORT_NAMES = {"WTI", "OIL", "BRN", "SPX", "NDX", "DJI", "RUT", "DAX", "CAC", "AEX", "HSI"}


@functools.lru_cache(maxsize=256)
def recognize(name: str) -> Name | None:
    """None if the name is not one of the known ones."""
    text = _bare(name)
    if match := re.match(_ALIAS, text):
        known = _ALIASES[match[1]]
        if match[2] or not match[1].isalpha() or len(match[1]) > 3 or match[1] in _SHORT_NAMES:
            return known._replace(quote=match[2] or known.quote)
    for asset, pattern in _PAIRS.items():
        if match := re.match(pattern, text):
            base, quote, *_ = (*filter(None, match.groups()), _exchange_currency(text) or "USD")
            return Name(asset, base, currency_code("quote", quote))
    return None


def currencies_in(name: str, asset: str) -> tuple[str | None, str | None]:
    """The base and the quote of a name whose kind the user has stated, as far as it tells them."""
    text = _bare(name)
    if known := recognize(name):
        return known.base, known.quote
    pair = re.match(r"([A-Z]{3})[-/_ ]?([A-Z]{3})(?![A-Z]{2})", text)
    if asset == "fx" and pair and UNITS_PER_DOLLAR.keys() & pair.groups():
        return pair[1], pair[2]
    if ending := re.search(rf"(?<=\w{{2}})[-/_ .]?{_MONEY}(?:[^A-Z].*)?$", text):
        return None, currency_code("quote", ending[1])
    return None, _exchange_currency(text)


def same_market(name: str | None, other: str | None) -> bool:
    """Whether two names are of one symbol, whatever brokers and vendors have added to them."""
    return bool(name and other and (recognize(name) or name) == (recognize(other) or other))


def matching(symbol: str | None, names: Collection[str]) -> str | None:
    """The name that equals the symbol, or else the first name of the same symbol."""
    if symbol in names:
        return symbol
    return next((name for name in names if same_market(name, symbol)), None)


def _bare(name: str) -> str:
    return name.strip().upper().rpartition(":")[2].lstrip("#.^[")  # "FX:EURUSD", "#AAPL", "^DJI"


def _exchange_currency(text: str) -> str | None:
    ending = text.partition(".")[2]
    return next((code for code, ends in _EXCHANGES.items() if ending in ends.split()), None)
