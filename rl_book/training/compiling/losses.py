"""The stand-in for a loss. Its graph works out the gradient too."""

from typing import Any

import torch
from torch import Tensor, nn

from rl_book.training.compiling.graphs import Draw, Graph
from rl_book.training.compiling.methods import CompiledMethod, Method
from rl_book.training.compiling.nests import filled, tensors_in


class CompiledLoss(CompiledMethod):
    """For a method whose first tensor is a loss, which any of `weights` may descend."""

    def __init__(self, weights: list[nn.Parameter]) -> None:
        super().__init__()
        self.weights = weights

    def record(self, function: Method, arguments: tuple[Any, ...], draws: list[Draw]) -> Graph:
        return LossGraph(function, arguments, draws, self.weights)

    def compared(self, result: Any) -> list[Tensor]:
        return tensors_in(result)[:1]


class LossGraph(Graph):
    def __init__(
        self,
        function: Method,
        arguments: tuple[Any, ...],
        draws: list[Draw],
        weights: list[nn.Parameter],
    ) -> None:
        def with_gradients(*arguments: Any) -> tuple[Any, list[Tensor]]:
            result = function(*arguments)
            gradients = gradients_of(tensors_in(result)[0], weights)
            self.weights = list(gradients)
            return result, [each.contiguous() for each in gradients.values()]

        super().__init__(with_gradients, arguments, draws)

    def __call__(self, tensors: list[Tensor]) -> Any:
        loss, *others = self.outputs(tensors)
        gradients = dict(zip(self.weights, others[-len(self.weights) :], strict=True))
        loss = KnownGradients.apply(loss, gradients, *self.weights)
        return filled(self.result[0], [loss, *others])


def gradients_of(loss: Tensor, weights: list[nn.Parameter]) -> dict[nn.Parameter, Tensor]:
    """Of those weights that the loss depends on."""
    found = torch.autograd.grad(loss, weights, allow_unused=True)
    return {weight: each for weight, each in zip(weights, found, strict=True) if each is not None}


class KnownGradients(torch.autograd.Function):
    """Ties a loss to gradients that are worked out already, so that `backward` still works.

    The context is the loss's `grad_fn`, where `set_gradients` finds them without a backward pass.
    """

    @staticmethod
    def forward(context: Any, loss: Tensor, known: dict[Any, Tensor], *weights: Tensor) -> Tensor:
        context.known_gradients = known
        return loss.clone()

    @staticmethod
    def backward(context: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(factor * each for each in context.known_gradients.values())
