"""The option-critic (Bacon, Harb and Precup, 2017). Chapter 10 builds it.

This is the on-policy form with a deliberation cost (Harb and others, 2018): an A2C with several
policies, the options, each of which also learns where to stop.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.agents.a2c import ATARI_PAPER, policy_loss
from rl_book.agents.dqn import epsilon_greedy
from rl_book.blocks.distributions import Categorical, categorical_entropy
from rl_book.blocks.networks import pick
from rl_book.blocks.returns import gae
from rl_book.blocks.schedules import linear
from rl_book.training import playing
from rl_book.training.agent import Agent
from rl_book.training.config import Config, takes
from rl_book.training.playing import Context, Memory
from rl_book.training.settings import (
    Count,
    NonNegative,
    Positive,
    ScheduledRate,
    ScheduledShare,
    Share,
)

__all__ = ["OptionCritic"]


@dataclass(frozen=True, kw_only=True)
class OptionCriticConfig(Config):
    """The settings of the option-critic."""

    num_envs: Count = 16
    lr: ScheduledRate = linear(2e-3, 1e-4, steps=200_000)
    layer_norm: bool = True
    normalize_rewards: bool = True
    max_grad_norm: Positive | None = 0.5
    num_options: Count = 4
    """How many policies there are to choose from."""
    deliberation_cost: NonNegative = 0.01
    """η: how much worse than a fresh choice an option must be before it learns to stop. It is in
    the units that the agent learns in, after `normalize_rewards`."""
    epsilon: ScheduledShare = 0.1
    """The chance that the next option is picked at random."""
    max_handicap: NonNegative = 0.05
    """When options are compared, each is excused up to this much of its mean shortfall from the
    best, so that it gets the states where it is least behind. At 0, as in the papers, whichever
    gets ahead first tends to take every state."""
    entropy_coef: ScheduledRate = 0.01
    """The weight of the bonus for keeping each option's policy undecided."""
    rollout_steps: Count = 16
    """Steps of each env copy in one rollout."""
    gae_lambda: Share = 0.9
    """λ: 0 gives the first paper's one-step targets, and 1 sums a whole rollout's TD errors. The
    second paper's n-step targets differ from those: they are cut where an option ends."""
    value_coef: NonNegative = 1.0
    """The weight of the critic's loss."""

    presets = {"paper": ATARI_PAPER | {"num_options": 8, "max_handicap": 0, "max_grad_norm": 40}}


class Heads(NamedTuple):
    q: Any  # [..., O], the value of running each option from here
    policies: Any  # [..., O, A]
    terminations: Any  # [..., O], the chance that an option ends on arriving here


class Steps(NamedTuple):
    """A rollout, as the agent senses it. Each field begins with the axes [T, B]."""

    before: Tensor
    option: Tensor
    action: Tensor
    reward: Tensor
    after: Tensor
    terminated: Tensor
    truncated: Tensor


class OptionNetwork(nn.Module):
    """Observations [B, *shape] -> `Heads`, with logits for the policies.

    Each option's value and logits are a common part plus its own, so that one which is seldom
    chosen still gains from what the others learn. The papers' heads have no common part.
    """

    def __init__(
        self,
        encoder: nn.Module,
        critic_encoder: nn.Module | None,
        features: int,
        num_options: int,
        num_actions: int,
    ) -> None:
        super().__init__()
        self.encoder, self.critic_encoder, self.num_options = encoder, critic_encoder, num_options
        self.critic_head = nn.Linear(features, 1 + num_options)
        self.option_head = nn.Linear(features, (1 + num_options) * (1 + num_actions))
        self.handicaps = nn.Buffer(torch.zeros(num_options))  # added to the values when choosing
        with torch.no_grad():  # start undecided, and with no favourite option
            for head in (self.critic_head, self.option_head):
                head.weight.mul_(0.01)
                head.bias.zero_()

    def forward(self, observations: Tensor) -> Heads:
        features = self.encoder(observations)
        outputs = self.option_head(features).unflatten(1, (1 + self.num_options, -1))
        if self.critic_encoder is not None:
            features = self.critic_encoder(observations)
        q, logits = self.critic_head(features), outputs[..., 1:]
        q, logits = q[:, :1] + q[:, 1:], logits[:, :1] + logits[:, 1:]
        return Heads(q, logits, outputs[:, 1:, 0].sigmoid())


