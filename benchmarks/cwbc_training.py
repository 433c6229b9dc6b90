"""CWBC's training steps beside d3rlpy's Decision Transformer of the same size, and a default fit.

    python benchmarks/cwbc_training.py

d3rlpy pins an older Gymnasium, so install it with neurotrade in an environment of its own. Both
sides draw their batches from the same trajectories, inside the timing.
"""

import d3rlpy
import numpy as np

import neurotrade as nt
from harness import EURUSD, duration, print_table, race

SIZES = {  # with three tokens for each of 20 steps, as d3rlpy has
    "small": ({"width": 32, "blocks": 1, "heads": 4, "batch_size": 32, "dropout": 0}, 100),
    "paper": ({"width": 128, "blocks": 3, "heads": 1, "batch_size": 64, "dropout": 0.1}, 5),
}


def decision_transformer(passes, updates, width, blocks, heads, batch_size, dropout):
    ends = np.isin(np.arange(passes.steps), passes.starts + passes.lengths - 1)
    observations = passes.observe(np.arange(passes.steps))
    arrays = observations, 2 * passes.actions - 1, passes.rewards, ends
    dataset = d3rlpy.dataset.MDPDataset(*arrays)
    model = d3rlpy.algos.DecisionTransformerConfig(
        batch_size=batch_size,
        encoder_factory=d3rlpy.models.VectorEncoderFactory([width], exclude_last_activation=True),
        optim_factory=d3rlpy.optimizers.AdamWFactory(weight_decay=1e-4, clip_grad_norm=0.25),
        num_heads=heads,
        num_layers=blocks,
        attn_dropout=0,  # which CWBC does not have
        embed_dropout=0,
        resid_dropout=dropout,
        context_size=20,
        max_timestep=int(passes.lengths.max()) + 1,
    ).create()
    model.create_impl(observations.shape[1:], passes.actions.shape[1])

    def run():
        for _ in range(updates):
            model.update(dataset.sample_trajectory_batch(batch_size, 20))

    return run


def cwbc(passes, updates, **settings):
    learner = nt.offline.CWBC(preset="paper", device="cpu", **settings)
    return lambda: learner.train(passes, updates)


if __name__ == "__main__":
    bars = nt.read_bars(EURUSD)["2023-01":"2023-07"]
    passes, rows = nt.collect("actions", bars, passes=500, length=64), []
    for name, (size, updates) in SIZES.items():
        runners = {
            "cloning": cwbc(passes, updates, conservative=0, **size),
            "both": cwbc(passes, updates, **size),
            "joined": cwbc(passes, updates, separate_tokens=False, **size),
            "peer": decision_transformer(passes, updates, **size),
        }
        *times, peer = (seconds / updates for seconds in race(runners, rounds=3).values())
        ours = (f"{duration(own)} ({peer / own:.1f}x)" for own in times)
        rows.append([name, duration(peer), *ours])
    print_table(["size", "d3rlpy", "the same loss", "both losses", "both, one token a step"], rows)
    fit = race({"fit": lambda: nt.CWBC(device="cpu").fit(bars)}, rounds=1)["fit"]
    print(f"nt.CWBC().fit on {len(bars):,} bars: {duration(fit)}")
