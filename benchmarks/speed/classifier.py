"""From bars to a trained classifier."""

from functools import partial

import numpy as np

import neurotrade as nt
from harness import machine, processes
from harness.data import bars_of, minutes
from harness.tables import OURS, Rows, alone, contest, megabytes
from harness.timing import race
from peers import jax_classifier, torch_classifier


def operations(model: nt.Classifier, samples: int) -> float:
    """In the products of the layers that are trained; a frozen encoder's are left out."""
    trained = (layer for layer in model.network.layers if not layer.frozen)
    sizes = [array.size for layer in trained for array in layer.weights.values() if array.ndim == 2]
    learning = (1 - model.validation) * (3 * sum(sizes) - sizes[0])
    return 2 * samples * model.epochs * (learning + model.validation * sum(sizes))


def pipeline() -> Rows:
    """Each job computes the features and the labels of EURUSD, and then trains with validation. The
    peers use pandas with PyTorch or JAX, and the same network, batch size (128) and epochs. They
    run a frozen encoder only once, and their compilation is not timed. PyTorch takes its batches
    from tensors and uses its fused AdamW. "JAX scan" runs a whole epoch as one program. The peers'
    features are checked against ours. JAX starts from our weights, so its validation error is
    checked too.
    """
    usual = bars_of()[:"2023-07"]
    for preset, bars, epochs in (
        (None, usual, 20),
        (None, minutes(100_000), 5),
        ("article", usual, 5),
    ):
        for has_donor in (False, True):
            settings = {"preset": preset, "device": "cpu", "batch_size": 128}
            # A frozen encoder takes the same time whatever its weights are.
            donor = nt.Autoencoder("lstm", epochs=0, **settings).fit(bars) if has_donor else None
            model = nt.Classifier(donor, epochs=epochs, patience=epochs, **settings)
            frame = bars.to_frame()
            theirs = torch_classifier.features(usual.to_frame(), model.layout.units)
            np.testing.assert_allclose(model.layout.rows(usual)[0][14:], theirs[14:], 1e-3, 1e-4)
            runners = {
                OURS: lambda model=model, bars=bars: model.replace().fit(bars),
                "PyTorch": partial(torch_classifier.pipeline(model, compiled=False), frame),
                "JAX scan": partial(jax_classifier.pipeline(model), frame),
            }
            if not has_donor and bars is usual:
                runners["torch.compile"] = partial(torch_classifier.pipeline(model, True), frame)
            lowest = min(runners[OURS]().training_curves()["validation_error"])
            np.testing.assert_allclose(runners["JAX scan"](), lowest, 0.01)
            job = f"{(preset or 'default').title()} classifier{', LSTM donor' * has_donor}"
            job += f", {epochs} epochs of {len(bars):,} bars"
            yield contest(job, race(runners), limit=machine.limit(operations(model, len(bars))))

    for job, arguments in {
        "a window of 40": "window=40",
        "a donor": "nt.Autoencoder(epochs=1)",
    }.items():
        code = (
            f"from harness.data import *; nt.Classifier({arguments}, epochs=1).fit(minutes(10**6))"
        )
        job = f"Peak memory of a process that trains on 1,000,000 bars with {job}"
        yield alone(job, processes.process_peak(code), 1e9, megabytes)
