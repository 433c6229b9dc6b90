"""Scores, lists of pairs and their files."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt
from neurotrade.offline.oppo.comparisons import TIED, UNLABELLED, WON
from neurotrade.offline.oppo.pairs import pairs_from
from neurotrade.offline.oppo.scores import Score
from neurotrade.strategies.agents.oppo_scores import overlapping

PAIRS = ((0, 1, "a"), (2, 1, "b"), (1234, 2, "tie"))
CLEAN = "a,b,label\n0,1,a\n2,1,b\n1234,2,tie\n"


def episodes(lengths):
    rng = np.random.default_rng(0)
    steps = [rng.normal(size=(length, 1)) for length in lengths]
    return nt.offline.Trajectories.from_arrays(steps, steps, steps)


def written(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "pairs.csv").write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r").replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", " "), "ascii"),
        ("Mes préférences, été 2023\n\nA;B;Label;\n0;1; A\n;;\n2,0;1;B\n1.234;2;TIE", "cp1252"),
        (
            'note,Trajectory A,B id,choice\n"x,\ny",0,1,left\n,2,1,<\n,"1,234",2.0,=\nTotal,3,,',
            "utf-8",
        ),
        ("sep=;\na;b;winner\n0;1;a\n# later\na;b;winner\n2;1;b\n1234;2;draw\nThe end\n", "utf-8"),
    ],
)
def test_files_as_people_save_them(text, encoding, tmp_path):
    assert pairs_from(written(tmp_path, text, encoding)) == PAIRS


def test_other_forms(tmp_path):
    assert pairs_from(pd.DataFrame(PAIRS, columns=["A", "B", "Label"])) == PAIRS
    won = ((3, 1, "a"), (0, 2, "a"))
    assert pairs_from(np.array([[3, 1], [0, 2]])) == pairs_from(iter([(3, 1), [0, 2]])) == won
    assert pairs_from(written(tmp_path, "loser,winner\n1,3.00e+00\n#5,6\n2,0")) == won
    ranged = written(tmp_path, "a,a_start,a_stop,b,b start,b_end,label\n0,2,5,1,3,,a\n0,,,1,,4,b")
    expected = ((0, 2, 5), (1, 3, None), "a"), (0, (1, 0, 4), "b")
    assert pairs_from(ranged) == pairs_from(expected) == pairs_from(pd.read_csv(ranged)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,label\n0,1,a\n\n1,3,b", "line 4: there is no trajectory 3. The ids run from 0 to 2"),
        ("Title\na,b,label\n0,1,a\n1,1,b", "line 4: it compares trajectory 1 with itself"),
        ("a,b,label\n0,1,tie\n1,2,tie", "only ties, from line 2 to line 3"),
        ("a,b,label\n0,1,1", "line 2: the label is '1'. Write a, b or tie"),
        ("a,b,label\n0,1,a\n1,2", "line 3: the label is ''"),
        ("a,b,label\n0,-1,a", "line 2: the id of b is '-1'"),
        ("a,b,label\nx,y,a", "line 2: the id of a is 'x'"),
        ("a,b,label\n0,1.5,a", "line 2: the id of b is '1.5'"),
        ("a,b,label\n0,1.000,a", "line 2: the id of b is '1.000'"),
        ("a,b,label\n#DIV/0!,1,a", "line 2: the id of a"),
        ('a,b,label\n0,1,a\n"1,2,a\n', "line 3: unexpected end"),
        ("a,b,label,a_stop\n0,1,a,6", "line 2: the range runs past the end of trajectory 0"),
        ("a,b,label,b_start\n0,1,a,5", "line 2: the range runs past the end of trajectory 1"),
        ("a,b,label,a_start,a_stop\n0,1,a,3,3", "line 2: a has no steps from 3 up to 3"),
        ("winner,loser\n1,002,0", "line 2: it has more numbers than the header"),
        ("a,b,label\n#0,#1,a", "line 2: the id of a is '#0'"),
        ("note,a,b,label\ntotal loss,0,9,a", "line 2: there is no trajectory 9"),
        ("a,b,label\n", "has no pairs"),
        ("a,b\n0,1", "no line names the columns"),
        ("", "no line names the columns"),
        ("\x89PNG\0\0\1\2", "no line names the columns"),
    ],
)
def test_faults_name_their_line(text, message, tmp_path):
    with pytest.raises(nt.InputError, match=f"pairs.csv.*{message}"):
        nt.offline.OPPO(prefer=str(written(tmp_path, text))).replace().fit(episodes([5, 5, 5]))


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([(0, 1), (0, 7)], "pair 1: there is no trajectory 7"),
        ([(0, 1), ((2, 0, 2), (2, 2, 4))], "pair 1: it compares trajectory 2 with itself"),
        ([(0, 1, "tie")], "only ties"),
        ([(0, 1, 0.5)], "pair 0: the label is 0.5"),
        ([0, 1], "pair 0: 0 is not a pair"),
        ([], "no pairs"),
        ("missing.csv", "no file of preferences at missing.csv"),
    ],
)
def test_faults_name_their_pair(pairs, message):
    with pytest.raises(nt.InputError, match=message):
        nt.offline.OPPO(prefer=pairs).fit(episodes([5, 5, 5]))


def test_winners_come_first_and_unnamed_steps_are_still_drawn():
    pairs = pairs_from([((0, 1, 3), 1, "b"), (1, 0, "tie")])
    found = pairs.compare(episodes([4, 5, 31]), np.random.default_rng(0))
    assert found.starts[:2].tolist() == [[4, 1], [4, 0]]
    assert found.lengths[:2].tolist() == [[5, 2], [5, 4]]
    assert found.outcomes.tolist() == [WON, TIED, *[UNLABELLED] * 3]
    assert 9 in found.starts[2:]
    assert 0 < found.weights[2:].sum() <= found.weights[:2].sum()


@given(st.lists(st.integers(1, 30), min_size=2, max_size=9), st.none() | st.integers(1, 40))
def test_the_higher_sum_over_the_same_steps_wins(lengths, horizon):
    data = episodes(lengths)
    for score in (Score(), Score(lambda one: one.rewards.sum(dtype=float))):
        found = score.compare(data, horizon, 20, np.random.default_rng(0))
        for starts, counts in zip(found.starts, found.lengths, strict=True):
            ids = data.starts.searchsorted(starts, "right") - 1
            skipped = starts - data.starts[ids]
            assert ids[0] != ids[1]
            assert skipped[0] == skipped[1]
            sums = [data[int(i)].rewards[skipped[0] :][:horizon] for i in ids]
            assert list(map(len, sums)) == counts.tolist()
            assert sums[0].sum() > sums[1].sum()


@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(1, 30)), min_size=1, max_size=12),
    st.none() | st.integers(1, 40),
)
def test_overlapping_stretches_lie_inside_both(spans, horizon):
    first, lengths = np.array([*spans, spans[0]]).T
    pairs, begin, length = overlapping(first, lengths, horizon, 50, np.random.default_rng(0))
    assert len(pairs)
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert ((length > 0) & (length <= (horizon or 30))).all()
    assert (begin >= first[pairs].T).all()
    assert (begin + length <= (first + lengths)[pairs].T).all()


def test_a_held_out_pair_is_never_trained_on_in_any_round():
    data, rounds = episodes([3] * 25), []
    for seed in range(2):
        taught, held = Score().compare(data, None, 4096, np.random.default_rng(seed)).split(0.1, 5)
        rounds.append(
            [{frozenset(pair) for pair in part.starts.tolist()} for part in (taught, held)]
        )
    assert rounds[0] == rounds[1]
    assert list(map(len, rounds[0])) == [270, 30]
    assert not rounds[0][0] & rounds[0][1]
