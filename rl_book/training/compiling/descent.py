"""Gradient clipping and Adam, in a form that can be recorded and that compiles to tight loops.

The compiler copies cheap arithmetic on single numbers into every loop that uses the result. Numbers
that have been stacked are worked out once.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, optim

from rl_book.training.compiling.backend import NotCompilable


def clipped(gradients: Sequence[Tensor], limit: float | None) -> tuple[Tensor, list[Tensor]]:
    """Their norm, and the gradients within the limit. If the norm is not finite they become 0."""
    norm = torch.stack([each.square().sum() for each in gradients]).sum().sqrt()
    share, is_finite = ((limit or math.inf) / (norm + 1e-6)).clamp(max=1), norm < math.inf
    return norm, [torch.where(is_finite, share * each, 0) for each in gradients]


def is_plain_adam(inner: optim.Optimizer) -> bool:
    first, *others = inner.param_groups
    extras = first.get("weight_decay"), first.get("amsgrad"), first.get("maximize")
    return type(inner) is optim.Adam and not others and not any(extras)


@torch.no_grad()
def plain_adam(
    inner: optim.Optimizer, weights: Sequence[Tensor], gradients: Sequence[Tensor], lr: Tensor
) -> None:
    """One step, on `inner`'s own statistics. PyTorch's reads its count of steps as a number."""
    if not all(weight in inner.state for weight in weights):
        raise NotCompilable("A weight has no statistics yet.")
    states, options = [inner.state[weight] for weight in weights], inner.param_groups[0]
    beta1, beta2 = options["betas"]
    counts = torch.stack([state["step"].add_(1) for state in states])
    corrections = torch.stack([lr / (1 - beta1**counts), (1 - beta2**counts).rsqrt()], dim=1)
    for weight, gradient, state, own in zip(weights, gradients, states, corrections, strict=True):
        mean = state["exp_avg"].lerp_(gradient, 1 - beta1)
        square = state["exp_avg_sq"].lerp_(gradient.square(), 1 - beta2)
        weight -= own[0] * mean / (own[1] * square.sqrt() + options["eps"])
