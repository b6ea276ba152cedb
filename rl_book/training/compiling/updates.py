"""The stand-in for a whole update: its losses, its steps of Adam and its moves of the targets."""

import contextlib
from functools import partial
from typing import Any

from torch import Tensor

from rl_book.training.compiling.backend import NotCompilable
from rl_book.training.compiling.descent import clipped, is_plain_adam, plain_adam
from rl_book.training.compiling.losses import gradients_of
from rl_book.training.compiling.methods import (
    CompiledMethod,
    Learner,
    Method,
    networks_of,
    replaced,
)
from rl_book.training.compiling.nests import tensors_in
from rl_book.training.compiling.steps import options_of, rate_of
from rl_book.training.optimizers import Optimizer, trainable


class CompiledUpdate(CompiledMethod):
    """It changes the weights and Adam's own statistics in place, and leaves no `grad` behind."""

    def __init__(self, agent: Learner) -> None:
        super().__init__()
        self.optimizers = [part for part in vars(agent).values() if isinstance(part, Optimizer)]
        self._options: list[Any] = []
        self._states: list[Any] = []

    def changed(self, agent: Learner) -> list[Tensor]:
        weights = [each for network in networks_of(agent) for each in network.parameters()]
        statistics = [each for own in self.optimizers for each in own.statistics()]
        return [*super().changed(agent), *weights, *statistics]

    def compared(self, result: Any) -> list[Tensor]:
        return [each for each in tensors_in(result[0]) if each.dim() == 0]

    def __call__(self, agent: Learner, function: Method, *arguments: Any) -> Any:
        if not all(each.inner.state for each in self.optimizers):
            return function(*arguments)  # the first step, which makes the statistics
        self._require_the_same_adam()
        for optimizer in self.optimizers:
            optimizer.follow_schedule(agent.steps)
        rates = [rate_of(each) for each in self.optimizers]
        # An update that leaves out a delayed actor needs a graph of its own.
        has_actor = (agent.updates + 1) % getattr(agent.config, "policy_delay", 1) == 0
        update = partial(self._update, function)
        diagnostics, norms = super().__call__(agent, update, arguments, rates, has_actor)
        self.optimizers[0].norms += norms
        return diagnostics

    def _update(
        self, function: Method, arguments: tuple[Any, ...], rates: list[Tensor], has_actor: bool
    ) -> tuple[Any, list[Tensor]]:
        """The update in tensor operations alone: its diagnostics, and its gradients' norms."""
        norms: list[Tensor] = []

        def descend(optimizer: Optimizer, lr: Tensor, loss: Tensor, steps: int) -> None:
            gradients = gradients_of(loss, trainable(optimizer.parameters))
            dense = [each.to_dense() for each in gradients.values()]
            norm, limited = clipped(dense, optimizer.max_grad_norm)
            plain_adam(optimizer.inner, list(gradients), limited, lr)
            norms.append(norm)

        with contextlib.ExitStack() as stack:
            for optimizer, lr in zip(self.optimizers, rates, strict=True):
                stack.enter_context(replaced(optimizer, descend=partial(descend, optimizer, lr)))
            return function(*arguments), norms

    def _require_the_same_adam(self) -> None:
        options = [options_of(each) for each in self.optimizers]
        if not self._options:
            if not all(is_plain_adam(each.inner) for each in self.optimizers):
                raise NotCompilable("Its optimiser is not plain Adam.")
            self._options, self._states = options, [each.inner.state for each in self.optimizers]
            for optimizer in self.optimizers:
                optimizer.inner.zero_grad()
        pairs = zip(self.optimizers, self._states, strict=True)
        if options != self._options or any(each.inner.state is not old for each, old in pairs):
            raise NotCompilable("Its optimiser has been changed.")
