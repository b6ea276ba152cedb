"""The actor-critic with experience replay (Wang and others, 2017). Chapter 9 builds it.

Algorithm 9.1. ACER
1. Start with an actor, a critic, an average policy equal to the actor, and an empty replay.
2. Repeat:
3.     In each copy of the environment, play T steps of π, noting its statistics as μ.
4.     Add each copy's sequence to the replay.
5.     For those new sequences, and then for a few batches of replayed ones:
6.         Form the Retrace targets y.
7.         Form g, with its bias correction, and project it to z.
8.         Move the policy's statistics along z, and the critic towards y.
9.         Move the average policy a little towards the actor.

The trust region acts on each sample's gradient with respect to the policy's statistics, so the
formulas return such gradients, to be ascended, where other agents have a loss. ρ is π/μ, and c is
the largest importance weight.
"""

import contextlib
import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional

from rl_book.agents.a3c import pull_weights, push_gradients
from rl_book.blocks import returns
from rl_book.blocks.actor_critic import ActorCritic, Outputs
from rl_book.blocks.networks import frozen_copy, mlp, pick, soft_update
from rl_book.blocks.schedules import linear
from rl_book.distributed.hogwild import Hogwild, WorkerConfig
from rl_book.envs.boundary.stepping import Step
from rl_book.replay.rollouts import Rollout, SequenceReplay
from rl_book.training.config import ATARI, takes
from rl_book.training.policy_agent import Batch, PolicyAgent
from rl_book.training.replay_config import ReplayConfig
from rl_book.training.reports import Loss
from rl_book.training.run import Iterate
from rl_book.training.settings import Count, Natural, NonNegative, Positive, ScheduledRate, Share
from rl_book.training.validation import Validation

__all__ = ["ACER"]

PAPER = ATARI | {
    "workers": 16,
    "num_envs": 1,
    "lr": 7e-4,
    "optimizer": "rmsprop",
    "gamma": 0.99,
    "rollout_steps": 20,
    "batch_size": 20,
    "buffer_size": 50_000,
    "replay_ratio": 4,
    "value_coef": 0.5,
    "entropy_coef": 0.001,
    "max_grad_norm": 10,
    "max_importance_weight": 10,
    "clip_rewards": True,
    "normalize_rewards": False,
}

DUELING_SAMPLES = 5
TINY = 1e-8


@dataclass(frozen=True, kw_only=True)
class RolloutReplayConfig(ReplayConfig, WorkerConfig):
    """How rollouts are replayed. Each worker has a replay of its own."""

    replay_ratio: NonNegative = 2.0
    """The mean number of replayed updates for each rollout. The count is drawn from a Poisson."""
    batch_size: Count = 256
    """Steps in each replayed update, rounded up to whole sequences of `rollout_steps`."""
    train_every: Count | None = None  # type: ignore[assignment]
    """Env steps between rounds of replayed updates. None means after each rollout."""
    gradient_steps: Natural | None = None  # type: ignore[assignment]
    """A fixed number of replayed updates in each round, in place of `replay_ratio`."""


@dataclass(frozen=True, kw_only=True)
class ACERConfig(RolloutReplayConfig):
    """The settings of ACER."""

    num_envs: Count = 16
    gamma: Share = 0.995
    lr: ScheduledRate = linear(2e-3, 1e-4, steps=500_000)
    entropy_coef: ScheduledRate = linear(0.04, 0.001, steps=100_000)
    max_importance_weight: Positive = 10.0
    """c: the most that one replayed action can count for."""
    bias_correction: bool = True
    """Put back, on the critic's word, what that limit cuts off."""
    trust_region: NonNegative | None = 1.0
    """δ: how fast an update may take the policy away from its running average. None is off."""
    average_decay: Share = 0.99
    """The share of itself that the average policy keeps at each update."""

    continuous = {
        "num_envs": 8,
        "rollout_steps": 32,
        "gamma": 0.99,
        "initial_std": 0.35,
        "normalize_observations": True,
        "lr": linear(2e-3, 1e-4, steps=300_000),
        "max_importance_weight": 5.0,
        "entropy_coef": 0.0,
    }
    presets = {
        "paper": PAPER,
        "atari": PAPER | {"workers": 0, "num_envs": 16, "batch_size": 320, "buffer_size": 100_000},
    }


