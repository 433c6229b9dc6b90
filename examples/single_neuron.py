"""One weight learns y = 2x by finite differences; then `nt.nn` fits the same line.

    python examples/single_neuron.py [--start 0] [--eps 1e-3] [--folder .]

After Daniel Jose, "Neural Network in Practice: Sketching a Neuron". Writes Cost.csv and Cost.html.
"""

import argparse
from pathlib import Path

import numpy as np
from plotly.subplots import make_subplots

import neurotrade as nt

X = np.arange(5.0)
Y = 2 * X
MOST_STEPS = 1_000_000


def mql5_rand(seed: int) -> int:
    """The first number that MQL5's rand() gives after srand(seed): 0 to 32767."""
    return (214013 * seed + 2531011) % 2**32 >> 16 & 0x7FFF


def cost(weight: float) -> float:
    return float(np.mean((weight * X - Y) ** 2))


def descend(weight: float, eps: float) -> tuple[float, list[tuple[float, float]]]:
    """The last weight, and the slope and the cost before each step.

    `eps` is at once the width of the difference, the learning rate and the cost to get under.
    """
    steps = []
    while (error := cost(weight)) > eps:
        slope = (cost(weight + eps) - error) / eps
        weight -= eps * slope
        steps.append((slope, error))
        if len(steps) == MOST_STEPS or not abs(weight) < 1e100:
            raise SystemExit(f"The cost does not get under {eps:g}. Try an eps from 1e-5 to 0.1.")
    return weight, steps


def write(steps: list[tuple[float, float]], folder: Path) -> None:
    rows = (f"{count};{slope:.6f};{error:.6f}\n" for count, (slope, error) in enumerate(steps))
    (folder / "Cost.csv").write_text("".join(rows))
    figure = make_subplots(rows=2, shared_xaxes=True, subplot_titles=["Cost", "Slope"])
    figure.add_scatter(y=[error for _, error in steps], name="cost", row=1, col=1)
    figure.add_scatter(y=[slope for slope, _ in steps], name="slope", row=2, col=1)
    figure.update_xaxes(title="Step", row=2)
    figure.update_layout(template="plotly_white", showlegend=False)
    figure.write_html(folder / "Cost.html")


def fit_with_nn() -> tuple[float, float]:
    """Weight and bias of a dense layer that follows the exact gradient."""
    neuron = nt.nn.Sequential([nt.nn.Dense(1)], seed=0)
    neuron.fit(X, Y, epochs=300, batch_size=len(X), optimizer=nt.nn.SGD(0.02))
    return neuron.weights["0.weight"].item(), neuron.weights["0.bias"].item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--start", type=float, default=mql5_rand(512) / 32767, help="first weight")
    parser.add_argument("--eps", type=float, default=1e-3)
    parser.add_argument("--folder", type=Path, default=Path(), help="for the two files")
    options = parser.parse_args()
    if not (options.eps > 0 and abs(options.start) < 1e100 and options.folder.is_dir()):
        parser.error("--eps must be above 0, --start finite, and --folder must exist")

    weight, steps = descend(options.start, options.eps)
    write(steps, options.folder)
    print(f"Finite differences: w = {weight:.10f} after {len(steps)} steps")
    print("nt.nn: w = {:.4f}, bias = {:.4f}".format(*fit_with_nn()))


if __name__ == "__main__":
    main()
