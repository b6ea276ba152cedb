"""Rainbow (Hessel and others, 2018), with each of its six parts a setting. Chapter 19 builds it.

C51 (Bellemare and others, 2017) and QR-DQN (Dabney and others, 2018) are presets.

Algorithm. Rainbow
1. Start with a network θ of distributions, its copy θ⁻, and an empty replay.
2. Repeat:
3.     For a few steps, draw noise for θ, take the action with the best mean, and store the step.
4.     A few times: draw a batch of n-step transitions, by priority.
5.         Select each next action by θ's means, and take its distribution from θ⁻.
6.         Discount and shift that distribution's atoms, and project it onto the support.
7.         Take a step of gradient descent on its divergence from θ's distribution.
8.         Give the batch's transitions their divergences as priorities.
9.     Every C steps, move θ⁻ to θ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.agents.dqn import DQNConfig, dueling_q, epsilon_greedy
from rl_book.blocks.networks import frozen_copy, soft_update
from rl_book.blocks.noisy import NoisyLinear
from rl_book.blocks.schedules import linear
from rl_book.blocks.wrappers import masked
from rl_book.training.acting import Context, State
from rl_book.training.config import ATARI, takes
from rl_book.training.off_policy_agent import OffPolicyAgent, Transitions
from rl_book.training.reports import Loss
from rl_book.training.settings import Count, Positive, ScheduledRate, ScheduledShare, Share

__all__ = ["Rainbow"]

PAPER = ATARI | {  # its steps are of four frames each
    "num_envs": 1,
    "lr": 6.25e-5,
    "adam_epsilon": 1.5e-4,
    "clip_rewards": True,
    "normalize_rewards": False,
    "buffer_size": 1_000_000,
    "batch_size": 32,
    "learning_starts": 20_000,
    "train_every": 4,
    "gradient_steps": 1,
    "target_update_every": 8_000,
    "n_step": 3,
    "priority_exponent": 0.5,
    "importance_exponent": linear(0.4, 1.0, steps=50_000_000),
    "noise_scale": 0.5,
}
ALONE = {"double": False, "dueling": None, "prioritized": False, "n_step": 1, "noisy": False}


@dataclass(frozen=True, kw_only=True)
class RainbowConfig(DQNConfig):
    """The settings of Rainbow. Its parts are `double`, `dueling`, `prioritized`, `n_step`, `noisy`
    and `distribution`."""

    gamma: Share = 0.99
    lr: ScheduledRate = linear(4e-3, 4e-4, steps=50_000)
    batch_size: Count = 128
    prioritized: bool = True
    priority_exponent: Share = 0.5
    distribution: Literal["categorical", "quantile"] | None = "categorical"
    """Learn the probabilities of fixed returns, as C51 does, or the returns of fixed probabilities,
    as QR-DQN does. None learns the mean alone, and is the only choice that uses `value_loss`."""
    atoms: Count = 51
    """How many returns make up a distribution."""
    support: Sequence[float] = (-10, 10)
    """The lowest and the highest return of a categorical distribution, after any scaling of the
    rewards. There is a warning if returns fall outside."""
    noisy: bool = True
    """Explore by learned noise in the weights of the last two layers. Evaluations have none."""
    noise_scale: Positive = 0.5
    """That noise's first deviation, times the root of a layer's count of inputs. The paper
    has 0.5, and DeepMind's later code 0.1."""
    epsilon: ScheduledShare | None = None  # type: ignore[assignment]
    """The chance of a random action in training. None is 0 if `noisy`, and otherwise DQN's."""
    adam_epsilon: Positive = 1e-8
    """What Adam adds to its denominator."""

    tabular = {}
    presets = {
        "paper": PAPER,
        "atari": PAPER,
        "c51": ALONE,
        "qr-dqn": ALONE | {"distribution": "quantile"},
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.support) != 2 or not -np.inf < self.support[0] < self.support[1] < np.inf:
            raise ValueError(f"support must be (lowest, highest), and finite. Got {self.support}.")
        if self.distribution == "categorical" and self.atoms < 2:
            raise ValueError("One atom can learn nothing. Raise atoms, or pass distribution=None.")
        if self.distribution and self.value_loss != "mse":
            raise ValueError("A distribution has its own loss. value_loss needs distribution=None.")
        if not self.hidden:
            raise ValueError("Rainbow needs a dense layer. Give hidden a width, such as (64,).")


