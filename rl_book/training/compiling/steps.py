"""Gradient clipping and a step of Adam or RMSprop as one graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

from rl_book.training.compiling.backend import compiled
from rl_book.training.compiling.descent import clipped, is_plain_adam, plain_adam
from rl_book.training.optimizers import Optimizer

MOST_BUILDS = 6  # for one optimiser, whose options a callback may keep changing


class CompiledStep:
    """The stand-in for `Optimizer.clip_and_step`. It works on the optimiser's own statistics."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer, self.builds = optimizer, 0
        self._built_for: Any = None
        self._state: Any = None

    def __call__(self, eager: Callable[[int], None], steps: int) -> None:
        optimizer, inner = self.optimizer, self.optimizer.inner
        gradients = [each.grad for each in optimizer.parameters]
        found = [each.contiguous() for each in gradients if each is not None]
        needs = options_of(optimizer), [each is None for each in gradients]
        if needs != self._built_for or inner.state is not self._state:
            weights = [each for each in optimizer.parameters if each.grad is not None]
            if self.builds == MOST_BUILDS or not _can_compile(inner, weights):
                return eager(steps)
            step = _step_of(inner, weights, optimizer.max_grad_norm)
            self._run = compiled(step, [rate_of(optimizer), *(each.clone() for each in found)])
            self._built_for, self._state, self.builds = needs, inner.state, self.builds + 1
        optimizer.follow_schedule(steps)
        optimizer.norms += self._run(rate_of(optimizer), *found)


def _can_compile(inner: optim.Optimizer, weights: list[nn.Parameter]) -> bool:
    """The first step, which makes the statistics, is the optimiser's own."""
    is_known = type(inner) in (optim.Adam, optim.AdamW, optim.RMSprop)
    are_plain = all(w in inner.state and not w.grad.is_sparse for w in weights)  # type: ignore[union-attr]
    return is_known and len(inner.param_groups) == 1 and bool(weights) and are_plain


def options_of(optimizer: Optimizer) -> tuple[Any, ...]:
    """What a graph of its step takes as fixed."""
    return optimizer.inner.param_groups[0] | {"params": None, "lr": None}, optimizer.max_grad_norm


def rate_of(optimizer: Optimizer) -> Tensor:  # []
    lr = float(optimizer.inner.param_groups[0]["lr"])
    return torch.full((), lr, device=optimizer.parameters[0].device)


def _step_of(
    inner: optim.Optimizer, weights: list[nn.Parameter], limit: float | None
) -> Callable[..., list[Tensor]]:
    """A function from the rate and the gradients to their norm, which moves the weights."""
    options, states = inner.param_groups[0], [inner.state[each] for each in weights]
    shared = {name: options[name] for name in ("eps", "weight_decay", "maximize")}
    shared["foreach"] = shared["capturable"] = weights[0].is_cuda
    for state in states:  # a CUDA graph can count only on the GPU
        state["step"] = state["step"].to(weights[0].device)
    if isinstance(inner, optim.RMSprop):
        formula: Callable[..., None] = rmsprop
        kept = ["square_avg", "grad_avg", "momentum_buffer", "step"]
        own = {name: options[name] for name in ("alpha", "momentum", "centered")}
    else:
        formula, kept = adam, ["exp_avg", "exp_avg_sq", "max_exp_avg_sq", "step"]
        own = {name: options[name] for name in ("amsgrad", "decoupled_weight_decay")}
        own["beta1"], own["beta2"] = options["betas"]
    statistics = [[state[name] for state in states if name in state] for name in kept]

    def step(lr: Tensor, *gradients: Tensor) -> list[Tensor]:
        norm, limited = clipped(gradients, limit)
        if lr.is_cpu and is_plain_adam(inner):
            plain_adam(inner, weights, limited, lr)
        else:
            formula(weights, limited, *statistics, lr=lr, **shared, **own)
        return [norm]

    return step
