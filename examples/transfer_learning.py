"""Does a trained encoder help a classifier? The article's four models, scored on later bars.

    python examples/transfer_learning.py EURUSD_H1.csv [--end 2023-07] [--seeds 5] [--article]

After Dmitriy Gizlyk, "Neural networks made easy (Part 25): Practicing Transfer Learning".
"""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from typing import Any

import neurotrade as nt


def four_models(
    lstm: nt.Autoencoder, dense: nt.Autoencoder, **settings: Any
) -> dict[str, nt.Classifier]:
    """All have the same new layers on top."""
    transferred = nt.Classifier(lstm, **settings)
    same_layers = [repr(layer) for layer in transferred.network.layers]
    # C takes only the dense donor's layers that prepare the inputs, such as a batch norm.
    inputs_only = 2 if dense.preset else 1
    return {
        "A: frozen LSTM encoder": transferred,
        "B: frozen dense encoder": nt.Classifier(dense, **settings),
        "C: no encoder": nt.Classifier(dense, keep=inputs_only, **settings),
        "D: A's layers, untrained": nt.Classifier(
            layers=same_layers, **lstm.layout.settings, **settings
        ),
    }


def timed_fit(model: nt.Autoencoder | nt.Classifier, bars: nt.Bars) -> float:
    start = time.perf_counter()
    model.fit(bars)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bars", help="a file of bars")
    parser.add_argument("--end", default="2023-07", help="the last bar to train on")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--article", action="store_true", help="its sizes: minutes for each seed")
    parser.add_argument("--epochs", type=int, help="the most for any model or donor")
    options = parser.parse_args()
    if options.seeds < 1 or (options.epochs is not None and options.epochs < 1):
        parser.error("--seeds and --epochs must be at least 1")

    bars = nt.read_bars(options.bars)
    train = bars[: options.end]
    settings = {"preset": "article" if options.article else None}
    settings |= {"epochs": options.epochs} if options.epochs else {}
    nt.Classifier(epochs=1).fit(train).evaluate(bars)  # fails early, and opens the device untimed

    runs, donor_seconds = defaultdict(list), defaultdict(list)
    for seed in range(options.seeds):
        donors = {kind: nt.Autoencoder(kind, seed=seed, **settings) for kind in ("lstm", "dense")}
        for kind, donor in donors.items():
            donor_seconds[kind].append(timed_fit(donor, train))
        for name, model in four_models(**donors, seed=seed, **settings).items():
            setup = timed_fit(model.replace(epochs=0), train)
            seconds = timed_fit(model, train) - setup
            scores, epochs = model.evaluate(bars), len(model.history)
            runs[name].append((scores.error, scores.improvement, epochs, setup, seconds / epochs))
            print(f"Seed {seed}, {name}: {scores.error:.4f}", file=sys.stderr)

    print(f"{len(scores.bars):,} held-out bars; constant guess {scores.constant_error:.4f}\n")
    print("| model | held-out error | under the constant guess | epochs | setup | one epoch |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, figures in runs.items():
        errors, gains, epochs, *seconds = zip(*figures, strict=True)
        times = " | ".join(f"{1000 * statistics.median(part):,.1f} ms" for part in seconds)
        print(
            f"| {name} | {statistics.mean(errors):.4f} "
            f"| {statistics.mean(gains):.1%} ({min(gains):.1%} to {max(gains):.1%}) "
            f"| {statistics.mean(epochs):.0f} | {times} |"
        )
    print(f"\nMeans of {options.seeds} seeds, with their range. Setup is the features and a")
    print("frozen encoder's one pass. Training the donors took:")
    print(", ".join(f"{kind} {statistics.median(s):.1f} s" for kind, s in donor_seconds.items()))


if __name__ == "__main__":
    try:
        main()
    except nt.InputError as error:
        raise SystemExit(str(error)) from None
