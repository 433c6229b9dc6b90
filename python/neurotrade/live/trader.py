"""`Trader`: a strategy at work in a MetaTrader 5 terminal."""

import dataclasses
import logging
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from logging.handlers import RotatingFileHandler
from typing import Any, Self

import numpy as np

from neurotrade.live import paper as paper_trading
from neurotrade.live import schedule, terms
from neurotrade.live.connection import Connection, Fields, Unavailable, timeframe_code
from neurotrade.live.deciding import Decider, Schedule
from neurotrade.live.execution import Execution
from neurotrade.live.feed import Columns, Feed
from neurotrade.live.holdings import Holdings
from neurotrade.live.journal import Journal
from neurotrade.live.loss_rules import LossRules, ending_in_words
from neurotrade.live.schedule import Length, Span
from neurotrade.market import times
from neurotrade.market.times import Duration
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError, held_warnings
from neurotrade.trading.account import Account
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker, as_broker
from neurotrade.trading.decision import Decision
from neurotrade.trading.markets import naming, shared_account
from neurotrade.trading.orders import Request
from neurotrade.trading.strategy import learns

STOP_FILE = "STOP"
LOGGER = "neurotrade"

_HEDGING = 2  # the package's ACCOUNT_MARGIN_MODE_RETAIL_HEDGING
_WARM_UP_BARS = 5_000
_SPREAD_BARS, _SPREAD_FACTOR = 500, 3
_LOG_BYTES, _OLD_LOGS = 10 * 2**20, 5
_ALL = ""  # in place of a symbol


