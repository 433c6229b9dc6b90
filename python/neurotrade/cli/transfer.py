"""neurotrade transfer"""

from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import options, printing, saving
from neurotrade.runtime import files
from neurotrade.strategies.classifier.window_model import WindowModel


@click.command()
@options.argument("donor", "DONOR", "The file of a trained autoencoder or classifier.")
@click.option(
    "--keep",
    type=int,
    metavar="N",
    help="How many layers to copy. Default: the encoder of an autoencoder, or all layers of a "
    "classifier except the last.",
)
@click.option(
    "--add",
    multiple=True,
    metavar="LAYER",
    help='A layer to add, such as "Dense(64, tanh)". Repeat the option for more layers. The '
    "three outputs are added last. Default: the classifier's usual layers.",
)
@click.option(
    "--freeze/--no-freeze",
    default=True,
    help="Keep the copied layers as they are. With --no-freeze, the training changes them too. "
    "Default: on.",
)
@options.out("Save the new model to this file. Default: the model is only shown.")
@options.as_json
def command(
    donor: Path,
    keep: int | None,
    add: tuple[str, ...],
    freeze: bool,
    out: Path | None,
    as_json: bool,
) -> None:
    """With DONOR alone, the command lists the donor's layers. With --out, it saves a new
    classifier. Train that classifier with `neurotrade train classifier BARS --donor MODEL`. The
    donor's file is never changed.
    """
    if out:
        files.check_writable(out, donor)
    model = nt.load(donor)
    if out or add or keep is not None or not freeze or not isinstance(model, WindowModel):
        typed: dict[str, Any] = {
            "keep": keep,
            "layers": list(add) or None,
            "freeze": freeze and None,
        }
        model = nt.Classifier(model, **{k: v for k, v in typed.items() if v is not None})
    network = model.network  # which checks that the layers fit together
    saving.deliver(
        lambda: _print(model, network, out, as_json), lambda: saving.save_model(model, out)
    )


def _print(model: WindowModel, network: nt.nn.Sequential, out: Path | None, as_json: bool) -> None:
    if not as_json:
        printing.print_lines(model.summary())
        return
    layers = [
        layer.description() | {"output": shape}
        for layer, shape in zip(network.layers, network.shapes[1:], strict=True)
    ]
    inputs = model.layout.settings | {"columns": model.layout.columns}
    printing.print_json({"inputs": inputs, "layers": layers, "model": out})