class DistributionNetwork(nn.Module):
    """Observations [B, *shape] -> each action's N logits or quantiles, [B, A, N]."""

    def __init__(
        self,
        encoder: nn.Module,
        features: int,
        shape: tuple[int, int],  # A, N
        combine: Callable[[Tensor, Tensor], Tensor] | None,
        config: RainbowConfig,
    ) -> None:
        super().__init__()
        (num_actions, self.atoms), width = shape, config.hidden[-1]
        self.encoder, self.combine, noise = encoder, combine, config.noisy * config.noise_scale
        self.layer = NoisyLinear(features, width, noise)
        self.norm = nn.LayerNorm(width) if config.layer_norm else nn.Identity()
        # A dueling head has one more row, for the state.
        self.head = NoisyLinear(width, (num_actions + (combine is not None)) * self.atoms, noise)

    def forward(self, observations: Tensor, generator: torch.Generator | None = None) -> Tensor:
        features = self.norm(self.layer(self.encoder(observations), generator)).relu()
        outputs = self.head(features, generator).unflatten(1, (-1, self.atoms))
        return outputs if self.combine is None else self.combine(outputs[:, 0], outputs[:, 1:])


def project(returns: Tensor, probabilities: Tensor, low: float, high: float) -> Tensor:
    """Share each return's probability between the two nearest of N evenly spaced atoms: [B, N]."""
    last = returns.shape[1] - 1
    places = ((returns - low) / (high - low)).clamp(0, 1) * last
    below = places.long().clamp(0, last - 1)
    moved_up = probabilities * (places - below)
    shares = torch.zeros_like(probabilities).scatter_add(1, below, probabilities - moved_up)
    return shares.scatter_add(1, below + 1, moved_up)


def divergences(logits: Tensor, targets: Tensor) -> Tensor:  # [B, N], [B, N] -> [B]
    """KL(target ‖ prediction): the cross-entropy, less the target's own entropy."""
    return (targets.xlogy(targets) - targets * logits.log_softmax(dim=1)).sum(dim=1)


def quantile_losses(quantiles: Tensor, returns: Tensor) -> Tensor:  # [B, N], [B, M] -> [B]
    """Huber's loss of every pair, tilted so that the i-th of N settles at the share (i − ½) / N."""
    count = quantiles.shape[1]
    shares = (torch.arange(count, device=quantiles.device) + 0.5) / count
    errors = returns[:, None, :] - quantiles[:, :, None]  # [B, N, M]
    huber = nn.functional.huber_loss(errors, torch.zeros_like(errors), reduction="none")
    return ((shares[:, None] - (errors < 0).float()).abs() * huber).mean(dim=2).sum(dim=1)


