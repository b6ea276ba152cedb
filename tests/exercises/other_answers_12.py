"""Right answers for chapter 12, written unlike the package's."""

import numpy as np
import torch

from rl_book.blocks.normalizers import merge_moments


def count_bonuses(counts, states):
    counts = counts.copy()
    np.add.at(counts, states, 1)
    return [counts[states] ** -0.5, counts]


def surprises(model, observations, actions, next_observations):
    errors = ((model(observations) - next_observations[:, None]) ** 2).sum(2)
    return errors.gather(1, actions[:, None])[:, 0]


def distillation_errors(predictions, targets):
    return torch.nn.functional.mse_loss(predictions, targets.detach(), reduction="none").mean(-1)


def whiten(observations, mean, std):
    return torch.clip((observations - mean) / std.clamp(min=1e-6), -5, 5)


def scaled_errors(errors, sums, moments, gamma):
    sums = errors + sums * gamma
    for each in sums:
        moments = merge_moments(moments, (1, each, 0.0))
    return [errors * (moments[-1] + 1e-8) ** -0.5, sums, moments]
