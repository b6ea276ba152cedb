"""The formulas of ACER (Wang and others, 2017), for discrete and for continuous actions.

The trust region acts on each sample's gradient with respect to the policy's statistics, so these
functions return such gradients, to be ascended, where other agents have a loss. π is the learned
policy, μ the one that acted, ρ = π/μ, and c the largest importance weight.
"""

import torch
from torch import Tensor
from torch.nn import functional

TINY = 1e-8


def discrete_gradient(
    probs: Tensor,  # [..., A], π
    behaviour: Tensor,  # [..., A], μ
    actions: Tensor,  # [...]
    q: Tensor,  # [..., A]
    targets: Tensor,  # [...], the Retrace estimate for the action taken
    c: float,
) -> tuple[Tensor, Tensor]:  # [..., A], [..., A]
    """The policy gradient with respect to `probs`: the truncated term, and its bias correction.

    The first uses the real return, with a weight of at most c. The second puts back what that cut
    off, for every action, on the critic's word.
    """
    values = (probs * q).sum(dim=-1, keepdim=True)
    ratios = probs / behaviour
    taken = functional.one_hot(actions, probs.shape[-1])
    truncated = taken * ratios.clamp(max=c) * (targets[..., None] - values) / probs
    return truncated, (1 - c / ratios).clamp(min=0) * (q - values)


def project(
    gradients: Tensor,  # [..., P], g
    kl_gradients: Tensor,  # [..., P], k: the direction that leaves the average policy fastest
    delta: float,
) -> Tensor:  # [..., P]
    """For each sample, the nearest vector to g whose product with k is at most δ."""
    excess = (kl_gradients * gradients).sum(dim=-1, keepdim=True) - delta
    lengths = kl_gradients.square().sum(dim=-1, keepdim=True)
    return gradients - (excess / (lengths + TINY)).clamp(min=0) * kl_gradients


def stochastic_dueling_q(
    values: Tensor,  # [...]
    advantages: Tensor,  # [...], of the actions asked about
    sampled_advantages: Tensor,  # [N, ...], of N actions drawn from the policy
) -> Tensor:  # [...]
    """A dueling head for actions that cannot be listed: samples stand in for the mean."""
    return values + advantages - sampled_advantages.mean(dim=0)


def value_targets(values: Tensor, q: Tensor, targets: Tensor, ratios: Tensor) -> Tensor:  # [...]
    """V, corrected by as much of Q's error as the policy can claim for its own."""
    return values + ratios.clamp(max=1) * (targets - q)


def gaussian_score(statistics: Tensor, actions: Tensor) -> Tensor:  # [..., 2D], [..., D]
    """The gradient of log π(action) with respect to the means and the log deviations."""
    means, log_stds = statistics.chunk(2, dim=-1)
    distances = (actions - means) / log_stds.exp()
    return torch.cat([distances / log_stds.exp(), distances**2 - 1], dim=-1)


def continuous_gradient(
    scores: Tensor,  # [2, ..., P], of the replayed action and of a fresh one from π
    ratios: Tensor,  # [2, ...], of the same two
    advantages: Tensor,  # [2, ...], by the real return for the first, and the critic for the second
    c: float,
) -> tuple[Tensor, Tensor]:  # [..., P], [..., P]
    """`discrete_gradient` for a Gaussian: one fresh action stands in for the sum over all."""
    truncated = ratios[0].clamp(max=c) * advantages[0]
    correction = (1 - c / ratios[1]).clamp(min=0) * advantages[1]
    return truncated[..., None] * scores[0], correction[..., None] * scores[1]


def gaussian_kl_gradient(statistics: Tensor, average: Tensor) -> Tensor:  # all [..., 2D]
    """The gradient of KL(average ‖ π) with respect to π's means and log deviations."""
    means, log_stds = statistics.chunk(2, dim=-1)
    average_means, average_log_stds = average.chunk(2, dim=-1)
    gaps, variances = means - average_means, (2 * log_stds).exp()
    spreads = (2 * average_log_stds).exp() + gaps**2
    return torch.cat([gaps / variances, 1 - spreads / variances], dim=-1)
