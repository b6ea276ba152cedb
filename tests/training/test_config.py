import dataclasses
import inspect
import pydoc

import numpy as np
import pytest
import torch
from torch import nn

import rl_book as rl
from rl_book.agents import AGENTS
from rl_book.training.settings import documentation
from tests.helpers import quick_dqn


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("lr", -1, "lr must be a number of 0 or more, or a schedule"),
        ("lr", "0.1", "lr must be"),
        ("lr", float("nan"), "lr must be"),
        ("lr", lambda: 1, "lr must be"),
        ("epsilon", rl.linear(2, 0, steps=5), r"from 0 to 1.*linear\(2.0, 0.0, steps=5\)"),
        ("batch_size", 0, "whole number of 1 or more"),
        ("batch_size", 2.5, "whole number"),
        ("batch_size", True, "whole number"),
        ("seed", -1, "seed must be"),
        ("tau", 0, "above 0 and at most 1"),
        ("double", "no", "True or False"),
        ("dueling", True, "'avg', 'max', 'naive', or None"),
        ("hidden", 64, "hidden must be a tuple"),
        ("hidden", (64, 0), "hidden must be"),
        ("optimizer", "Adam", "one of 'adam'"),
        ("optimizer", lambda parameters: None, "must return a torch.optim.Optimizer"),
        ("encoder", nn.Linear(4, 4), "function from an input's shape"),
        ("encoder", lambda shape: nn.Unflatten(1, (2, 2)), "nn.Flatten"),
        ("preprocess", lambda observation: None, "must return numbers"),
        ("device", "gpu", "Use 'auto' or 'cpu'"),
        ("device", "cuda:99", "Use 'auto' or 'cpu'"),
        ("preset", "papr", r"Choose from \[.*'paper'"),
        ("learning_rate", 1, "Did you mean 'lr'"),
    ],
)
def test_a_bad_setting_is_named_with_its_cure(name, value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rl.DQN("CartPole-v1", **{name: value})


def test_settings_as_people_type_them_become_plain_and_frozen():
    settings = {"buffer_size": 1e3, "hidden": [np.int64(8)], "double": np.True_, "gamma": 1}
    config = rl.DQN("CartPole-v1", device=torch.device("cpu"), **settings).config
    found = [getattr(config, name) for name in ("device", *settings)]
    assert repr(found) == "['cpu', 1000, (8,), True, 1.0]"
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.gamma = 0.5


@pytest.mark.parametrize("cls", AGENTS.values())
def test_help_and_editors_show_every_setting(cls):
    docs, shown = (
        documentation(cls.Config),
        " ".join(pydoc.render_doc(cls).replace("|", "").split()),
    )
    for field in dataclasses.fields(cls.Config):
        assert inspect.signature(cls).parameters[field.name].default == field.default
        assert docs[field.name][:20] in shown


@pytest.mark.parametrize(
    ("optimizer", "rate"),
    [
        ("sgd", 0.25),
        (torch.optim.NAdam, 0.25),
        (lambda parameters, lr: torch.optim.SGD(parameters, lr), 0.25),
        (lambda parameters: torch.optim.SGD(parameters, 0.125), 0.125),
    ],
)
def test_the_rate_follows_its_schedule_unless_the_factory_keeps_its_own(optimizer, rate):
    agent = quick_dqn(optimizer=optimizer, lr=rl.linear(0.5, 0, steps=80))
    agent.learn(40, progress=False)
    assert agent.optimizer.inner.param_groups[0]["lr"] == rate


def test_a_sparse_gradient_counts_and_a_weight_that_the_loss_skips_stays():
    table, spare = nn.Embedding(2, 1, sparse=True, _weight=torch.zeros(2, 1)), nn.Linear(1, 1)
    agent = quick_dqn(optimizer="sgd", lr=1.0, max_grad_norm=None)
    optimizer = agent.make_optimizer(nn.ModuleList([table, spare]))
    optimizer.descend(spare.bias.sum(), 0)
    before = spare.bias.item()
    optimizer.descend(table(torch.tensor([1, 1])).sum(), 0)
    assert table.weight.flatten().tolist() == [0, -2]
    assert spare.bias.item() == before


def test_a_long_gradient_is_shortened_and_a_short_one_is_not():
    agent, layer = quick_dqn(optimizer="sgd", lr=1.0, max_grad_norm=5.0), nn.Linear(1, 1)
    optimizer = agent.make_optimizer(layer)
    for slope, moves in [(10.0, [3, 4]), (0.5, [1.5, 2])]:
        before = torch.cat([layer.weight[0], layer.bias]).detach()
        optimizer.descend(slope * (3 * layer.weight + 4 * layer.bias).sum(), steps=0)
        assert (before - torch.cat([layer.weight[0], layer.bias])).tolist() == pytest.approx(moves)
        layer.zero_grad()


def test_a_loss_that_averages_cannot_take_importance_weights():
    agent = quick_dqn(value_loss=lambda q, y: (q - y).square().mean(), prioritized=True)
    with pytest.raises(ValueError, match="one loss a sample"):
        agent.learn(40, progress=False)
