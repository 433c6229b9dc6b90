"""What a strategy can know about its account."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.trading.fills import LiveFill, fills_of, own_deals
from neurotrade.trading.metatrader import field

MAGIC = 16_515  # not 0, which is that of the positions that were opened by hand

_SELL, _HEDGING = 1, 2  # the package's POSITION_TYPE_SELL and ACCOUNT_MARGIN_MODE_RETAIL_HEDGING
_AT_MARKET, _LIMITS, _STOP_LIMITS = (0, 1), (2, 3), (6, 7)  # its ORDER_TYPE_s; odd ones sell
_NOT_ASKED: Any = object()


class Position(NamedTuple):
    """One open position.

    lots: The volume. It is negative for a short position.
    price: The entry price.
    time: When the position was opened.
    profit: The floating profit, without the swap.
    swap: The swap so far.
    stop_loss: The price of the stop loss, or None.
    take_profit: The price of the take profit, or None.
    ticket: The number that identifies the position.
    """

    lots: float
    price: float
    time: np.datetime64
    profit: float = 0
    swap: float = 0
    stop_loss: float | None = None
    take_profit: float | None = None
    ticket: int = 0


class WaitingOrder(NamedTuple):
    """One pending order that has been placed.

    lots: The volume. It is negative for a sell order.
    stop: The price that triggers the order, or None. For a stop-limit order, it becomes None when
        that price is reached.
    limit: The worst price at which the order fills, or None.
    stop_loss: The price of the stop loss, or None.
    take_profit: The price of the take profit, or None.
    expires: When the order expires, or None.
    ticket: The number that identifies the order.
    """

    lots: float
    stop: float | None = None
    limit: float | None = None
    stop_loss: float | None = None
    take_profit: float | None = None
    expires: np.datetime64 | None = None
    ticket: int = 0


@dataclass(frozen=True)
class Account:
    """An account at one moment.

    balance: The money in the account, without the open positions.
    equity: The balance plus the profit and the swap of the open positions. By default it is
        computed from `positions`.
    margin: The margin of the open positions.
    positions: The open positions in the symbol, oldest first.
    orders: The pending orders in the symbol, oldest first. None if you did not give them to
        `from_mt5`.
    in_flight: Whether the broker is still working on a market order.
    deals: The recent deals of a live account. None if you did not give them to `from_mt5`.
    currency: The currency of a live account.
    symbol: The symbol of the positions in a live account.
    magic: The magic number that marks the strategy's orders.
    """

    balance: float
    equity: float = None  # type: ignore[assignment]  # a number once it is made
    margin: float = 0
    positions: tuple[Position, ...] = ()
    _: KW_ONLY
    orders: tuple[WaitingOrder, ...] | None = ()
    in_flight: bool = False
    deals: tuple[LiveFill, ...] | None = None
    currency: str | None = None
    symbol: str | None = None
    magic: int = MAGIC

    def __post_init__(self) -> None:
        if self.equity is None:
            positions = self.positions
            if not all(isinstance(position, Position) for position in positions):
                raise InputError(f"positions must be nt.Position objects, not {positions!r:.60}.")
            floating = sum(position.profit + position.swap for position in positions)
            object.__setattr__(self, "equity", checks.number("balance", self.balance) + floating)

    @classmethod
    def from_mt5(
        cls,
        account_info: object,
        positions: Iterable[object] | None,
        symbol: str | None = None,
        magic: int = MAGIC,
        *,
        orders: Iterable[object] | None = _NOT_ASKED,
        deals: Iterable[object] | None = _NOT_ASKED,
    ) -> Self:
        """The account from `MetaTrader5.account_info()` and `positions_get(symbol=...)`.

        symbol: The symbol to keep. Give it if `positions` has several symbols.
        magic: Only positions with this magic number belong to the strategy. So `Decision.orders`
            never closes the positions of another program.
        orders: The result of `orders_get(symbol=...)`. Read the orders before the positions. You
            need them for trading.
        deals: The result of `history_deals_get(start, end)`. Read the deals after the positions.
            You need them for trading.
        """
        info, read = partial(field, account_info, call="account_info"), _position_field
        balance, equity = (checks.number(name, info(name)) for name in ("balance", "equity"))
        magic = checks.whole_number("magic", magic)
        if positions is None:  # taking that for "flat" would open the position a second time
            raise InputError("MetaTrader5 returned None, not positions. Its last_error() says why.")
        if not isinstance(positions, Iterable):
            raise InputError(f"positions must come from positions_get(), not be {positions!r:.60}.")
        listed = [one for one in positions if symbol in (None, read(one, "symbol"))]
        if len(names := sorted({read(one, "symbol") for one in listed})) > 1:
            raise InputError(f"The positions are of {', '.join(names)}. Name one with symbol=.")
        own = [_position(one) for one in listed if read(one, "magic") == magic]
        if len(own) < len(listed) and info("margin_mode") != _HEDGING:
            raise InputError(
                f"This netting account holds {names[0]} under the magic number "
                f"{read(listed[0], 'magic')}, not {magic}. Any order would change that position. "
                "Close the position, or take it over by giving its number as magic=."
            )
        own.sort(key=lambda position: (position.time, position.ticket))
        symbol = names[0] if names else symbol
        facts: dict[str, Any] = {"orders": None, "currency": info("currency", None), "magic": magic}
        if orders is not _NOT_ASKED:
            facts["orders"], facts["in_flight"], symbol = _waiting_orders(orders, symbol, magic)
        if deals is not _NOT_ASKED:
            if not (isinstance(deals, Iterable) and symbol):
                raise InputError(
                    "deals must come from history_deals_get(), and you must also give symbol=. "
                    f"The deals are {deals!r:.60}."
                )
            facts["deals"] = fills_of(own_deals(deals, symbol, magic), magic)
        return cls(balance, equity, info("margin", 0), tuple(own), **facts, symbol=symbol)

    @property
    def lots(self) -> float:
        """The long lots minus the short lots."""
        return round(sum(position.lots for position in self.positions), 8)


_position_field = partial(field, call="positions_get")


def _position(record: object) -> Position:
    read = partial(_position_field, record)
    return Position(
        checks.positive("volume", read("volume")) * (-1 if read("type") == _SELL else 1),
        read("price_open"),
        np.datetime64(int(read("time")), "s"),
        read("profit"),
        read("swap"),
        read("sl") or None,
        read("tp") or None,
        int(read("ticket")),
    )


def _waiting_orders(
    records: Iterable[object] | None, symbol: str | None, magic: int
) -> tuple[tuple[WaitingOrder, ...], bool, str | None]:
    """The strategy's pending orders, whether it has a market order, and their symbol."""
    if not isinstance(records, Iterable):  # taking None for "no orders" would place them again
        raise InputError(f"orders must come from orders_get(), not be {records!r:.60}.")
    orders, in_flight, names = [], False, set()
    for read in (partial(field, record, call="orders_get") for record in records):
        kind, price = read("type"), read("price_open")
        if read("magic") != magic or symbol not in (None, read("symbol")) or kind not in range(8):
            continue
        names.add(read("symbol"))
        if kind in _AT_MARKET:
            in_flight = True
            continue
        limit = read("price_stoplimit") if kind in _STOP_LIMITS else None
        expires = int(read("time_expiration"))
        orders.append(
            WaitingOrder(
                read("volume_current") * (-1 if kind % 2 else 1),
                None if kind in _LIMITS else price,
                price if kind in _LIMITS else limit,
                read("sl") or None,
                read("tp") or None,
                np.datetime64(expires, "s") if expires else None,
                int(read("ticket")),
            )
        )
    if len(names) > 1:
        raise InputError(f"The orders are of {', '.join(sorted(names))}. Name one with symbol=.")
    orders.sort(key=lambda order: order.ticket)
    return tuple(orders), in_flight, min(names, default=symbol)
