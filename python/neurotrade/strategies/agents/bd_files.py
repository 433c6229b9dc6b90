"""The trajectory files of the articles' Expert Advisors, CWBC.bd and OPPO.bd.

Little-endian and packed: an int32 count of passes, and for each an int32 count of steps, a float32
discount (CWBC) or a float64 profit (OPPO), and the steps. A step is four arrays, each an int32
length and that many float32: the bar's 9 features, 8 of the account, the action, and 3
returns-to-go (CWBC) or a context of 32 (OPPO).
"""

import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError, warn
from neurotrade.runtime.limits import MAX_FILE_BYTES
from neurotrade.strategies.agents.market_data import MarketData
from neurotrade.strategies.agents.settings import ARTICLE_ENVIRONMENT, EnvironmentSettings
from neurotrade.trading.broker import Broker, as_broker


class _Layout(NamedTuple):
    header: struct.Struct  # of a pass
    sizes: Mapping[str, int]  # of a step's arrays

    @property
    def step(self) -> np.dtype[np.void]:
        arrays = ([(f"{name} size", "<i4"), (name, "<f4", n)] for name, n in self.sizes.items())
        return np.dtype([field for array in arrays for field in array])


_Made = TypeVar("_Made")
_SHARED = {"bar": 9, "account": 8, "action": 6}
_CWBC = _Layout(struct.Struct("<if"), _SHARED | {"to_go": 3})
_OPPO = _Layout(struct.Struct("<id"), _SHARED | {"context": 32})
_AGREEING = 0.9  # of the steps, whose bar bodies must be near those of the user's bars


def read(
    make: Callable[..., _Made],
    path: files.PathLike,
    bars: Bars,
    broker: Broker | None,
    settings: Mapping[str, Any],
) -> _Made:
    """Accounts and actions are the file's. Features and rewards are worked out afresh."""
    source, broker = checks.path("path", path), as_broker(broker).for_bars(bars)
    if not source.is_file():
        raise InputError(f"There is no trajectory file at {path}.")
    if source.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than 4 GiB, the limit for a trajectory file.")
    content = source.read_bytes()
    passes = _passes(content, _CWBC) or _passes(content, _OPPO)
    if not passes:
        raise InputError(
            f"{path} is cut off, empty, or neither a CWBC.bd nor an OPPO.bd file: its counts do "
            "not add up to its size."
        )
    try:
        return make(*_converted(passes, bars, broker, settings))
    except InputError as error:
        raise InputError(f"Cannot import {path}: {error}") from error


def _passes(content: bytes, layout: _Layout) -> list[tuple[NDArray[np.void], float]]:
    """Each pass's steps and header value, or none if the file has another layout."""
    passes, place, step = [], 4, layout.step
    for _ in range(int.from_bytes(content[:4], "little", signed=True)):
        if place + layout.header.size > len(content):
            return []
        count, value = layout.header.unpack_from(content, place)
        place += layout.header.size
        if not 0 <= count <= (len(content) - place) // step.itemsize:
            return []
        steps = np.frombuffer(content, step, count, place)
        if any((steps[f"{name} size"] != size).any() for name, size in layout.sizes.items()):
            return []
        place += steps.nbytes
        if count:
            passes.append((steps, value))
    return passes if place == len(content) else []


def _converted(
    passes: list[tuple[NDArray[np.void], float]],
    bars: Bars,
    broker: Broker,
    settings: Mapping[str, Any],
) -> tuple[Any, Any, MarketData]:
    """The columns of the steps and of the episodes, and the bars."""
    if not all(np.isfinite(steps["account"]).all() for steps, _ in passes):
        raise InputError("it holds a value that is not a finite number.")
    has_contexts = "context" in (passes[0][0].dtype.names or ())
    opening = np.array([steps["account"][0, 0] for steps, _ in passes], np.float64).round(2)
    final = np.array([steps["account"][-1, 1] for steps, _ in passes], np.float64).round(2)
    if has_contexts:
        final = opening + [profit for _, profit in passes]
    environment = EnvironmentSettings(**{**ARTICLE_ENVIRONMENT, **settings})
    history = MarketData(bars, environment.settle(bars, broker.replace(deposit=opening[0])))
    history.require_bars()

    # The tester's indicators were warm from its first bar on, and those of these bars are not.
    ready = bars.seconds[history.first_bar - 1].astype(np.float32)
    usable = [steps[steps["account"][:, 7] > ready] for steps, _ in passes]
    steps, lengths = np.concatenate(usable), np.array([len(steps) for steps in usable], np.int64)
    if not len(steps):
        raise InputError(f"its passes end before {bars!r} are past their warm-up.")
    if max(len(steps) for steps, _ in passes) > lengths.max() + history.first_bar + 2:
        warn("The .bd file begins before the bars, so its earlier steps are left out.")
    final, lengths = final[lengths > 0], lengths[lengths > 0]
    account, starts = steps["account"], np.cumsum(lengths) - lengths
    rows = _closed_bars(account[:, 7], starts, bars)
    _check_prices(steps["bar"][:, 0], rows, bars)
    columns = {
        "money": account[:, :2].astype(np.float64).round(2),
        "holdings": account[:, 2:7],
        "actions": steps["action"],
        "contexts": steps["context"] if has_contexts else account[:, :0],
    }
    columns = {name: np.array(array, order="C") for name, array in columns.items()}
    return columns, {"first": rows[starts] + 1, "lengths": lengths, "final_equity": final}, history


def _closed_bars(stamps: NDArray[Any], starts: NDArray[np.int64], bars: Bars) -> NDArray[np.int64]:
    """Each step's closed bar. The file holds its time as a float32, to about two minutes."""
    rounded = bars.seconds.astype(np.float32)
    if stamps.max() > rounded[-1]:
        raise InputError(
            f"it runs to {_time(stamps.max())}, past the end of {bars!r}. A model must not learn "
            "from its test bars. Give the bars that the tester used."
        )
    lengths = np.diff(starts, append=len(stamps))
    places = np.arange(len(stamps)) - np.repeat(starts, lengths)
    # On short timeframes several bars share a stamp, and each step rules the earlier ones out.
    first = np.maximum.reduceat(rounded.searchsorted(stamps) - places, starts)
    rows = np.repeat(first, lengths) + places
    if (rounded.take(rows, mode="clip") == stamps).all() and rows.max() + 1 < len(bars):
        return rows
    rows = np.repeat(rounded.searchsorted(stamps[starts]), lengths) + places
    wrong = (rounded.take(rows, mode="clip") != stamps) | (rows + 1 >= len(bars))
    raise InputError(
        f"its steps stop following {bars!r} near {_time(stamps[wrong.argmax()])}. Give the bars "
        "that the tester used, in the same time zone and timeframe."
    )


def _time(stamp: np.float32) -> str:
    return times.format_time(min(int(stamp), times.LATEST))


def _check_prices(bodies: NDArray[Any], rows: NDArray[np.int64], bars: Bars) -> None:
    """The file names no symbol, so its bars' bodies must tell."""
    apart = np.abs(bodies - (bars.close - bars.open)[rows])
    if np.mean(apart <= 0.25 * (bars.high - bars.low)[rows] + 1e-12) < _AGREEING:
        raise InputError(
            f"its prices are not those of {bars!r}. Check that both are of the same symbol."
        )