class Trader:
    """Trades a strategy in a MetaTrader 5 terminal, in the same way as it was tested.

    In each step, the trader reads the positions, the orders and the deals. Then it brings the
    account to the strategy's target. A new trader on the same folder continues where the last
    trader ended.

    strategy: A trained model, a strategy of your own, or a dict with a strategy for each symbol. A
        model that is not trained yet is trained on a schedule.
    terminal: The module MetaTrader5, or an object with the same functions.
    symbols: The symbol's name as the terminal writes it, or a list of names. By default the symbols
        that the model was trained on.
    folder: The folder for the journal and the log. Each trader needs its own folder.
    paper: Send no orders, and trade the terminal's bars in the simulator.
    real: Allow an account with real money. Without this, only a demo account is traded.
    broker: The costs of your test and the account's loss rules, as one `nt.Broker` or a dict by
        symbol. By default the broker of the model's training.
    timeframe: The length of a bar, such as H1. By default the timeframe of the model's training.
    train: Retrain as a walk-forward test does, on this many bars or on a duration such as 6mo. By
        default a trained model is not retrained, and a retraining uses 10,000 bars.
    every: Retrain after this many bars, or after a duration such as 1w. By default a retraining
        comes as often as in the strategy's walk-forward test.
    columns: A function that takes the bars and returns them with your own columns.
    max_lot: The largest volume to hold on one side of a symbol. By default the broker's limit.
    max_spread: Entries wait while the spread is wider than this many points. By default three times
        the widest spread of the last 500 bars, and at least three times the spread floor.
    stale_after: Send no orders when there has been no new quote for this many seconds.
    deviation: The slippage to accept, in points.
    magic: The magic number that marks the trader's orders. By default each folder has its own.
    path: The terminal64.exe to use, if you have several. By default the package finds the terminal.
    waiting: After a step, the reason why each symbol is not at its target. The key "" stands for
        all symbols.
    """

    def __init__(
        self,
        strategy: Any,
        terminal: Any,
        symbols: str | Sequence[str] | None = None,
        folder: files.PathLike = "live",
        *,
        paper: bool = False,
        real: bool = False,
        broker: Broker | Mapping[str, Broker] | None = None,
        timeframe: Duration | None = None,
        train: Length | None = None,
        every: Length | None = None,
        columns: Columns | None = None,
        max_lot: float | None = None,
        max_spread: float | None = None,
        stale_after: float = 60,
        deviation: int = 10,
        magic: int | None = None,
        path: files.PathLike | None = None,
    ) -> None:
        self._paper, real = checks.flag("paper", paper), checks.flag("real", real)
        if paper and real:
            raise InputError(
                "A trader is either on paper or real. Give only one of the two options."
            )
        given = terms.strategies_by_symbol(strategy, symbols)
        self._schedules = _schedules(given, train, every)
        self._strategies = terms.separated(given, self._schedules)
        self._timeframes = {name: _timeframe(one, timeframe) for name, one in given.items()}
        self._columns = columns and checks.function("columns", columns)
        self._max_lot = None if max_lot is None else checks.positive("max_lot", max_lot)
        self._max_spread = (
            None if max_spread is None else checks.number("max_spread", max_spread, 0)
        )
        magic = None if magic is None else checks.whole_number("magic", magic, 1, 2**63 - 1)
        self._deviation = checks.whole_number("deviation", deviation)
        brokers = broker if isinstance(broker, Mapping) else {_ALL: broker}
        self._broker = broker
        self._account_rules = Broker(
            **shared_account({n: as_broker(b) for n, b in brokers.items()})
        )
        patience = checks.positive("stale_after", stale_after)
        program = None if path is None else str(checks.path("path", path))
        self._connection = Connection(terminal, program, patience)
        self.folder = checks.path("folder", folder).absolute()
        self.waiting: dict[str, str] = {}
        self._said: set[str] = set()
        self._is_started = False
        self._decider: Decider | None = None
        self._executions: dict[str, Execution] = {}
        self._journal = Journal(self.folder, writes=True)
        try:
            self._terms = self._settled_terms(magic)
        except BaseException:
            self._journal.close()
            raise
        if not paper:
            self._connection.check = partial(terms.check_account, self._terms, real, self.folder)
        self.magic: int = self._terms["magic"]
        self._log = _log_in(self.folder / "trader.log")
        self._closing = weakref.finalize(self, _close, self._journal, self._log)

    @property
    def stopped(self) -> bool:
        """Whether the kill switch is on: the folder has a file named STOP."""
        return any(self.folder.glob("[Ss][Tt][Oo][Pp]")) or (self.folder / "STOP.txt").exists()

    def stop(self, reason: str = "It was stopped by hand.") -> None:
        """Turn the kill switch on. The next step closes the positions and cancels the orders."""
        with files.replacing(self.folder / STOP_FILE) as partial:
            partial.write_text(f"{reason}\nDelete this file to trade again.\n", "utf-8")
        self._log.warning("%s Trading ends.", reason)

    def step(self) -> list[Request]:
        """Read the terminal, decide if a bar has closed, and send the orders that are due.

        Returns the requests that were sent. If the terminal fails, there is no exception, and
        `waiting` gives the reason.
        """
        if not self._closing.alive:
            raise InputError("This trader is closed. Make a new one on the same folder.")
        before, self.waiting, sent = self.waiting, {}, list[Request]()
        try:
            with held_warnings() as warnings, self._waiting_for(_ALL):
                self._pass()
        except BaseException as error:
            self._is_started = False  # memory may be half changed, so read the journal again
            if isinstance(error, Exception):
                self._log.error("%s", error, exc_info=not isinstance(error, InputError))
            raise
        finally:
            for execution in self._executions.values():
                sent += execution.sent
                execution.sent = []
        for message in dict.fromkeys(warnings):
            if message not in self._said:
                self._log.warning("%s", message)
        self._said = set(warnings)
        for name, reason in self.waiting.items() - before.items():
            self._log.warning("%sWaiting, because %s.", name and f"{name}: ", reason)
        if before and not self.waiting:
            self._log.info("The wait is over.")
        return sent

    def run(self, interval: float = 1) -> None:
        """Call `step` every `interval` seconds, until the kill switch has closed everything.

        Ctrl-C also ends the loop, but leaves the positions open with their stops.
        """
        interval = checks.number("interval", interval, 0, 3_600)
        self._connection.trusts_first_quote = False  # it may be Friday's last
        try:
            while True:
                was_stopped = self.stopped
                self.step()
                if was_stopped and not self.waiting:
                    self._log.info(
                        "All is closed. Delete %s to trade again.", self.folder / STOP_FILE
                    )
                    return
                time.sleep(interval)
        except KeyboardInterrupt:
            self._log.info("Interrupted. Any positions stay open, with their stops.")
            raise

    def close(self) -> None:
        """Free the folder for another trader. The positions stay open."""
        self._closing()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Trader of {', '.join(self._strategies)} in {self.folder}, magic {self.magic}>"

    def _settled_terms(self, magic: int | None) -> dict[str, Any]:
        described = {
            name: terms.description(strategy)
            | {"timeframe": times.timeframe_name(self._timeframes[name])}
            | {"retraining": [Span.of("", n).length for n in self._schedules.get(name, ())]}
            for name, strategy in self._strategies.items()
        }
        given = {"symbols": list(described), "paper": self._paper, "strategies": described}
        if magic is not None:
            given["magic"] = magic
        self._journal.clear_unless("decision")  # forget the terms of a start that never traded
        if stored := self._journal.state("terms"):
            terms.check_same(stored, given, self.folder, stored["magic"])
            return stored
        return {"magic": terms.magic_for(described, self.folder)} | given

    @contextmanager
    def _waiting_for(self, name: str) -> Iterator[None]:
        """One symbol's trouble does not hold up the others."""
        try:
            yield
        except Unavailable as reason:
            self.waiting[name] = str(reason)

    def _pass(self) -> None:
        account = self._connection.connect()
        if not self._is_started:
            self._start(account)
        if self._rules and not self.stopped:
            with self._waiting_for(_ALL):
                self._test_rules(self._rules, account)
        if self.stopped:
            for name, execution in self._executions.items():
                with self._waiting_for(name):
                    execution.close_all()
        elif not self.waiting:
            self._decider = self._decider or self._new_decider()
            self._trade()

    def _trade(self) -> None:
        for name, feed in self._feeds.items():
            with self._waiting_for(name):
                feed.refresh(self._connection)
        may_decide = not (self.waiting and self._schedules)  # a training may need all the symbols
        if self._paper:
            if may_decide and any(feed.is_behind for feed in self._feeds.values()):
                self._trade_on_paper()
            return
        for name, feed in self._feeds.items():
            if name not in self.waiting and (may_decide or not feed.is_behind):
                with self._waiting_for(name), naming(name):
                    self._trade_symbol(feed, self._executions[name])

    def _start(self, account: Fields) -> None:
        connection, journal = self._connection, self._journal
        self._feeds = {name: Feed(name, n, journal) for name, n in self._timeframes.items()}
        if "brokers" not in self._terms:
            self._begin(account)
        self._brokers, self._rules = terms.stored_brokers(self._terms), None
        if self._account_rules.has_rules and not self._paper:
            self._rules = LossRules(self._account_rules, self._terms["balance"], journal)
        limits = self._log, self._max_lot, self._deviation
        self._executions = {
            name: Execution(
                Holdings(name, self.magic, connection, journal), connection, journal, *limits
            )
            for name in ([] if self._paper else self._feeds)
        }
        self._is_started, self._decider = True, None
        kind = "demo" if terms.is_demo(account) else "REAL"
        where = f"on a {kind} account, with the magic number {self.magic}"
        where = "on paper" if self._paper else where
        self._log.info("Trading %s %s.", ", ".join(self._feeds), where)

    def _new_decider(self) -> Decider:
        known = self._strategies, self._schedules, self._feeds, self._brokers, self._columns
        decider = Decider(*known, self.folder, self._log)
        for name, strategy in self._strategies.items():
            if schedule.is_built_in(strategy) and name not in self._schedules:
                with naming(name), held_warnings():  # what a back-test refuses is refused here
                    bars = decider.closed(name)
                    backtest(strategy, bars, self._brokers[name].without_rules(), len(bars) - 1)
        return decider

    def _begin(self, account: Fields) -> None:
        """The first start in the folder."""
        infos = {}
        for name, feed in self._feeds.items():
            try:
                infos[name] = self._connection.symbol(name)
                if not feed.bars:
                    feed.begin(self._connection, *self._bars_needed(name))
            except Unavailable as reason:
                raise Unavailable(f"for {name}, {reason}") from reason
        if not (self._paper or account["balance"] > 0):
            raise Unavailable("the account has no balance")
        markets, currency = (
            {n: f.bars for n, f in self._feeds.items()},
            account.get("currency", "USD"),
        )
        brokers = terms.brokers_of(self._broker, self._strategies, markets, infos, currency)
        self._terms |= {
            "timeframes": self._timeframes,
            "brokers": {name: _in_full(broker) for name, broker in brokers.items()},
            "rates": {name: terms.worth_of_quote(infos[name], brokers[name]) for name in brokers},
            "account": terms.account_mark(account),
            "balance": account["balance"],
            "currency": currency,
            "hedging": account.get("margin_mode") == _HEDGING,
        }
        self._journal.keep("terms", _ALL, self._terms)

    def _bars_needed(self, name: str) -> tuple[int, int]:
        """How many bars to ask for, and the fewest bars that are enough."""
        least = 3 + int(getattr(self._strategies[name], "warmup", None) or 0)
        if name in self._schedules:
            period = Span.of("train", self._schedules[name][0])
            learned = period.bars or period.seconds // self._timeframes[name]
            return least + learned + _WARM_UP_BARS, max(least, period.bars or learned // 8)
        return least + _WARM_UP_BARS, least

    def _test_rules(self, rules: LossRules, account: Fields) -> None:
        now = max(int(self._connection.symbol(name)["time"]) for name in self._feeds)
        bars = min((feed.bars for feed in self._feeds.values()), key=lambda b: b.rollovers.guessed)
        if reason := rules.ending(self._connection, account, now, bars):
            self.stop(reason)

    def _trade_symbol(self, feed: Feed, execution: Execution) -> None:
        assert self._decider
        closed = feed.bars[:-1]
        if feed.is_behind:
            account, made = execution.protect(closed).account, []
            last = feed.decisions[-1] if feed.decisions else None
            for row in range(feed.first + len(feed.decisions), len(feed.bars)):
                made.append(self._decider.decide(feed.name, row, account, last))
                last = made[-1][0]
            self._note(feed, made)
        if self._connection.symbol(feed.name)["time"] >= feed.closes:  # as after a long training
            raise Unavailable("the bars are behind the quotes")
        execution.pursue(feed.decisions[-1], feed.opened, closed, self._widest_spread(feed))

    def _trade_on_paper(self) -> None:
        made: dict[str, list[tuple[Decision, Account]]] = {name: [] for name in self._feeds}

        def decide(name: str, row: int, account: Account, last: Decision | None) -> Decision:
            assert self._decider
            made[name].append(self._decider.decide(name, row, account, last))
            return made[name][-1][0]

        result = paper_trading.simulate(self._feeds, self._brokers, decide)
        for name, feed in self._feeds.items():
            if made[name]:
                self._note(feed, made[name])
                lots, equity = result.by_symbol[name].ledger.positions[-1], made[name][-1][1].equity
                self._log.info("%s: %g lots on paper, with an equity of %.2f.", name, lots, equity)
        for part in result.by_symbol.values():
            if part.ledger.ending and not self.stopped:
                self.stop(ending_in_words(part.ledger.ending[0], *part.ledger.ending[2:]))

    def _note(self, feed: Feed, made: list[tuple[Decision, Account]]) -> None:
        is_new = not feed.decisions or made[-1][0] != feed.decisions[-1] or len(made) > 1
        feed.note(made)
        if is_new:
            late = f", after {len(made) - 1:,} missed bars" * (len(made) > 1)
            opened = times.format_time(feed.opened)
            self._log.info(
                "%s: the target at %s is %g lots%s.", feed.name, opened, made[-1][0].lots, late
            )

    def _widest_spread(self, feed: Feed) -> float:
        if self._max_spread is not None:
            return self._max_spread
        recent = feed.bars[-_SPREAD_BARS - 1 : -1]
        floor = self._brokers[feed.name].floor_points(recent.close[-1:])[0]
        largest = max(floor, 0 if recent.spread is None else recent.spread.max())
        return _SPREAD_FACTOR * float(largest) or np.inf


def _schedules(strategies: Mapping[str, Any], train: Any, every: Any) -> dict[str, Schedule]:
    """The schedule of each symbol that is retrained."""
    schedules, asked = dict[str, Schedule](), train is not None or every is not None
    for name, strategy in strategies.items():
        if (asked and learns(strategy)) or terms.is_untrained(strategy):
            period = schedule.TRAINING_BARS if train is None else train
            interval = schedule.usual_interval(strategy) if every is None else every
            schedules[name] = Span.of("train", period).length, Span.of("every", interval).length
    return schedules


def _timeframe(strategy: Any, given: Duration | None) -> int:
    own = terms.trained(strategy, "timeframe")
    if not (seconds := own if given is None else times.parse_duration(given)):
        raise InputError('Say which bars the strategy trades, as in timeframe="H1" (--timeframe).')
    if own and own != seconds:
        raise InputError(
            f"The model was trained on {times.timeframe_name(own)} bars. Leave the timeframe out."
        )
    timeframe_code(seconds)
    return seconds


def _in_full(broker: Broker) -> dict[str, Any]:
    return dict(broker.to_stored().settings) | {"symbol": dataclasses.asdict(broker.symbol)}


def _log_in(path: Any) -> logging.Logger:
    """Each trader has its own logger. The lines also reach the handlers of "neurotrade"."""
    log = logging.Logger(LOGGER, logging.INFO)
    log.parent = logging.getLogger(LOGGER)
    handler = RotatingFileHandler(path, "a", _LOG_BYTES, _OLD_LOGS, "utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    return log


def _close(journal: Journal, log: logging.Logger) -> None:
    journal.close()
    for handler in log.handlers:
        handler.close()
