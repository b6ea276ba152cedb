"""Deep Q-learning (Mnih and others, 2015) and its improvements. Chapters 3 and 4 build it.

Algorithm. Deep Q-learning
1. Start with a network θ, its copy θ⁻, and an empty replay.
2. Repeat:
3.     For a few steps, act ε-greedily on Q, and store (s, a, r, s', terminated).
4.     A few times: draw a batch, by priority if asked.
5.         Form its targets y from θ⁻.
6.         Take a step of gradient descent on the loss of y − Q(s, a).
7.         Give the batch's transitions their new priorities.
8.     Every C steps, move θ⁻ to θ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from rl_book.blocks.networks import frozen_copy, pick, soft_update
from rl_book.blocks.schedules import linear
from rl_book.training.acting import Context, State
from rl_book.training.config import ATARI, takes
from rl_book.training.off_policy_agent import OffPolicyAgent, OffPolicyConfig, Transitions
from rl_book.training.reports import Loss
from rl_book.training.settings import (
    Count,
    NonNegative,
    PositiveShare,
    ScheduledRate,
    ScheduledShare,
    Share,
)

__all__ = ["DQN"]

DuelingForm = Literal["avg", "max", "naive"]

PAPER = ATARI | {
    "num_envs": 1,
    "gamma": 0.99,
    "lr": 2.5e-4,
    "optimizer": "centered_rmsprop",
    "max_grad_norm": None,
    "value_loss": "huber",
    "clip_rewards": True,
    "normalize_rewards": False,
    "buffer_size": 1_000_000,
    "batch_size": 32,
    "learning_starts": 50_000,
    "train_every": 4,
    "gradient_steps": 1,
    "n_step": 1,
    "double": False,
    "dueling": None,
    "target_update_every": 10_000,
    "epsilon": linear(1.0, 0.1, steps=1_000_000),
    "eval_epsilon": 0.05,
}
ZOO = {  # where the RL Zoo (Raffin, 2020) differs
    "lr": 1e-4,
    "optimizer": "adam",
    "max_grad_norm": 10,
    "buffer_size": 100_000,
    "learning_starts": 100_000,
    "target_update_every": 1_000,
    "epsilon": linear(1.0, 0.01, steps=1_000_000),
    "eval_epsilon": 0.01,
}


@dataclass(frozen=True, kw_only=True)
class DQNConfig(OffPolicyConfig):
    """The settings of DQN."""

    num_envs: Count = 16
    gamma: Share = 0.995  # at 0.99 a slow drift to failure, as of CartPole's cart, can go unseen
    lr: ScheduledRate = linear(2e-3, 2e-4, steps=50_000)
    layer_norm: bool = True
    normalize_rewards: bool = True
    min_reward_scale: NonNegative = 1.0
    buffer_size: Count = 20_000
    batch_size: Count = 256
    train_every: Count = 32
    gradient_steps: Count = 3
    n_step: Count = 5
    double: bool = True
    """Let the online network pick the next action, and the target network value it."""
    dueling: DuelingForm | None = "avg"
    """How a state's value and its actions' advantages add up to Q. None predicts Q directly."""
    target_update_every: Count | None = None
    """Env steps between updates of the target network. None means 128 for a full copy, and
    `train_every` when `tau` is below 1."""
    tau: PositiveShare = 1.0
    """The share of the way to the online network that the target moves each time. 1 is a copy."""
    epsilon: ScheduledShare = linear(1.0, 0.05, steps=10_000)
    """The chance of a random action in training."""
    eval_epsilon: Share = 0.0
    """The chance of a random action in `evaluate`, which can shake a policy out of a loop."""

    tabular = {"gamma": 0.99}
    presets = {"paper": PAPER, "atari": PAPER | ZOO}

    @property
    def target_period(self) -> int:
        return self.target_update_every or (128 if self.tau == 1 else self.train_every)


class QNetwork(nn.Module):
    """Observations [B, *shape] -> the value of each action [B, A]."""

    def __init__(
        self,
        encoder: nn.Module,
        features: int,
        num_actions: int,
        combine: Callable[[Tensor, Tensor], Tensor] | None,
    ) -> None:
        super().__init__()
        self.encoder, self.combine = encoder, combine
        # A dueling head has one more output, the value of the state.
        self.head = nn.Linear(features, num_actions + (combine is not None))

    def forward(self, observations: Tensor) -> Tensor:
        outputs = self.head(self.encoder(observations))
        return outputs if self.combine is None else self.combine(outputs[:, 0], outputs[:, 1:])


def dueling_q(
    values: Tensor,  # [B]
    advantages: Tensor,  # [B, A]
    form: DuelingForm,
) -> Tensor:  # [B, A]
    """A state's value plus each action's advantage (Wang and others, 2016).

    Centring the advantages, on their mean or their maximum, settles how Q splits into the two.
    """
    if form == "avg":
        advantages = advantages - advantages.mean(dim=1, keepdim=True)
    elif form == "max":
        advantages = advantages - advantages.amax(dim=1, keepdim=True)
    return values[:, None] + advantages


def epsilon_greedy(
    q: Tensor, epsilon: float | Tensor, generator: torch.Generator
) -> Tensor:  # [B, A] -> [B]
    """The best action of each row or, with probability `epsilon`, any action."""
    batch_size, num_actions = q.shape
    explore = torch.rand(batch_size, generator=generator, device=q.device) < epsilon
    any_action = torch.randint(num_actions, (batch_size,), generator=generator, device=q.device)
    return torch.where(explore, any_action, q.argmax(dim=1))


def q_targets(
    rewards: Tensor,  # [B]
    next_q_target: Tensor,  # [B, A]
    terminated: Tensor,  # [B], bool
    discounts: Tensor,  # [B], gamma to the power of the steps that `rewards` spans
) -> Tensor:  # [B]
    """The reward plus the discounted value of the best next action."""
    # A time limit stops the episode but not the future, so only termination counts.
    return rewards + discounts * torch.where(terminated, 0.0, next_q_target.amax(dim=1))


def double_q_targets(
    rewards: Tensor,  # [B]
    next_q_online: Tensor,  # [B, A]
    next_q_target: Tensor,  # [B, A]
    terminated: Tensor,  # [B], bool
    discounts: Tensor,  # [B]
) -> Tensor:  # [B]
    """One network picks the next action and the other values it (van Hasselt and others, 2016)."""
    choices = next_q_online.argmax(dim=1, keepdim=True)
    next_values = next_q_target.gather(1, choices).squeeze(1)
    return rewards + discounts * torch.where(terminated, 0.0, next_values)


class DQN(OffPolicyAgent):
    """Learns the value of each discrete action from replayed experience, and takes the best."""

    Config = DQNConfig
    config: DQNConfig
    __init__ = takes(DQNConfig)
    _only_tensors = ("act", "update")  # so compile=True can record them whole
    takes_masks = True

    Network = QNetwork
    dueling_q = staticmethod(dueling_q)
    epsilon_greedy = staticmethod(epsilon_greedy)
    q_targets = staticmethod(q_targets)
    double_q_targets = staticmethod(double_q_targets)
    soft_update = staticmethod(soft_update)

    def build(self) -> None:  # line 1
        super().build()
        form = self.config.dueling
        combine = partial(self.dueling_q, form=form) if form else None
        self.online = self.masked(self.Network(*self.make_encoder(), self.actions.size, combine))
        self.target_network = frozen_copy(self.online)
        self.optimizer = self.make_optimizer(self.online)

    def act(self, observations: Tensor, context: Context) -> tuple[Tensor, State]:
        config = self.config
        epsilons = {"explore": config.epsilon, "evaluate": config.eval_epsilon, "greedy": 0.0}
        epsilon = self.now(epsilons[context.mode])
        return self.epsilon_greedy(self.online(observations), epsilon, context.generator), ()

    def estimate(self, observations: Tensor) -> Tensor:
        return self.online(observations).amax(dim=1)

    def action_values(self, observations: Tensor) -> Tensor:
        return self.online(observations)

    def iterate(self) -> None:  # line 2
        config = self.config
        for _ in range(config.steps_per_round):
            self.store_step(self.collect())  # line 3
        with self.training():
            for batch, slots in self.sample_batches(self.updates_due()):  # line 4
                diagnostics = self.update(batch)
                self.update_priorities(slots, diagnostics.pop("td_errors"))  # line 7
                self.report(diagnostics)
                self.updates += 1
        due = self.passed(config.target_period)
        for _ in range(min(due, 1) if config.tau == 1 else due):  # a second copy changes nothing
            self.soft_update(self.target_network, self.online, config.tau)  # line 8
        self.report({"epsilon": self.now(config.epsilon)})

    def update(self, batch: Transitions) -> dict[str, Tensor]:
        loss, diagnostics = self.loss(batch)
        self.optimizer.descend(loss, self.steps)  # line 6
        return diagnostics

    def loss(self, batch: Transitions) -> Loss:
        with torch.no_grad():  # line 5
            next_q_target = self.target_network(batch.next_observations)
            ends = batch.terminated, batch.discounts
            if self.config.double:
                next_q_online = self.online(batch.next_observations)
                targets = self.double_q_targets(batch.rewards, next_q_online, next_q_target, *ends)
            else:
                targets = self.q_targets(batch.rewards, next_q_target, *ends)
        q_taken = pick(self.online(batch.observations), batch.actions)
        loss = self.value_loss(q_taken, targets, batch.weights)
        return loss, {"loss": loss, "mean_value": q_taken, "td_errors": targets - q_taken.detach()}
