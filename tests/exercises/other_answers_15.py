"""Right answers for chapter 15, written unlike the package's."""

import math

import numpy as np

from rl_book.blocks.returns import rescale, unrescale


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
