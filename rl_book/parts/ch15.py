"""Chapter 15's Agent57: the loss of its two networks, and its bandit's window."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rl_book.parts.ch11 import Sequence, pick, rescale, unrescale, unroll
from rl_book.parts.ch14 import family, retrace_targets

Result = tuple[int, float]  # an episode's arm, and its return


def mixed_q(
    extrinsic: Tensor,  # [..., A], rescaled
    intrinsic: Tensor,  # [..., A], rescaled
    scales: Tensor,  # β, which broadcasts against those
) -> Tensor:  # [..., A]
    """The rescaled values that an arm acts on."""
    return rescale(unrescale(extrinsic) + scales * unrescale(intrinsic))


def split_targets(
    targets_of: Callable[..., Tensor],
    mix: Callable[..., Tensor],
    rewards: Any,  # a pair of [T, B]
    q_online: Any,  # a pair of [T + 1, B, A]
    q_target: Any,  # a pair of [T + 1, B, A]
) -> list[Tensor]:  # a pair of [T, B]
    """The targets of the extrinsic network, and those of the intrinsic one."""
    q_policy = mix(*q_online)
    return [targets_of(own, q_policy, q) for own, q in zip(rewards, q_target, strict=True)]


def agent57_loss(
    online: Any,
    target: Any,
    batch: Sequence,
    weights: Tensor,  # [B], importance weights
    settings: Any,
) -> tuple[Tensor, Tensor]:  # the loss [], and the TD errors of the mixture [T, B]
    """The sum of the two networks' losses."""
    steps, (beta, gamma) = batch.steps, family(batch, settings)
    q, q_target = unroll(online, batch).unbind(2), unroll(target, batch).unbind(2)
    rewards = steps.reward[1:], steps.intrinsic[1:]
    targets_of, mix = partial(retrace_targets, batch, gamma), partial(mixed_q, scales=beta[:, None])
    with torch.no_grad():
        targets = split_targets(targets_of, mix, rewards, q, q_target)
    taken = [pick(own[:-1], steps.action[1:]) for own in q]
    squares = (targets[0] - taken[0]) ** 2 + (targets[1] - taken[1]) ** 2
    td_errors = mixed_q(targets[0], targets[1], beta) - mixed_q(taken[0], taken[1], beta)
    return (weights * squares / 2)[batch.mask].mean(), td_errors.detach()


def window_of(results: list[Result], size: int, count: int) -> list[Result]:
    """The (arm, return) pairs that a bandit with `count` arms remembers: `size` at most."""
    return results[-size:]
