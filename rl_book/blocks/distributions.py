"""How a policy's outputs, its *statistics* [..., P], become actions and their probabilities.

`torch.distributions` takes no generator, and spends longer checking its arguments than a small
network takes to run.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def categorical_entropy(logits: Tensor) -> Tensor:  # [..., A] -> [...]
    """How undecided the softmax of `logits` is: 0 when certain, log A when uniform."""
    log_probs = logits.log_softmax(dim=-1)
    return -(log_probs.exp() * log_probs).sum(dim=-1)


def gaussian_log_probs(actions: Tensor, means: Tensor, log_stds: Tensor) -> Tensor:
    """The log density of whole actions, whose D numbers are independent: [..., D] -> [...]."""
    distances = (actions - means) / log_stds.exp()
    return (-0.5 * distances**2 - log_stds - HALF_LOG_TWO_PI).sum(dim=-1)


class Categorical:
    """One choice among several. The statistics are logits, and an action is an index."""

    def __init__(self, entropy: Callable[[Tensor], Tensor] = categorical_entropy) -> None:
        self.entropy = entropy

    def best(self, logits: Tensor) -> Tensor:  # [..., A] -> [...]
        return logits.argmax(dim=-1)

    def sample(self, logits: Tensor, generator: torch.Generator) -> Tensor:  # [..., A] -> [...]
        # Adding Gumbel noise and taking the largest is an exact draw from the softmax.
        uniform = torch.rand(logits.shape, generator=generator, device=logits.device)
        return (logits - uniform.log_().neg_().log_()).argmax(dim=-1)

    def log_probs(self, logits: Tensor, actions: Tensor) -> Tensor:  # [..., A], [...] -> [...]
        return logits.log_softmax(dim=-1).gather(-1, actions[..., None]).squeeze(-1)


class MultiCategorical:
    """D independent choices. Their logits lie side by side, and an action is [..., D]."""

    def __init__(self, sizes: Sequence[int], each: Categorical) -> None:
        self.sizes, self.each = list(sizes), each

    def best(self, logits: Tensor) -> Tensor:
        return torch.stack([self.each.best(part) for part in self._split(logits)], dim=-1)

    def sample(self, logits: Tensor, generator: torch.Generator) -> Tensor:
        return torch.stack([self.each.sample(part, generator) for part in self._split(logits)], -1)

    def log_probs(self, logits: Tensor, actions: Tensor) -> Tensor:
        pairs = zip(self._split(logits), actions.unbind(dim=-1), strict=True)
        return torch.stack([self.each.log_probs(*pair) for pair in pairs]).sum(dim=0)

    def entropy(self, logits: Tensor) -> Tensor:
        return torch.stack([self.each.entropy(part) for part in self._split(logits)]).sum(dim=0)

    def _split(self, logits: Tensor) -> Sequence[Tensor]:
        return logits.split(self.sizes, dim=-1)


class Gaussian:
    """D real numbers. The statistics are D means and then D logs of standard deviations."""

    def __init__(self, log_probs: Callable[..., Tensor] = gaussian_log_probs) -> None:
        self._log_probs = log_probs

    def best(self, statistics: Tensor) -> Tensor:  # [..., 2D] -> [..., D]
        return statistics.chunk(2, dim=-1)[0]

    def sample(self, statistics: Tensor, generator: torch.Generator) -> Tensor:
        means, log_stds = statistics.chunk(2, dim=-1)
        draws = torch.randn(means.shape, generator=generator, device=means.device)
        return means + log_stds.exp() * draws

    def log_probs(self, statistics: Tensor, actions: Tensor) -> Tensor:
        return self._log_probs(actions, *statistics.chunk(2, dim=-1))

    def entropy(self, statistics: Tensor) -> Tensor:
        return (statistics.chunk(2, dim=-1)[1] + 0.5 + HALF_LOG_TWO_PI).sum(dim=-1)


Distribution = Categorical | MultiCategorical | Gaussian
