"""`walk_forward`, for one symbol or for a portfolio."""

from collections.abc import Mapping
from typing import Any

from neurotrade.evaluate.folds import kept_folds
from neurotrade.evaluate.portfolio_walking import plan_walk
from neurotrade.evaluate.text import counted
from neurotrade.evaluate.walking import WalkForwardResult
from neurotrade.live.schedule import Length, is_built_in
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker import Broker, Finer


def walk_forward(
    strategy: Any,
    bars: Bars | Mapping[str, Bars],
    broker: Broker | Mapping[str, Broker] | None = None,
    train: Length | Mapping[str, Length] | None = None,
    every: Length | None = None,
    *,
    start: Time | None = None,
    end: Time | None = None,
    finer: Finer | Mapping[str, Finer] = None,
    resume: WalkForwardResult | None = None,
    checkpoint: files.PathLike | None = None,
    progress: bool | None = None,
) -> WalkForwardResult:
    """Train a copy of `strategy` on a schedule, and trade only bars that the model has not seen.

    The account, the position and the features continue from one fold to the next. Only the model
    is replaced. After Ctrl-C or an error, the exception's attribute `result` has the finished
    folds.

    A dict of bars is a portfolio. Each symbol gets its own models, all the symbols trade on one
    account, and the result is also a `PortfolioResult`. The strategy, the broker, `train` and
    `finer` may then be dicts with the same keys.

    train: How many bars, or how long a period such as "6mo", each training uses. By default
        10,000 bars, or two thirds of the history if that is less. In a portfolio, the symbols of
        one timeframe get the median of these numbers.
    every: How many bars, or how much time, lie between two trainings. By default the strategy's
        `retrain_every`.
    start: The first bar to trade. By default the first bar that has a whole training period
        before it.
    end: The last bar to trade.
    finer: Ticks or shorter bars, as in `nt.backtest`.
    resume: An earlier result of this test, which is unfinished or has fewer bars. Its models are
        not trained again, and its `train` becomes the default.
    checkpoint: A file that keeps the models of a built-in strategy until the test is finished.
        The same call then continues where it stopped, even after a crash.
    progress: Whether to show progress. By default it shows in a terminal or a notebook.
    """
    if train is None and isinstance(resume, WalkForwardResult):
        train = resume.train  # the default would grow with new bars
    walk = plan_walk(strategy, bars, broker, train, every, start, end, finer)
    if checkpoint is not None and not is_built_in(walk.strategy):
        raise InputError(
            f"A checkpoint holds built-in models only. To continue with {type(strategy).__name__}, "
            "pass the unfinished result as resume=."
        )
    with kept_folds(checkpoint, [walk]) as ((models,), note):
        if resume is not None:
            models += walk.models_of(resume)[len(models) :]
        try:
            return walk.run(models, "Walk-forward", progress, note)
        except BaseException as error:
            if finished := vars(error).get("result"):
                error.add_note(
                    f"The result of {counted(len(finished.folds), 'finished fold')} is this "
                    "exception's attribute `result` (at a prompt, sys.last_value.result). Pass it "
                    "as resume= to continue."
                )
            raise