def discrete_gradient(
    probs: Tensor,  # [..., A], π
    behaviour: Tensor,  # [..., A], μ
    actions: Tensor,  # [...]
    q: Tensor,  # [..., A]
    targets: Tensor,  # [...], the Retrace estimate for the action taken
    c: float,
) -> tuple[Tensor, Tensor]:  # [..., A], [..., A]
    """The policy gradient with respect to `probs`: the truncated term, and its bias correction.

    The first uses the real return, with a weight of at most c. The second puts back what that cut
    off, for every action, on the critic's word.
    """
    values = (probs * q).sum(dim=-1, keepdim=True)
    ratios = probs / behaviour
    taken = functional.one_hot(actions, probs.shape[-1])
    truncated = taken * ratios.clamp(max=c) * (targets[..., None] - values) / probs
    return truncated, (1 - c / ratios).clamp(min=0) * (q - values)


def project(
    gradients: Tensor,  # [..., P], g
    kl_gradients: Tensor,  # [..., P], k: the direction that leaves the average policy fastest
    delta: float,
) -> Tensor:  # [..., P]
    """For each sample, the nearest vector to g whose product with k is at most δ."""
    excess = (kl_gradients * gradients).sum(dim=-1, keepdim=True) - delta
    lengths = kl_gradients.square().sum(dim=-1, keepdim=True)
    return gradients - (excess / (lengths + TINY)).clamp(min=0) * kl_gradients


def stochastic_dueling_q(
    values: Tensor,  # [...]
    advantages: Tensor,  # [...], of the actions asked about
    sampled_advantages: Tensor,  # [N, ...], of N actions drawn from the policy
) -> Tensor:  # [...]
    """A dueling head for actions that cannot be listed: samples stand in for the mean."""
    return values + advantages - sampled_advantages.mean(dim=0)


def value_targets(values: Tensor, q: Tensor, targets: Tensor, ratios: Tensor) -> Tensor:  # [...]
    """V, corrected by as much of Q's error as the policy can claim for its own."""
    return values + ratios.clamp(max=1) * (targets - q)


def gaussian_score(statistics: Tensor, actions: Tensor) -> Tensor:  # [..., 2D], [..., D]
    """The gradient of log π(action) with respect to the means and the log deviations."""
    means, log_stds = statistics.chunk(2, dim=-1)
    distances = (actions - means) / log_stds.exp()
    return torch.cat([distances / log_stds.exp(), distances**2 - 1], dim=-1)


def continuous_gradient(
    scores: Tensor,  # [2, ..., P], of the replayed action and of a fresh one from π
    ratios: Tensor,  # [2, ...], of the same two
    advantages: Tensor,  # [2, ...], by the real return for the first, and the critic for the second
    c: float,
) -> tuple[Tensor, Tensor]:  # [..., P], [..., P]
    """`discrete_gradient` for a Gaussian: one fresh action stands in for the sum over all."""
    truncated = ratios[0].clamp(max=c) * advantages[0]
    correction = (1 - c / ratios[1]).clamp(min=0) * advantages[1]
    return truncated[..., None] * scores[0], correction[..., None] * scores[1]


def gaussian_kl_gradient(statistics: Tensor, average: Tensor) -> Tensor:  # all [..., 2D]
    """The gradient of KL(average ‖ π) with respect to π's means and log deviations."""
    means, log_stds = statistics.chunk(2, dim=-1)
    average_means, average_log_stds = average.chunk(2, dim=-1)
    gaps, variances = means - average_means, (2 * log_stds).exp()
    spreads = (2 * average_log_stds).exp() + gaps**2
    return torch.cat([gaps / variances, 1 - spreads / variances], dim=-1)


class Terms(NamedTuple):
    """What the discrete and the continuous form each work out."""

    statistics: Tensor  # [T, B, P], φ: the numbers that the two gradients are taken with respect to
    gradients: Tensor  # [T, B, P], of the policy's objective
    kl_gradients: Tensor  # [T, B, P], of the KL divergence from the average policy
    value_loss: Tensor  # []
    ratios: Tensor  # [T, B], ρ of the actions taken


