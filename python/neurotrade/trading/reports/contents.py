"""What a reader takes out of a report."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Contents:
    """The account's number and the name of its holder are left out.

    kind: "MT5 tester", "MT5 account", "MT4 tester", "MT4 account" or "deals".
    deals: A table for `nt.statistics`, with volumes and prices.
    still_open: The deals that would close the open positions at the report's prices, and the
        entries of those positions that `deals` lacks.
    name: The name of the Expert Advisor.
    period: The period of a tester run, in seconds since 1970.
    reported: The report's own figures. None for a plain list of deals.
    """

    kind: str
    deals: Any
    still_open: Any = None
    name: str = ""
    currency: str | None = None
    deposit: float | None = None
    period: tuple[int, int] | None = None
    reported: dict[str, float] | None = None