def choice_values(q: Tensor, epsilon: float) -> Tensor:  # [..., O] -> [...]
    """V: the value of a fresh, ε-greedy choice among the options."""
    return (1 - epsilon) * q.amax(dim=-1) + epsilon * q.mean(dim=-1)


def arrival_values(q: Tensor, values: Tensor, terminations: Tensor) -> Tensor:  # all [...]
    """U: the value of arriving with an option, which either goes on or gives way to a new one."""
    return (1 - terminations) * q + terminations * values


def termination_loss(
    terminations: Tensor,  # [...], β of the option that arrived, in the state where it arrived
    q: Tensor,  # [...], of that option there
    values: Tensor,  # [...], of a fresh choice there
    terminated: Tensor,  # [...], bool: the episode ended, so there was nothing to decide
    cost: float,
) -> Tensor:  # []
    """Descending it makes an option stop where it is more than `cost` worse than a fresh choice."""
    return (terminations * ~terminated * (q - values + cost).detach()).mean()


class OptionCritic(Agent):
    """Learns a few policies, where each should stop, and which to start next."""

    Config = OptionCriticConfig
    config: OptionCriticConfig
    __init__ = takes(OptionCriticConfig)
    action_reason = "each of its options is a softmax over the actions"

    Network = OptionNetwork
    choice_values = staticmethod(choice_values)
    arrival_values = staticmethod(arrival_values)
    termination_loss = staticmethod(termination_loss)
    policy_loss = staticmethod(policy_loss)

    @torch.no_grad()
    def options(self, observation: Any) -> Heads:
        """Every option's value `q`, action probabilities `policies`, and `terminations`, as arrays.

        A batch of observations gives each a leading axis, from which maps can be drawn.
        """
        inputs, batched = playing.first_inputs(self, observation)
        q, logits, terminations = self.network(inputs)
        heads = q * self.senses.reward_scale, logits.softmax(dim=-1), terminations
        return Heads(*(each.cpu().numpy()[slice(None) if batched else 0] for each in heads))

    def build(self) -> None:
        encoder, features = self.make_encoder()
        critic_encoder = None if self.senses.codec.has_images else self.make_encoder()[0]
        sizes = features, self.config.num_options, self.actions.size
        self.network = self.Network(encoder, critic_encoder, *sizes)
        self.optimizer = self.make_optimizer(self.network)
        self.policy = Categorical(categorical_entropy)

    def blank_memory(self, batch_size: int) -> Memory:
        """The running option, and the chance that it has lasted this long: none, at the start."""
        options = torch.zeros(batch_size, dtype=torch.int64, device=self.device)
        return options, torch.zeros(batch_size, device=self.device)

    def act(self, observations: Tensor, context: Context) -> tuple[Tensor, Memory]:
        (options, survival), generator = context.memory, context.generator
        q, logits, terminations = self.network(observations)
        q, survival = q + self.network.handicaps, survival * (1 - pick(terminations, options))
        explore = context.mode == "explore"
        if explore:
            ends = torch.rand(len(q), generator=generator, device=self.device) >= survival
            fresh = epsilon_greedy(q, self.now(self.config.epsilon), generator)
            survival = torch.ones_like(survival)  # the coin has settled it
        else:  # with no coin to toss, an option runs for its median length
            ends, fresh = survival < 0.5, q.argmax(dim=1)
        options = torch.where(ends, fresh, options)
        logits = of_option(logits, options)
        actions = self.policy.sample(logits, generator) if explore else self.policy.best(logits)
        return actions, (options, torch.where(ends, 1.0, survival))

    def estimate(self, observations: Tensor) -> Tensor:
        return self.network(observations).q.amax(dim=1)

    def iterate(self) -> None:
        rows = [(self.collect()[:6], self.memory[0]) for _ in range(self.config.rollout_steps)]
        steps, options = zip(*rows, strict=True)
        before, actions, rewards, after, terminated, truncated = (
            self.tensor(np.stack(field)) for field in zip(*steps, strict=True)
        )
        observations = self.senses.observations(torch.cat([before, after]))
        with self.training():
            here, there = self.heads(observations)
            rewards = self.senses.rewards(rewards.float())
            step = torch.stack(options), actions, rewards, terminated, truncated
            diagnostics = self.update(here, there, *step)
        self.report_tensors(diagnostics.items())

    def heads(self, observations: Tensor) -> tuple[Heads, Heads]:
        """Those of a rollout's states, and of their successors, which follow them: [2T, B, ...]."""
        flat = self.network(observations.flatten(0, 1))
        both = [each.unflatten(0, (2, -1, observations.shape[1])) for each in flat]
        return Heads(*(each[0] for each in both)), Heads(*(each[1] for each in both))

    def loss(self, steps: Steps) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss on a rollout, and its diagnostics."""
        here, there = self.heads(torch.cat([steps.before, steps.after]))
        ends = steps.terminated, steps.truncated
        return self.losses(here, there, steps.option, steps.action, steps.reward, *ends)

    def update(
        self,
        here: Heads,
        there: Heads,
        options: Tensor,
        actions: Tensor,
        rewards: Tensor,
        terminated: Tensor,
        truncated: Tensor,
    ) -> dict[str, Tensor]:
        """One step for the critic, the policies and the terminations together."""
        ends = terminated, truncated
        loss, diagnostics = self.losses(here, there, options, actions, rewards, *ends)
        self.optimizer.descend(loss, self.steps)
        self.updates += 1
        means = there.q.detach().mean(dim=(0, 1))
        self.network.handicaps.copy_((means.max() - means).clamp(max=self.config.max_handicap))
        return diagnostics

    def losses(
        self,
        here: Heads,  # [T, B, ...], in each step's state
        there: Heads,  # [T, B, ...], in its successor
        options: Tensor,  # [T, B], as are the rest
        actions: Tensor,
        rewards: Tensor,
        terminated: Tensor,
        truncated: Tensor,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss that is descended, and its parts. The history's `loss` has no entropy bonus."""
        config = self.config
        q, logits = pick(here.q, options), of_option(here.policies, options)
        next_q, stops = there.q.detach(), pick(there.terminations, options)

        def stay_or_switch(q: Tensor) -> tuple[Tensor, Tensor]:
            return pick(q, options), self.choice_values(q, self.now(config.epsilon))

        arrivals = self.arrival_values(*stay_or_switch(next_q), stops.detach())
        advantages = gae(
            rewards, q, arrivals, terminated, truncated, config.gamma, config.gae_lambda
        )

        acting = self.policy_loss(self.policy.log_probs(logits, actions), advantages)
        rivals = stay_or_switch(next_q + self.network.handicaps)
        stopping = self.termination_loss(stops, *rivals, terminated, config.deliberation_cost)
        judging = self.value_loss(q, q.detach() + advantages)
        entropy = self.policy.entropy(logits).mean()
        loss = acting + stopping + config.value_coef * judging

        everyone = torch.arange(config.num_options, device=self.device)
        shares = (options[..., None] == everyone).float().mean(dim=(0, 1))
        return loss - self.now(config.entropy_coef) * entropy, {
            "loss": loss,
            "policy_loss": acting,
            "value_loss": judging,
            "entropy": entropy,
            "mean_value": q.mean(),
            "termination": stops.mean(),
            "options_in_use": 1 / shares.square().sum(),
        }


def of_option(logits: Tensor, options: Tensor) -> Tensor:  # [..., O, A], [...] -> [..., A]
    return logits.take_along_dim(options[..., None, None], dim=-2).squeeze(-2)
