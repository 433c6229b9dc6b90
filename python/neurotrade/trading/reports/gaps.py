"""Faults in a list of deals that would silently change its result."""

from typing import Any

import numpy as np
import pandas as pd

from neurotrade.market import times
from neurotrade.runtime.errors import InputError

_IDENTITY = ["time", "symbol", "type", "direction", "volume", "price", "profit"]


def check(given: pd.DataFrame, tidy: pd.DataFrame, has_balances: bool) -> None:
    """`given` has the cells as they came, and `tidy` the same rows with 0 for an empty one."""

    def refuse(wrong: Any, fault: str) -> None:
        if wrong.any():
            raise InputError(
                f"The deal of {times.format_time(tidy['time'][wrong].iloc[0])} {fault}"
            )

    traded, exits = tidy["direction"] != "", ~tidy["direction"].isin(("", "in"))
    for name, needs in (("volume", traded), ("price", traded), ("profit", exits)):
        empty = given[name].isna() | given[name].isin([""])
        refuse(needs & empty.to_numpy(bool), f"has no {name}. Fill it in.")
    refuse(traded & (tidy["price"] < 0), "has a price below zero, which cannot be valued.")
    if (tidy["symbol"][traded] != "").any():
        refuse(traded & (tidy["symbol"] == "") & (tidy["price"] > 0), "has no symbol. Fill it in.")
    if "deal" in given:
        numbers = pd.to_numeric(given["deal"], errors="coerce").to_numpy(float, na_value=np.nan)
        refuse(
            tidy[_IDENTITY].assign(deal=numbers).duplicated() & (numbers > 0),
            "is listed twice, with the same number. If you joined exports, remove the overlap.",
        )
    if not has_balances and (tidy["commission"] >= 0).all():
        refuse(
            traded & (tidy["commission"] > 0),
            "has a commission above zero, which would count as a gain. Write costs with a minus "
            "sign. If they are rebates, add a column with the balance.",
        )
