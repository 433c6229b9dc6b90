"""From bars to a trained classifier, beside the same pipeline in pandas and PyTorch.

python benchmarks/classifier.py [CASE ...] [--compiled] [--rounds 3] [--batch 128]
python benchmarks/classifier.py --memory | --error
"""

import argparse
import os
import resource
from pathlib import Path

import numpy as np

import neurotrade as nt
from harness import EURUSD, duration, print_table, race

# Title, preset, whether there is a frozen LSTM donor, synthetic bars (else EURUSD), epochs.
CASES = {
    "default": ("default", None, False, None, 20),
    "donor": ("default, frozen LSTM donor", None, True, None, 20),
    "long": ("default", None, False, 100_000, 5),
    "long-donor": ("default, frozen LSTM donor", None, True, 100_000, 5),
    "article": ("article's", "article", False, None, 5),
    "article-donor": ("article's, frozen LSTM donor", "article", True, None, 5),
}


def compare(name: str, compiled: bool, rounds: int, batch: int) -> list[object]:
    from peers import torch_classifier

    title, preset, has_donor, count, epochs = CASES[name]
    bars = nt.synthetic.random_walk(count) if count else nt.read_bars(EURUSD)[:"2023-07"]
    settings = {"preset": preset, "device": "cpu", "batch_size": batch}
    # A frozen encoder takes the same time whatever its weights are.
    donor = nt.Autoencoder("lstm", epochs=0, **settings).fit(bars) if has_donor else None
    model, frame = nt.Classifier(donor, epochs=epochs, patience=epochs, **settings), bars.to_frame()
    own, theirs = model.layout.rows(bars)[0], torch_classifier.features(frame, model.layout.units)
    np.testing.assert_allclose(own[14:], theirs[14:], rtol=1e-3, atol=1e-4)

    runners = {"ours": lambda: model.replace().fit(bars, progress=False)}
    for variant in (False, True)[: 1 + compiled]:
        fit = torch_classifier.pipeline(model, variant)
        runners[f"torch {variant}"] = lambda fit=fit: fit(frame)
    ours, *peers = race(runners, rounds).values()
    times = map(duration, (ours, *peers))
    return [title, f"{len(bars):,}", epochs, *times, f"{min(peers) / ours:.1f}x"]


def memory() -> None:
    """The peak of the whole process, bars included, so each line also bounds those before it."""
    bars, rows = nt.synthetic.random_walk(1_000_000), []
    models = {
        "default": nt.Classifier(epochs=1),
        "window of 40 bars": nt.Classifier(window=40, epochs=1),
        "LSTM donor and classifier": nt.Classifier(nt.Autoencoder(epochs=1), epochs=1),
    }
    for title, model in models.items():
        model.fit(bars, progress=False)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000  # Linux counts in KB
        rows.append([title, f"{peak:.0f} MB"])
    print_table(["1,000,000 bars, one epoch", "peak memory"], rows)


def held_out_error() -> None:
    """Beside boosted trees, which stop early on the same validation period."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    bars = nt.read_bars(EURUSD)
    train, labels = bars[:"2023-07"], nt.fractal_labels(bars)[1:]  # by the last bar seen
    scores = [nt.Classifier(seed=seed).fit(train).evaluate(bars) for seed in range(5)]
    gains = [score.improvement for score in scores]
    rows = [["nt.Classifier(), five seeds", f"{min(gains):.1%} to {max(gains):.1%}"]]
    end = len(train) - 2
    learned, judged = slice(20, int(0.9 * end) - 2), slice(int(0.9 * end), end)
    tested = slice(len(train) - 1, len(bars) - 2)
    for title, settings in {
        "trees on three bars' raw features": {"window": 3, "units": "raw"},
        "trees on the classifier's inputs": {},
    }.items():
        x = nt.Classifier(epochs=0, **settings).fit(train).inputs(bars).reshape(len(bars), -1)
        errors = []
        for y in labels.T:
            trees = HistGradientBoostingClassifier(
                learning_rate=0.04, max_iter=500, max_depth=4, early_stopping=True
            ).fit(x[learned], y[learned], X_val=x[judged], y_val=y[judged])
            errors.append(np.mean((trees.predict_proba(x[tested])[:, 1] - y[tested]) ** 2))
        rows.append([title, f"{1 - np.mean(errors) / scores[0].constant_error:.1%}"])
    print_table(["model", "error under the constant guess"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--compiled", action="store_true", help="time torch.compile too")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--error", action="store_true")
    options = parser.parse_args()
    if options.memory:
        return memory()
    if options.error:
        return held_out_error()
    cache = Path(__file__).resolve().parents[1] / "build/torch-cache"
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache))
    peers = ["PyTorch", "torch.compile"][: 1 + options.compiled]
    rows = (
        compare(name, options.compiled, options.rounds, options.batch) for name in options.cases
    )
    print_table(["network", "bars", "epochs", "neurotrade", *peers, "ratio"], rows)


if __name__ == "__main__":
    main()
