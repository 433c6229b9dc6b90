"""`Portfolio`: the simulations of several symbols on one account."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial

from neurotrade._core import broker as core
from neurotrade.market.bars import Bars
from neurotrade.runtime.errors import NeurotradeWarning, warn
from neurotrade.trading.broker import Broker, Finer
from neurotrade.trading.markets import naming
from neurotrade.trading.portfolio_result import Curve, PortfolioResult
from neurotrade.trading.rules import native_rules
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.turns import Turns

Job = Callable[[Simulation], object]


class Portfolio:
    """Trades the symbols that `brokers` names. The brokers come from `brokers_for`.

    starts: The first row to trade, for each symbol.
    """

    def __init__(
        self,
        markets: Mapping[str, Bars],
        brokers: Mapping[str, Broker],
        starts: Mapping[str, int] | None = None,
        finer: Mapping[str, Finer] | None = None,
        causal: bool = False,
    ) -> None:
        starts, finer = starts or {}, finer or {}
        self.simulations: dict[str, Simulation] = {}
        for name, broker in brokers.items():
            with naming(name):
                bars, start = markets[name], starts.get(name, 0)
                alone = Simulation(bars, broker.without_rules(), start, finer.get(name), causal)
                alone.broker, self.simulations[name] = broker.for_bars(bars), alone
        every = self.simulations.values()
        rules = native_rules(
            [one.broker for one in every],
            [one.bars[one.start :] for one in every],
            [finer.get(name) for name in brokers],
        )
        self._core, self._turns = core.Portfolio([one.quotes for one in every], rules), Turns()
        for index, simulation in enumerate(every):
            simulation.join(core.Simulator(self._core, index, self._turns.wait))

    def run(self, jobs: Mapping[str, Job]) -> None:
        """Each job drives its symbol's simulation. Bars left over pass without orders."""
        self._turns.run(
            [partial(self._run, name, jobs[name]) for name in self.simulations], self._core.trade
        )

    def finish(self) -> PortfolioResult:
        parts = {}
        for name, simulation in self.simulations.items():
            with naming(name), warnings.catch_warnings(action="ignore", category=NeurotradeWarning):
                parts[name] = simulation.finish()
            if not len(parts[name].ledger.deals):
                warn(f"{name}: {parts[name].notes[0]}")
        return PortfolioResult(parts, Curve.of(parts, self._core.curve()))

    def _run(self, name: str, job: Job) -> None:
        simulation = self.simulations[name]
        with naming(name):
            job(simulation)
        simulation.advance(len(simulation.bars) - simulation.cursor)
