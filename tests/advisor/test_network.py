import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import advisor_reference as reference
import neurotrade as nt


def test_worked_example(isa):
    network = nt.MLP((12, 2, 1), (np.arange(29) % 7 - 3) / 2)
    inputs = [0.2, -1, -0.6, -0.2, 0.2, 0.1, 1, -0.6, -0.2, 0.6, 0.6, 0.3]
    hidden = network.layer(0)(inputs)
    assert hidden == pytest.approx([-0.519022, 0.988468], abs=1e-6)
    assert network.layer(1)(hidden) == network(inputs) == pytest.approx([-0.558477], abs=1e-6)


def test_activation_over_its_whole_range(isa):
    sums = np.append(np.linspace(-40, 40, 200_001), [-1e15, 1e15]).astype(np.float32)
    outputs = nt.MLP((1, 1), [0, 1])(sums[:, None])[:, 0]
    assert np.abs(outputs - np.tanh(sums.astype(float) / 2)).max() < 4e-7
    assert np.abs(outputs).max() == 1


@given(
    sizes=st.lists(st.integers(1, 20), min_size=2, max_size=5),
    rows=st.sampled_from([0, 1, 3, 7, 9, 15, 17, 63, 64, 65, 131, 1_100]),
    seed=st.integers(0, 999),
)
def test_matches_float64_and_no_row_depends_on_another(isa, sizes, rows, seed):
    random = np.random.default_rng(seed)
    weights = random.uniform(-1, 1, nt.MLP(sizes).weight_count)
    inputs = random.uniform(-1, 1, (rows, sizes[0]))
    network = nt.MLP(sizes, weights)
    outputs = network(inputs)
    np.testing.assert_allclose(outputs, reference.network(sizes, weights, inputs), atol=5e-6)
    for row in range(0, rows, 29):
        assert network(inputs[row]).tobytes() == outputs[row].tobytes()


def test_pickles():
    network = nt.MLP("3|2|1", np.linspace(-1, 1, 11))
    assert pickle.loads(pickle.dumps(network))([1, 2, 3]) == network([1, 2, 3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nt.MLP([3]), "inputs and at least one layer"),
        (lambda: nt.MLP([3, 0]), "at least one neuron"),
        (lambda: nt.MLP([10**5, 10**5]), "limit is 500 million"),
        (lambda: nt.MLP([2, 1], [1, 2]), "has 3 weights"),
        (lambda: nt.MLP([2, 1], [1, 2, np.nan]), r"weights\[2\] is nan"),
        (lambda: nt.MLP([2, 1])([[1, 2], [3, 1e30]]), r"inputs\[1, 1\] is 1e\+30"),
        (lambda: nt.MLP([2, 1])([1, 2, 3]), "takes 2 inputs"),
        (lambda: nt.MLP([2, 1])(["a", "b"]), "numbers"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(nt.InputError, match=message):
        call()
