import errno
import json
import sys
import threading

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt
from neurotrade.runtime import files


@pytest.fixture(scope="module")
def model():
    bars = nt.synthetic.planted(500, "feature")
    return nt.MLPAdvisor("3", hours="22-6", features="signal", evaluations=200).fit(bars)


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_a_model_comes_back_whole(model, saved, tmp_path):
    loaded, bars = nt.load(saved), nt.synthetic.planted(200, "feature", seed=1)
    for name in ("settings", "training", "fitness"):
        assert getattr(loaded, name) == getattr(model, name)
    assert loaded.predict(bars).tobytes() == model.predict(bars).tobytes()
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


@given(place=st.floats(0, 1, exclude_max=True), change=st.integers(1, 255), cut=st.booleans())
def test_a_cut_or_changed_file_never_gives_another_model(model, saved, place, change, cut):
    content = bytearray(saved.read_bytes())
    position = int(place * len(content))
    content[position] ^= change
    damaged = saved.with_name("damaged")
    damaged.write_bytes(content[:position] if cut else content)
    try:
        loaded = nt.load(damaged)
    except nt.InputError:
        return
    assert not cut  # a change of padding or spacing is harmless
    assert (loaded.settings, loaded.weights.tolist()) == (model.settings, model.weights.tolist())


def test_wrong_files_are_named(saved, tmp_path):
    path, stored = tmp_path / "other", files.read(saved)
    with pytest.raises(nt.InputError, match="no model file at"):
        nt.load(path)
    safetensors.numpy.save_file({"w": np.ones(3)}, path)
    with pytest.raises(nt.InputError, match="another program"):
        nt.load(path)
    safetensors.numpy.save_file({}, path, {"neurotrade": json.dumps({"format": 99})})
    with pytest.raises(nt.InputError, match="newer neurotrade"):
        nt.load(path)
    files.write(path, files.Stored("checkpoint", {}, {}))
    with pytest.raises(nt.InputError, match="unfinished work"):
        nt.load(path)
    files.write(path, files.Stored("recipe", {}, {}))
    with pytest.raises(nt.InputError, match="holds 'recipe'"):
        nt.load(path)
    files.write(path, files.Stored("mlp", stored.settings, stored.arrays | {"weights": np.ones(2)}))
    with pytest.raises(nt.InputError, match="has 70 weights"):
        nt.load(path)


def test_a_full_disk_leaves_the_old_file(model, saved, monkeypatch):
    def fill_up(arrays, path, metadata):
        path.write_text("half")
        raise safetensors.SafetensorError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(safetensors.numpy, "save_file", fill_up)
    with pytest.raises(nt.InputError, match="No space left"):
        model.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


@pytest.mark.parametrize("path", [None, 5, "", " ", b"name", "a\0b", ["name"]])
def test_what_is_no_path_is_refused(model, path):
    for use in (model.save, model.to_onnx, nt.load):
        with pytest.raises(nt.InputError, match="must be a file or folder name"):
            use(path)


def test_parts_come_back_at_any_depth(tmp_path):
    inner = files.Stored("inner", {"size": 2}, {"x": np.arange(2)})
    middle = files.Stored("middle", {}, {"x": np.arange(3)}, {"a": inner, "ab": inner})
    files.write(tmp_path / "file", files.Stored("outer", {"on": True}, {}, {"a": middle}))
    outer = files.read(tmp_path / "file")
    assert (outer.settings, outer.arrays, list(outer.parts)) == ({"on": True}, {}, ["a"])
    assert repr(outer.parts["a"]) == repr(middle)


def test_a_saved_file_has_the_usual_permissions(saved):
    (plain := saved.with_name("plain")).touch()
    assert saved.stat().st_mode == plain.stat().st_mode


windows = pytest.mark.skipif(sys.platform != "win32", reason="is about the files of Windows")


def test_a_file_that_is_open_for_a_moment_is_replaced(model, saved):
    with saved.open("rb") as reader:
        (closing := threading.Timer(0.1, reader.close)).start()
        model.replace(seed=1).fit(nt.synthetic.planted(500, "feature")).save(saved)
        closing.join()
    assert nt.load(saved).seed == 1


@windows
def test_a_file_that_stays_open_is_kept_and_the_message_says_why(model, saved):
    with saved.open("rb"), pytest.raises(nt.InputError, match="has the file open, close it"):
        model.save(saved)
    assert list(saved.parent.iterdir()) == [saved]


@windows
@pytest.mark.parametrize("name", ["model 12:00", "model?"])
def test_a_name_that_windows_forbids_is_refused_before_any_work(name, tmp_path):
    with pytest.raises(nt.InputError, match="Windows does not allow"):
        files.check_writable(tmp_path / name)


def test_the_system_s_code_for_a_full_disk_is_understood(model, saved, monkeypatch):
    def fill_up(*_):
        code = 112 if sys.platform == "win32" else errno.ENOSPC
        raise safetensors.SafetensorError(f"Error: I/O error: The disk is full. (os error {code})")

    monkeypatch.setattr(safetensors.numpy, "save_file", fill_up)
    with pytest.raises(nt.InputError, match=r": The disk is full\. Free some space"):
        model.save(saved)