class Rainbow(OffPolicyAgent):
    """Learns the distribution of each discrete action's return, and takes the best mean."""

    Config = RainbowConfig
    config: RainbowConfig
    __init__ = takes(RainbowConfig)
    _only_tensors = ("act", "update")  # so compile=True can record them whole
    takes_masks = True

    Network = DistributionNetwork
    dueling_q = staticmethod(dueling_q)
    epsilon_greedy = staticmethod(epsilon_greedy)
    project = staticmethod(project)
    divergences = staticmethod(divergences)
    quantile_losses = staticmethod(quantile_losses)
    soft_update = staticmethod(soft_update)

    @torch.no_grad()
    def return_distribution(
        self, observation: Any, action_mask: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:  # each [A, N] or [B, A, N]
        """The returns that each action may earn, in the env's own units, and their probabilities.

        What it says of an illegal action means nothing.
        """
        inputs, batched = self.preprocessor.first_inputs(observation, action_mask)
        returns, probabilities = (each.cpu().numpy() for each in self.atoms(self.online(inputs)))
        returns = returns * self.preprocessor.reward_scale
        return (returns, probabilities) if batched else (returns[0], probabilities[0])

    def build(self) -> None:  # line 1
        super().build()
        config = self.config
        combine = partial(self.dueling_q, form=config.dueling) if config.dueling else None
        shape = self.actions.size, config.atoms if config.distribution else 1
        self.online = self.Network(*self.make_encoder(config.hidden[:-1]), shape, combine, config)
        self.target_network = frozen_copy(self.online)
        self.optimizer = self.make_optimizer(self.online, adam_epsilon=config.adam_epsilon)

    def atoms(self, outputs: Tensor) -> tuple[Tensor, Tensor]:  # all [..., N]
        """What the network's outputs stand for: some returns, and their probabilities."""
        if self.config.distribution != "categorical":
            return outputs, torch.full_like(outputs, 1 / outputs.shape[-1])
        low, high = self.config.support
        support = torch.linspace(low, high, self.config.atoms, device=outputs.device)
        return support.expand_as(outputs), outputs.softmax(dim=-1)

    def means(self, outputs: Tensor, observations: Tensor) -> Tensor:  # [B, A, N] -> [B, A]
        q = torch.mul(*self.atoms(outputs)).sum(dim=-1)
        return masked(q, observations) if self.config.action_mask else q

    def act(self, observations: Tensor, context: Context) -> tuple[Tensor, State]:
        config, explores = self.config, context.mode == "explore"
        default = 0.0 if config.noisy else DQNConfig.epsilon
        in_training = default if config.epsilon is None else config.epsilon
        epsilons = {"explore": in_training, "evaluate": config.eval_epsilon, "greedy": 0.0}
        outputs = self.online(observations, context.generator if explores else None)
        q, epsilon = self.means(outputs, observations), self.now(epsilons[context.mode])
        return self.epsilon_greedy(q, epsilon, context.generator), ()

    def estimate(self, observations: Tensor) -> Tensor:
        return self.action_values(observations).amax(dim=1)

    def action_values(self, observations: Tensor) -> Tensor:
        return self.means(self.online(observations), observations)

    def iterate(self) -> None:  # line 2
        config = self.config
        for _ in range(config.steps_per_round):
            self.store_step(self.collect())  # line 3
        with self.training():
            for batch, slots in self.sample_batches(self.updates_due()):  # line 4
                diagnostics = self.update(batch)
                self.update_priorities(slots, diagnostics.pop("td_errors"))  # line 8
                if "outside_support" in diagnostics:
                    self.reports.defer(diagnostics["outside_support"], self.warn_of_support)
                self.report(diagnostics)
                self.updates += 1
        due = self.passed(config.target_period)
        for _ in range(min(due, 1) if config.tau == 1 else due):  # a second copy changes nothing
            self.soft_update(self.target_network, self.online, config.tau)  # line 9

    def update(self, batch: Transitions) -> dict[str, Tensor]:
        loss, diagnostics = self.loss(batch)
        self.optimizer.descend(loss, self.steps)  # line 7
        return diagnostics

    def loss(self, batch: Transitions) -> Loss:
        """With a distribution, each transition's own loss stands in for its TD error."""
        config, rows = self.config, torch.arange(len(batch.actions), device=self.device)
        with torch.no_grad():
            successors = batch.next_observations  # line 5
            next_outputs = self.target_network(successors, self.generator)
            selecting = self.online(successors, self.generator) if config.double else next_outputs
            choices = self.means(selecting, successors).argmax(dim=1)
            next_returns, probabilities = self.atoms(next_outputs[rows, choices])
            discounts = torch.where(batch.terminated, 0.0, batch.discounts)  # line 6
            returns = batch.rewards[:, None] + discounts[:, None] * next_returns

        outputs = self.online(batch.observations, self.generator)[rows, batch.actions]
        diagnostics = {"mean_value": torch.mul(*self.atoms(outputs.detach())).sum(dim=1)}
        if config.distribution is None:
            loss = self.value_loss(outputs[:, 0], returns[:, 0], batch.weights)
            return loss, diagnostics | {
                "loss": loss,
                "td_errors": (returns - outputs.detach())[:, 0],
            }
        if config.distribution == "quantile":
            losses = self.quantile_losses(outputs, returns)
        else:
            low, high = config.support
            losses = self.divergences(outputs, self.project(returns, probabilities, low, high))
            is_outside = ~torch.isclose(returns, returns.clamp(low, high))
            diagnostics["outside_support"] = (probabilities * is_outside).sum(dim=1)
        loss = (losses if batch.weights is None else batch.weights * losses).mean()
        return loss, diagnostics | {"loss": loss, "td_errors": losses.detach()}

    def warn_of_support(self, outside: np.ndarray) -> None:  # [B], a share of each target
        if outside.max() > 0.5:
            self.warn_once(
                f"Some returns fall outside support={self.config.support}, where they all look "
                'alike. Widen it, or pass distribution="quantile", which needs none.'
            )
