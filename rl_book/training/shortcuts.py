"""PyTorch's backward pass and its Adam and RMSprop steps, without the bookkeeping around them.

On a small network that takes as long as the arithmetic. The results are PyTorch's own, and
an optimiser's statistics stay in its `state`.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, optim

_run_backward = getattr(torch.autograd.graph, "_engine_run_backward", None)


def differentiate(loss: Tensor, weights: list[Any]) -> Sequence[Tensor | None]:
    """`torch.autograd.grad`, which still serves any loss that it would complain of."""
    if _run_backward and type(loss) is Tensor and loss.requires_grad and not loss.dim():
        slope = torch.ones_like(loss)
        # Neither keep the graph nor make a second one, and allow unused weights.
        options = False, False, tuple(weights), True
        return _run_backward((loss,), (slope,), *options, accumulate_grad=False)
    return torch.autograd.grad(loss, weights, allow_unused=True)


def views_of(vector: Tensor, weights: list[Any]) -> list[Tensor]:
    """The pieces of one vector, each laid out as one of the weights is."""
    pieces = vector.split([each.numel() for each in weights])
    return [
        piece.as_strided(each.shape, each.stride())
        for piece, each in zip(pieces, weights, strict=True)
    ]


class Shortcut:
    """Stands in for the `step` of an optimiser with one group, once that has taken its first."""

    def __init__(self, inner: optim.Optimizer) -> None:
        (self.group,) = inner.param_groups
        self.weights = self.group["params"]
        self.states = [inner.state[each] for each in self.weights]
        self.counts = self.statistic("step")
        self.tallies = self.counts
        if not self.counts[0].is_shared():  # then one addition can serve them all
            self.tallies = [torch.stack(self.counts)]
            self.counts = list(self.tallies[0])
            for state, count in zip(self.states, self.counts, strict=True):
                state["step"] = count
        self.ones = [torch.ones_like(each) for each in self.tallies]

    def statistic(self, name: str) -> list[Tensor]:
        return [state[name] for state in self.states]

    def step(self, gradient: Tensor, pieces: list[Tensor]) -> None:
        """Descend a gradient's pieces, under no_grad. RMSprop also needs them as one vector."""
        raise NotImplementedError


class AdamShortcut(Shortcut):
    """Calls the fused kernel directly."""

    def __init__(self, inner: optim.Optimizer) -> None:
        super().__init__(inner)
        self.moments = self.statistic("exp_avg"), self.statistic("exp_avg_sq")

    def step(self, gradient: Tensor, pieces: list[Tensor]) -> None:
        group = self.group
        torch._foreach_add_(self.tallies, self.ones)
        torch._fused_adam_(
            self.weights,
            pieces,
            *self.moments,
            [],
            self.counts,
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            amsgrad=False,
            maximize=False,
        )


class RMSpropShortcut(Shortcut):
    """Moves the mean squares into one vector, so that each operation serves all the weights."""

    def __init__(self, inner: optim.Optimizer) -> None:
        super().__init__(inner)
        size = sum(each.numel() for each in self.weights)
        self.squares, self.roots = (self.weights[0].new_empty(size) for _ in range(2))
        self.root_views = views_of(self.roots, self.weights)
        for state, view in zip(self.states, views_of(self.squares, self.weights), strict=True):
            state["square_avg"] = view.copy_(state["square_avg"])

    def step(self, gradient: Tensor, pieces: list[Tensor]) -> None:
        group = self.group
        torch._foreach_add_(self.tallies, self.ones)
        self.squares.mul_(group["alpha"]).addcmul_(gradient, gradient, value=1 - group["alpha"])
        torch.sqrt(self.squares, out=self.roots).add_(group["eps"])
        torch._foreach_addcdiv_(self.weights, pieces, self.root_views, value=-group["lr"])


def find_shortcut(choice: object, inner: optim.Optimizer) -> Shortcut | None:
    """The shortcut for the optimiser that was made from this setting, if it has one."""
    group = inner.param_groups[0]
    if len(inner.param_groups) > 1 or len(inner.state) < len(group["params"]):
        return None
    if choice == "adam" and group["fused"]:
        return AdamShortcut(inner)
    if choice == "rmsprop" and not group["weight_decay"]:
        # Statistics that workers share must stay where they are.
        is_shared = inner.state[group["params"][0]]["step"].is_shared()
        return None if is_shared else RMSpropShortcut(inner)
    return None
