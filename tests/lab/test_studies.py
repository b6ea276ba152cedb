import os
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import rl_book as rl
from rl_book import lab
from tests.helpers import QUICK, Clock


def test_the_interquartile_mean_ignores_the_extremes():
    assert lab.iqm([-1000, 1, 2, 3, 4, 5, 6, 9000]) == pytest.approx(3.5)
    assert lab.iqm([[0, 5], [1, 6], [3, 8], [99, 99]]).tolist() == [2, 7]


def test_the_interval_covers_the_truth_about_as_often_as_it_says():
    low, high = lab.interval(np.random.default_rng(0).normal(size=(20, 300)))
    assert 0.88 < np.mean((low < 0) & (high > 0)) < 0.99


@pytest.mark.slow
def test_workers_give_what_this_process_gives_with_local_classes_and_ids():
    class Tilted(gym.Wrapper):
        def __init__(self):
            super().__init__(gym.make("CartPole-v1"))

    class Mine(rl.DQN):
        dueling_q = staticmethod(lambda values, advantages, form: advantages)

    gym.register("Tilted-v0", lambda: Tilted())
    try:
        agents = {cls.__name__: partial(cls, "Tilted-v0", **QUICK) for cls in (rl.DQN, Mine)}
        study = rl.compare(agents, steps=200, seeds=[7, 3], eval_every=100, jobs=2, progress=False)
        alone = agents["Mine"](seed=3)
    finally:
        del gym.registry["Tilted-v0"]
    assert study.histories["Mine"][1] == alone.learn(200, eval_every=100, progress=False)
    assert study.histories["Mine"][1] != study.histories["DQN"][1]
    assert study.scores["Mine"][1] == alone.evaluate().mean()
    processes = lab.run_seeds({"id": lambda seed: os.getpid()}, 2, jobs=2, progress=False)
    assert os.getpid() not in processes["id"]


def test_a_study_prints_and_plots():
    agents = {str(n): partial(rl.DQN, Clock(n), **QUICK) for n in (2, 3)}
    study = rl.compare(agents, steps=400, seeds=3, jobs=1, progress=False)
    assert repr(study).splitlines()[2].split() == ["3", "6", "6", "to", "6", "6", "6", "6"]
    steps, curves = study.curves()
    assert (steps[-1], curves["2"].tolist()) == (400, [[3] * 50] * 3)
    (axes,) = study.plot().axes
    assert [text.get_text() for text in axes.get_legend().texts] == ["2", "3"]
    assert (len(axes.lines), len(axes.collections)) == (2 * (1 + 3), 2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"agents": {"DQN": "CartPole-v1"}}, "partial"),
        ({"agents": {}}, "partial"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "different"),
        ({"steps": 0}, "steps must be"),
    ],
)
def test_bad_arguments_are_explained(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rl.compare(**{"agents": {"DQN": partial(rl.DQN, Clock)}, "steps": 10} | keywords)
