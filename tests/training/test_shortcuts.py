import copy

import cloudpickle
import pytest
import torch
from torch import nn

from rl_book.training import shortcuts
from rl_book.training.optimizers import LARGE, NAMED, Optimizer

INPUTS = torch.linspace(-1, 2, 36).view(3, 3, 2, 2)


def make_network():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = nn.Conv2d(3, 7, 2), nn.Flatten(), nn.Linear(7, 5)
        return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def loss_of(network):
    return network(INPUTS).square().sum()


def after_two_steps(name):
    """The second is the first that takes the shortcut."""
    network = make_network()
    optimizer = Optimizer(network.parameters(), name, 0.1, 0.0, None)
    for step in range(2):
        optimizer.descend(loss_of(network), step)
    return network, optimizer


@pytest.mark.parametrize("weight_decay", [0.0, 0.01])
@pytest.mark.parametrize("name", ["adam", "rmsprop"])
def test_steps_are_pytorchs_own_also_after_loading_and_pickling(name, weight_decay):
    network, twin = make_network(), make_network()
    ours = Optimizer(network.parameters(), name, lambda step: 0.1 / (1 + step), weight_decay, None)
    options = {"fused": True} if name == "adam" else {}
    theirs = NAMED[name](twin.parameters(), weight_decay=weight_decay, **options)
    for step in range(9):
        if step == 3:
            ours.load_state_dict(copy.deepcopy(ours.state_dict()))
        if step == 6:
            network, ours = cloudpickle.loads(cloudpickle.dumps((network, ours)))
        ours.descend(loss_of(network), step)
        theirs.param_groups[0]["lr"] = 0.1 / (1 + step)
        theirs.zero_grad()
        loss_of(twin).backward()
        theirs.step()
    assert (ours._shortcut is None) == (name == "rmsprop" and weight_decay > 0)
    torch.testing.assert_close(network.state_dict(), twin.state_dict())
    if name == "adam":  # the very same kernel
        assert all(map(torch.equal, network.parameters(), twin.parameters()))
    torch.testing.assert_close(ours.state_dict()["state"], theirs.state_dict()["state"])


@pytest.mark.parametrize(("limit", "is_copied"), [(None, False), (1e6, False), (1e-3, True)])
def test_a_large_gradient_is_copied_only_to_be_clipped_and_gives_the_same_steps(limit, is_copied):
    network = nn.Sequential(nn.Flatten(), nn.Linear(12, LARGE // 12), nn.Tanh())
    twin = copy.deepcopy(network)
    ours, copying = (Optimizer(n.parameters(), "adam", 0.1, 0.0, limit) for n in (network, twin))
    copying._is_dear_to_copy = False
    for step in range(3):
        ours.descend(loss_of(network), step)
        copying.descend(loss_of(twin), step)
    assert (ours._given is ours._views) == is_copied
    assert all(map(torch.equal, network.parameters(), twin.parameters()))

    ours.descend(loss_of(network) * torch.nan, 3)
    assert ours.lengths.isnan()
    assert all(each.isfinite().all() for each in network.parameters())


def test_a_large_gradient_laid_out_unlike_its_weights_is_copied():
    weights = nn.Parameter(torch.zeros(2, LARGE))
    optimizer = Optimizer([weights], "adam", 0.1, 0.0, None)
    signs = torch.tensor([1.0, -1]).repeat(LARGE, 1).T
    for step in range(2):
        optimizer.receive([weights], [signs])
        optimizer.step(step)
    torch.testing.assert_close(weights.data, -0.2 * signs)


@pytest.mark.parametrize("name", ["adam", "rmsprop"])
def test_statistics_that_were_moved_to_shared_memory_are_the_ones_that_change(name):
    network, optimizer = after_two_steps(name)
    shared = []
    for statistic in optimizer.statistics():
        shared.append(statistic.clone().share_memory_())
        statistic.data = shared[-1]
    before = [each.clone() for each in shared]
    optimizer.descend(loss_of(network), 2)
    assert not any(map(torch.equal, before, shared))


@pytest.mark.parametrize("name", ["adam", "rmsprop"])
def test_a_weight_whose_gradient_was_taken_away_stays_put(name):
    network, optimizer = after_two_steps(name)
    before, head = copy.deepcopy(network[2]), network[2]
    optimizer.backward(loss_of(network))
    head.bias.grad = None
    optimizer.step(2)
    assert torch.equal(head.bias, before.bias)
    assert not torch.equal(head.weight, before.weight)


@pytest.mark.parametrize("has_engine", [True, False])
def test_gradients_and_complaints_are_autograds_own(monkeypatch, has_engine):
    if not has_engine:
        monkeypatch.setattr(shortcuts, "_run_backward", None)
    network = make_network()
    weights = [*network.parameters(), nn.Parameter(torch.ones(2))]
    *found, unused = shortcuts.differentiate(loss_of(network), weights)
    assert unused is None
    assert all(map(torch.equal, found, torch.autograd.grad(loss_of(network), weights[:-1])))
    with pytest.raises(RuntimeError, match="scalar outputs"):
        shortcuts.differentiate(network(INPUTS), weights)
    with pytest.raises(RuntimeError, match="does not require grad"):
        shortcuts.differentiate(loss_of(network).detach(), weights)
