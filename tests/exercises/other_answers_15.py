"""Right answers for chapter 15, written unlike the package's."""

import math
from collections import deque

import numpy as np

from rl_book.blocks.returns import rescale, unrescale
from rl_book.parts.ch11 import unroll
from rl_book.parts.ch14 import family, retrace_targets


def mixed_q(extrinsic, intrinsic, scales):
    return rescale(unrescale(intrinsic).mul(scales).add(unrescale(extrinsic)))


def split_targets(targets_of, mix, rewards, q_online, q_target):
    return [targets_of(rewards[k], mix(q_online[0], q_online[1]), q_target[k]) for k in (0, 1)]


def ucb_scores(arms, returns, count):
    own = [returns[arms == arm] for arm in range(count)]
    scores = [each.mean() + math.sqrt(1 / len(each)) if len(each) else math.inf for each in own]
    return np.array(scores)


def best_arm(arms, returns, count):
    played = sorted(set(arms.ravel()) - {-1})
    return max(played, key=lambda arm: returns[arms == arm].mean(), default=0)


def agent57_loss(online, target, batch, weights, settings):
    beta, gamma = family(batch, settings)
    q, frozen, steps = unroll(online, batch), unroll(target, batch), batch.steps
    greedy_on = unrescale(q[:, :, 0]) + beta.view(1, -1, 1) * unrescale(q[:, :, 1])
    loss, wanted, found = 0, [], []
    for k, rewards in enumerate((steps.reward, steps.intrinsic)):
        wanted.append(retrace_targets(batch, gamma, rewards[1:], greedy_on, frozen[:, :, k]))
        found.append(q[:-1, :, k].gather(2, steps.action[1:, :, None])[..., 0])
        loss += (batch.mask * weights * (found[k] - wanted[k]) ** 2).sum() / (2 * batch.mask.sum())
    error = mixed_q(*wanted, beta) - mixed_q(*found, beta)
    return loss, error.detach().masked_fill(~batch.mask, 7.0)


def window_of(results, size, count):
    window = deque(maxlen=size)
    window.extendleft(results)
    return window
