import numpy as np
import pytest
import torch

from rl_book.blocks.networks import mlp
from rl_book.blocks.novelty import RND


def make_rnd(gamma=0.99):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return RND(lambda: (mlp(6, [32]), 32), (6,), 1, torch.device("cpu"), gamma)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (500, 0.1)])
def test_what_it_has_seen_stops_being_novel_whatever_the_units(offset, unit):
    rnd, states = make_rnd(), offset + unit * torch.eye(6)
    frozen = [each.clone() for each in rnd.target.parameters()]
    optimizer = torch.optim.Adam(rnd.parameters(), 1e-2)
    rnd.observe(states[:4].numpy())
    for _ in range(100):
        optimizer.zero_grad()
        rnd(states[:4]).mean().backward()
        optimizer.step()
    errors = rnd(states)
    assert errors[4:].min() > 100 * errors[:4].max()
    assert all(map(torch.equal, frozen, rnd.target.parameters()))


def test_bonuses_are_divided_by_the_spread_of_their_running_sum():
    rnd = make_rnd(gamma=0.5)
    bonuses = [rnd.bonuses(np.array([error])) for error in (1.0, 2.0, 3.0)]
    assert bonuses[-1] == pytest.approx([2.258841])
