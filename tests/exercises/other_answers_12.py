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


def novelty(rnd, observations):
    inputs = torch.clip((observations - rnd.seen[1]) / (rnd.seen[2] ** 0.5 + 1e-8), -5, 5)
    return ((rnd.model(inputs) - rnd.random_network(inputs).detach()) ** 2).mean(-1)


def curious_loss(new, here, there, onward, steps, settings):
    gamma, short, lam = settings.gamma, settings.intrinsic_gamma, settings.lam
    extrinsic = steps.reward + gamma * there.extrinsic * ~steps.terminated - here.extrinsic
    intrinsic = steps.bonus + short * onward.intrinsic - here.intrinsic
    for t in range(len(extrinsic) - 2, -1, -1):
        extrinsic[t] += gamma * lam * ~steps.terminated[t] * ~steps.truncated[t] * extrinsic[t + 1]
        intrinsic[t] += short * lam * intrinsic[t + 1]
    gains = extrinsic + settings.beta * intrinsic
    gains = (gains - gains.mean()) / (gains.std() + 1e-8)
    policy, old = (torch.distributions.Categorical(logits=each.logits) for each in (new, here))
    ratios = torch.exp(policy.log_prob(steps.action) - old.log_prob(steps.action))
    objective = torch.min(ratios * gains, torch.clip(ratios, 0.8, 1.2) * gains)
    mse = torch.nn.functional.mse_loss
    critics = mse(new.extrinsic, here.extrinsic + extrinsic)
    critics = critics + mse(new.intrinsic, here.intrinsic + intrinsic)
    return critics / 2 - objective.mean() - settings.entropy_coef * policy.entropy().mean()