class ACER(PolicyAgent):
    """An actor-critic that also learns from replayed sequences, corrected for who played them."""

    Config = ACERConfig
    config: ACERConfig
    __init__ = takes(ACERConfig)
    action_spaces = (spaces.Discrete, spaces.Box)
    action_reason = "its critic values one choice among several, or one vector"

    Replay = SequenceReplay
    retrace = staticmethod(returns.retrace)
    discrete_gradient = staticmethod(discrete_gradient)
    project = staticmethod(project)
    continuous_gradient = staticmethod(continuous_gradient)
    stochastic_dueling_q = staticmethod(stochastic_dueling_q)
    value_targets = staticmethod(value_targets)
    soft_update = staticmethod(soft_update)
    pull_weights = staticmethod(pull_weights)
    push_gradients = staticmethod(push_gradients)

    def make_network(self, critic_outputs: int) -> ActorCritic:
        """The critic gives each discrete action's Q; or V, with a further head for advantages."""
        network = super().make_network(1 if self.continuous else self.actions.size)
        if self.continuous:
            width = self.config.hidden[-1] if self.config.hidden else network.features
            layers = mlp(network.features + self.actions.size, [width], self.config.layer_norm)
            network.advantage_head = nn.Sequential(layers, nn.Linear(width, 1))
        return network

    def build(self) -> None:  # line 1
        super().build()
        config = self.config
        self.average = frozen_copy(self.network)
        self.replay = self.Replay(math.ceil(config.buffer_size / config.rollout_steps), Rollout)
        self.replay.device = self.device
        average = [*self.average.parameters(), *self.average.buffers()]
        self.hogwild = Hogwild(self.pull_weights, self.push_gradients, average, self.replay)
        if config.validation_size:
            self.validation = Validation(config.validation_size, self.hold_out, self.measure)

    def state_values(self, outputs: Outputs) -> Tensor:
        if self.continuous:
            return super().state_values(outputs)
        return (outputs.statistics.softmax(dim=-1) * outputs.critic).sum(dim=-1)

    def action_values(self, observations: Tensor) -> Tensor:
        if self.continuous:
            return super().action_values(observations)
        return self.network(observations[None], *self.initial_state(len(observations))).critic[0]

    def values_of(self, observations: Tensor, state: Tensor | None) -> Tensor:  # [B]
        return self.state_values(self.network(observations[None], state))[0]

    def iterate(self) -> None:  # line 2
        self.hogwild.pull(self.network)  # as in A3C, if there are workers
        rollout = self.collect_rollout()  # line 3
        batch = self.prepare(rollout)
        with torch.no_grad():
            behaviour = self.outputs(batch).statistics
        self.replay.add(rollout._replace(behaviour=behaviour.cpu().numpy()))  # line 4
        sequences = math.ceil(self.config.batch_size / self.config.rollout_steps)
        with self.training():  # line 5
            self.report(self.update(batch._replace(behaviour=behaviour)))
            for _ in range(self.replays_due()):
                self.report(self.update(self.prepare(self.replay.sample(sequences, self.rng))))

    def update(self, batch: Batch) -> dict[str, Tensor]:
        loss, diagnostics = self.loss(batch)
        self.optimizer.backward(loss, self.network)  # line 8
        self.report(self.hogwild.push(self.network))
        self.optimizer.step(self.steps)
        self.hogwild.pull(self.network)
        self.soft_update(self.average, self.network, 1 - self.config.average_decay)  # line 9
        self.updates += 1
        return diagnostics

    def loss(self, batch: Batch) -> Loss:
        config, outputs = self.config, self.outputs(batch)
        average = self.average(batch.observations, batch.state, batch.starts).statistics
        assert batch.behaviour is not None
        form = self.continuous_terms if self.continuous else self.discrete_terms
        terms = form(batch, outputs, batch.behaviour, average)

        gradients = terms.gradients
        if config.trust_region is not None:  # line 7
            gradients = self.project(gradients, terms.kl_gradients, config.trust_region)
        # This product has just the gradient that we worked out, and carries it to the weights.
        policy_loss = -(terms.statistics * gradients).sum(dim=-1).mean()
        loss = policy_loss + config.value_coef * terms.value_loss
        with torch.no_grad():
            return loss, {
                "loss": terms.value_loss,
                "mean_value": self.state_values(outputs).mean(),
                "entropy": self.policy.entropy(outputs.statistics).mean(),
                "clip_fraction": (terms.ratios > config.max_importance_weight).float().mean(),
                "projected_fraction": (gradients != terms.gradients).any(dim=-1).float().mean(),
            }

    def discrete_terms(
        self, batch: Batch, outputs: Outputs, behaviour: Tensor, average: Tensor
    ) -> Terms:
        config, c = self.config, self.config.max_importance_weight
        statistics, q = outputs.statistics.softmax(dim=-1), outputs.critic
        q_taken = pick(q, batch.actions)
        with torch.no_grad():
            probs = statistics.clamp(min=TINY)
            behaviour = behaviour.softmax(dim=-1).clamp(min=TINY)
            ratios = pick(probs / behaviour, batch.actions)
            next_values = self.next_values(batch, outputs)
            targets = self.targets(batch, q_taken, next_values, ratios.clamp(max=1))  # line 6

            gradients, correction = self.discrete_gradient(
                probs, behaviour, batch.actions, q, targets, c
            )
            gradients = gradients + config.bias_correction * correction
            gradients = gradients - self.now(config.entropy_coef) * (probs.log() + 1)
            kl_gradients = -average.softmax(dim=-1) / probs
        return Terms(statistics, gradients, kl_gradients, self.value_loss(q_taken, targets), ratios)

    def continuous_terms(
        self, batch: Batch, outputs: Outputs, behaviour: Tensor, average: Tensor
    ) -> Terms:
        config, c = self.config, self.config.max_importance_weight
        statistics, values = outputs.statistics.detach(), self.state_values(outputs)
        many = statistics.expand(DUELING_SAMPLES + 1, *statistics.shape)
        # Row 0 is the action taken, row 1 a fresh one for the correction, and the rest centre A.
        actions = torch.cat([batch.actions[None], self.policy.sample(many, self.generator)])
        features = outputs.features.expand(len(actions), *outputs.features.shape)
        inputs = torch.cat([features, actions.clamp(-1, 1)], dim=-1)
        advantages = self.network.get_submodule("advantage_head")(inputs).squeeze(-1)
        q, q_fresh = (self.stochastic_dueling_q(values, a, advantages[2:]) for a in advantages[:2])

        with torch.no_grad():
            log_probs, behaviour_log_probs = (
                self.policy.log_probs(policy, actions[:2]) for policy in (statistics, behaviour)
            )
            ratios, _ = both_ratios = (log_probs - behaviour_log_probs).exp()
            next_values = self.next_values(batch, outputs)
            traces = (ratios ** (1 / self.actions.size)).clamp(max=1)
            targets = self.targets(batch, q, next_values, traces)
            untraced = self.targets(batch, q, next_values, torch.ones_like(traces))
            value_targets = self.value_targets(values, q, targets, ratios)

            scores = gaussian_score(statistics, actions[:2])
            gains = torch.stack([untraced, q_fresh]) - values
            gradients, correction = self.continuous_gradient(scores, both_ratios, gains, c)
            gradients = gradients + config.bias_correction * correction
            gradients[..., self.actions.size :] += self.now(config.entropy_coef)
            kl_gradients = gaussian_kl_gradient(statistics, average)
        value_loss = self.value_loss(q, targets) + self.value_loss(values, value_targets)
        return Terms(outputs.statistics, gradients, kl_gradients, value_loss, ratios)

    def targets(self, batch: Batch, q: Tensor, next_values: Tensor, traces: Tensor) -> Tensor:
        flags = batch.terminated, batch.truncated
        return self.retrace(batch.rewards, q, next_values, traces, *flags, self.config.gamma)

    def replays_due(self) -> int:
        config = self.config
        if self.replay.added * config.rollout_steps < config.learning_starts:
            return 0
        rollout = config.num_envs * config.rollout_steps
        period = config.train_every or rollout
        rounds = self.passed(period)
        if config.gradient_steps is not None:
            return rounds * config.gradient_steps
        return int(self.rng.poisson(config.replay_ratio * rounds * period / rollout))

    # The plumbing.

    def running(self) -> contextlib.AbstractContextManager[Iterate | None]:
        return self.hogwild.running(self, self.config.workers)

    def replay_bytes(self) -> int:
        config = self.config
        frames = (config.frame_stack + 1) * self.preprocessor.codec.frame_bytes
        state = 8 * config.memory_size * config.recurrent // config.rollout_steps
        step = frames + state + 12 * self.actions.size + 7
        return (1 + config.workers) * config.buffer_size * step

    def hold_out(self, steps: list[Step]) -> Rollout:
        return self.stack(steps, self.initial_state(1))

    def measure(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """The mean value of held-out steps, and the mean size of their one-step TD errors."""
        outputs = self.outputs(batch := self.prepare(rollout))
        values, next_values = self.state_values(outputs), self.next_values(batch, outputs)
        ends = batch.terminated, batch.truncated
        targets = returns.n_step_returns(batch.rewards, next_values, *ends, self.config.gamma, 1)
        return values.mean(), (targets - values).abs().mean()
