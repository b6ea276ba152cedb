"""Random network distillation (Burda and others, 2019): how unfamiliar is an observation?"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.blocks.normalizers import ObservationNormalizer, RewardScaler

OUTPUTS = 32  # of the random network


def distillation_errors(predictions: Tensor, targets: Tensor) -> Tensor:  # [B, D], [B, D] -> [B]
    """Each observation's novelty. The mean of these is also the predictor's loss."""
    return (predictions - targets.detach()).square().mean(dim=1)


def whiten(observations: Tensor, mean: Tensor, std: Tensor) -> Tensor:  # [B, ...], [...], [...]
    """Standardise each number, and clip it to ±5. One that has never varied has `std` 0."""
    return ((observations - mean) / (std + 1e-8)).clamp(-5, 5)


class RND(nn.Module):
    """A predictor that learns to copy a frozen random network, and fails where it has not been.

    The random network cannot adapt to the scale of its inputs, so they are whitened. The errors
    have no natural scale, so `bonuses` divides them by the spread of their discounted sum.
    """

    def __init__(
        self,
        make_encoder: Callable[[], tuple[nn.Module, int]],
        shape: tuple[int, ...],
        copies: int,
        device: torch.device,
        gamma: float = 0.99,
        errors: Callable[[Tensor, Tensor], Tensor] = distillation_errors,
        whiten: Callable[[Tensor, Tensor, Tensor], Tensor] = whiten,
    ) -> None:
        super().__init__()
        self.target, self.predictor = (
            nn.Sequential(encoder, nn.Linear(features, OUTPUTS))
            for encoder, features in (make_encoder(), make_encoder())
        )
        # PyTorch's own first weights shrink a signal at each layer, and leave little to predict.
        for layer in self.target.requires_grad_(False).modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                nn.init.normal_(layer.weight, std=math.sqrt(2 / layer.weight[0].numel()))
        self.inputs, self.sums = ObservationNormalizer(shape, device), RewardScaler(copies, gamma)
        self.errors, self.whiten = errors, whiten

    def observe(self, observations: np.ndarray) -> None:  # [B, *shape]
        """Add to the statistics that inputs are whitened by."""
        self.inputs.update(observations)

    def forward(self, observations: Tensor) -> Tensor:  # [B, *shape] -> [B]
        inputs = self.whiten(observations, *self.inputs.tensors)
        return self.errors(self.predictor(inputs), self.target(inputs))

    def loss(self, observations: Tensor) -> tuple[Tensor, Tensor]:  # [B, *shape] -> [], [B]
        """The predictor's loss, and the errors that it is the mean of."""
        errors = self(observations)
        return errors.mean(), errors.detach()

    def bonuses(self, errors: np.ndarray) -> np.ndarray:  # [N] -> [N]
        """Scale one step's errors, one for each env copy. The sums run on across episodes."""
        self.sums.observe(errors, starts=np.zeros(len(errors), bool))
        return errors / self.sums.scale

    def get_extra_state(self) -> dict[str, Any]:
        return {"inputs": self.inputs.state_dict(), "sums": self.sums.state_dict()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.inputs.load_state_dict(state["inputs"])
        self.sums.load_state_dict(state["sums"])
