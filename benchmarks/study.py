"""Every built-in strategy on real bars: the articles' own test, and a longer walk forward.

python benchmarks/study.py --minutes 60 [--kinds mlp cwbc] [--out build/study] [--jobs 2]

Each run is saved as it finishes and is not made twice. No run starts after the time is up, so
`--minutes 0` only prints the tables. The runs go seed by seed, which keeps the strategies level.
"""

import argparse
import itertools
import json
import sys
import time
import warnings
from pathlib import Path

import joblib
import numpy as np

import neurotrade as nt
from harness import DATA, EURUSD, print_table
from neurotrade.evaluate.significance import LEVEL
from neurotrade.runtime import files
from neurotrade.strategies.fingerprint import fingerprint
from neurotrade.strategies.model import KINDS, model_class

FILES = {
    "EURUSD": EURUSD,
    "GBPUSD": DATA / "GBPUSD_H1_mt5_2022-2024.csv.gz",
    "XAUUSD": DATA / "XAUUSD_H1_resampled_2023-2024.csv.gz",
}
ARTICLES = {"cwbc": "1.11 in sample", "oppo": "1.25 in August"}  # their profit factors
BROKER = nt.Broker()  # the bars' spread above the symbol's floor, and financing
WALK = {"train": "210d", "start": "2023-08-01", "end": "2024-05-31"}  # dates that all three have
AUGUST = "August"


def bars_of(symbol):
    return nt.read_bars(FILES[symbol], symbol=symbol)


def file_of(folder, kind, test, seed):
    """Named by the settings too, so that a changed default makes a new run."""
    key = fingerprint(model_class(kind)(seed=seed), BROKER, WALK)[:8]
    return folder / f"{kind}-{test}-{seed}-{key}.json"


def run(path, kind, test, seed, deadline):
    if time.time() > deadline:  # joblib queues a few runs ahead
        return f"{path.stem}: out of time"
    nt.set_threads(1)
    warnings.simplefilter("ignore", nt.NeurotradeWarning)
    start, model = time.perf_counter(), model_class(kind)(seed=seed)
    try:
        if test == AUGUST:
            bars = bars_of("EURUSD")
            model.fit(bars["2023-01":"2023-07"], BROKER)
            seen = nt.backtest(model, bars, BROKER, "2023-01", "2023-07")
            result = nt.backtest(model, bars, BROKER, "2023-08", "2023-08")
        else:
            result = nt.walk_forward(model, bars_of(test), BROKER, **WALK, progress=False)
            seen = result.in_sample_result()
    except Exception as error:
        return f"{path.stem} failed: {error!r}"
    figures = nt.assess(result).to_dict() | {
        "profit_factor": result.stats["profit_factor"],
        "seen_profit_factor": seen.stats["profit_factor"],
        "costs": result.costs,
        "seconds": time.perf_counter() - start,
    }
    with files.replacing(path) as partial:
        partial.write_text(json.dumps(figures))
    return f"{path.stem}: {figures['seconds']:.1f} s"


def median(runs, name, form, spread=False):
    """Over the seeds for which it is defined; with `spread`, also the lowest and the highest."""
    values = [run[name] for run in runs if np.isfinite(run[name])]
    if not values:
        return "n/a"
    text = format(np.median(values), form)
    return f"{text} ({min(values):{form}} to {max(values):{form}})" if spread else text


def print_tables(done):
    """`done` has the runs of each kind and test."""
    for august in (True, False):
        groups = {key: runs for key, runs in done.items() if (key[1] == AUGUST) == august}
        trials = sum(map(len, groups.values()))
        rows = [
            {
                "strategy": kind,
                **({"article": ARTICLES.get(kind, "")} if august else {"symbol": test}),
                "seeds": len(runs),
                "profit factor in sample": median(runs, "seen_profit_factor", ".2f", True),
                "out of sample": median(runs, "profit_factor", ".2f", True),
                "net profit, USD": median(runs, "net_profit", "+.2f", True),
                "buy and hold": median(runs, "buy_and_hold", "+.2f"),
                "trades": median(runs, "trades", ".0f"),
                "long": median(runs, "long_share", ".0%"),
                "seeds in profit": sum(run["net_profit"] > 0 for run in runs),
                "edges, each alone": sum(run["edge"] for run in runs),
                f"allowing for {trials} runs": sum(
                    run["edge"] and trials * run["p_value"] <= LEVEL for run in runs
                ),
            }
            for (kind, test), runs in groups.items()
        ]
        if rows:
            print("Trained January to July 2023, tested on August" if august else f"Walked: {WALK}")
            print("Medians over seeds, with the lowest and the highest.\n")
            print_table(list(rows[0]), (row.values() for row in rows))
    for test, costs in {test: runs[0]["costs"] for (_, test), runs in done.items()}.items():
        print(f"Costs, {test}: {costs}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    kinds = [kind for kind in KINDS if getattr(model_class(kind), "trades", True)]
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path("build/study"))
    parser.add_argument("--jobs", type=int, default=nt.get_threads())
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    deadline = time.time() + 60 * given.minutes
    plan = {
        file_of(given.out, kind, test, seed): (kind, test, seed)
        for tests in ([AUGUST], FILES)
        for seed, kind, test in itertools.product(range(given.seeds), given.kinds, tests)
    }
    due = (path for path in plan if not path.exists() and time.time() < deadline)
    pool = joblib.Parallel(
        given.jobs, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs"
    )
    for line in pool(joblib.delayed(run)(path, *plan[path], deadline) for path in due):
        print(line, file=sys.stderr, flush=True)

    done = {}
    for path, (kind, test, _) in plan.items():
        if path.exists():
            done.setdefault((kind, test), []).append(json.loads(path.read_text()))
    print_tables(done)


if __name__ == "__main__":
    main()
