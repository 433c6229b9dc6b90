"""What a training of many minutes needs: an estimate beforehand, and to stop and resume."""

import itertools

import numpy as np
import pytest

import neurotrade as nt
from neurotrade.runtime import checkpoint
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.agents import environment
from neurotrade.strategies.agents import time_estimate as rehearsal
from neurotrade.strategies.agents import trainer as cycle

pytestmark = pytest.mark.filterwarnings("ignore:The policy ignores", "ignore:The agent hardly")

# The articles' presets with small networks. A pace other than 1 reports every 25 updates.
SHRUNK = {"preset": "article", "device": "cpu", "blocks": 1, "heads": 1, "key_size": 4, "head": 8}
SHRUNK |= {"width": 8, "window": 4, "span": 12, "length": 30, "passes": 6, "round_passes": 4}
SHRUNK |= {"updates": 60, "position_pace": 2, "anneal": True, "dropout": 0.1}


@pytest.fixture(scope="module")
def bars():
    return nt.synthetic.planted(300)


def stop_at_report(number, error, patch):
    """Returns the labels of the progress bars that were updated, which grow as it runs."""
    labels = []

    def update(self, done, note=""):
        labels.append(self._label)
        if len(labels) == number:
            raise error

    patch.setattr(Progress, "update", update)
    return labels


class Kill(BaseException):
    pass


@pytest.mark.parametrize(
    ("kind", "error", "reports"),
    [(nt.OPPO, KeyboardInterrupt, 2), (nt.OPPO, Kill, 5), (nt.CWBC, KeyboardInterrupt, 8)],
)
def test_stopped_again_and_again_it_ends_on_the_same_file(
    kind, error, reports, bars, tmp_path, monkeypatch
):
    nt.set_threads(1)
    monkeypatch.setattr(environment, "LANES", 1)  # so that a report follows every two passes
    monkeypatch.setattr(environment, "_SLICE_SECONDS", 0)
    if error is Kill:
        monkeypatch.setattr(checkpoint, "_LEAST_PAUSE", 0)
        monkeypatch.setattr(checkpoint, "_WORK_PER_WRITE", 0)
    whole = stop_at_report(0, error, monkeypatch)
    kind(**SHRUNK).fit(bars).save(tmp_path / "whole")
    assert [label for label, _ in itertools.groupby(whole)] == ["Collecting", "Training"] * 2

    assert reports < len(whole)  # so it ends only if the stopped runs keep their work
    for _ in whole:
        stop_at_report(reports, error, monkeypatch)
        try:
            kind(**SHRUNK).fit(bars, checkpoint=tmp_path / "checkpoint").save(tmp_path / "resumed")
            break
        except error:
            pass
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    assert nt.load(tmp_path / "checkpoint").history == nt.load(tmp_path / "whole").history


def test_a_refused_training_leaves_no_checkpoint_in_the_way(bars, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_LEAST_PAUSE", np.inf)
    with pytest.raises(nt.InputError, match="as long as the horizon"):
        nt.CWBC(**SHRUNK, horizon=99).fit(bars, checkpoint=tmp_path / "checkpoint")
    assert not list(tmp_path.iterdir())


def test_an_interrupted_learner_finishes_its_course(tmp_path):
    rng = np.random.default_rng(0)
    data = nt.offline.Trajectories.from_arrays(*(rng.random((9, 6, n)) for n in (2, 1, 1)))
    settings = {"updates": 60, "position_pace": 2, "width": 8, "device": "cpu"}
    whole, stopped = nt.offline.CWBC(**settings).fit(data), nt.offline.CWBC(**settings)

    def stop(done, _):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stopped.train(data, report=stop)
    stopped.save(tmp_path / "file")
    loaded = nt.load(tmp_path / "file")
    assert (loaded.interrupted, loaded.updates_done) == (True, 25)
    assert loaded.train(data) == whole.history[0]
    assert (loaded.interrupted, loaded.losses) == (False, whole.losses)


@pytest.mark.parametrize(("kind", "steps"), [(nt.CWBC, 4 * 30 + 2 * 45), (nt.OPPO, (6 + 4) * 30)])
def test_it_says_how_long_it_will_take(kind, steps, bars, monkeypatch, capsys):
    assert kind(**SHRUNK).seconds_to_fit(bars) > 0
    monkeypatch.setattr(kind(**SHRUNK).learner().__class__, "seconds_per_update", slow_updates)
    monkeypatch.setattr(
        rehearsal.TimeEstimate, "seconds_to_play", lambda _, n, length, _noise: n * length
    )
    assert kind(**SHRUNK).seconds_to_fit(bars) == 60 * 10 + steps
    kind(**SHRUNK).fit(bars, progress=True)
    assert f"will take about {round(10 + steps / 60)} min" in capsys.readouterr().err
    monkeypatch.setattr(cycle, "_WORTH_SAYING", 1000)
    kind(**SHRUNK).fit(bars, progress=True)
    assert "will take" not in capsys.readouterr().err


def slow_updates(learner, passes):
    learner.train(passes, 1)
    return 10


@pytest.mark.slow
@pytest.mark.parametrize("kind", [nt.CWBC, nt.OPPO])
def test_the_articles_networks_learn(kind):
    shorter = {"updates": 60, "passes": 8, "length": 60, "round_passes": 1, "span": 30}
    model = kind(preset="article", device="cpu", **shorter).fit(nt.synthetic.planted(300))
    losses = model.training_curves()["loss"]
    assert losses[-10:].mean() < 0.8 * losses[:3].mean()
