"""Never Give Up (Badia and others, 2020). Chapter 14 builds it.

One R2D2 network learns a family of policies, its *arms* j. Each adds its own share β of an
intrinsic reward rⁱ to the env's, and has its own discount γ. Arm 0 takes no share, and is the
one evaluated.

Algorithm 14.1. Never Give Up
1. Start as R2D2 does, with an embedding and RND too.
2. Repeat. The actors, each for a few steps:
3.     Act εᵢ-greedily on arm j's values, and note the action's probability μ.
4.     Score the new observation for rⁱ, and remember it.
5.     Give the builder the step, with r, rⁱ, j and μ.
6.     If the episode ended, draw j, and restart the episodic memory.
7.     Store finished sequences, with first priorities.
8. The learner: draw a batch, and relabel some of it.
9.     Form each sequence's rewards, r + βⱼ rⁱ.
10.    Form transformed Retrace targets with γⱼ.
11.    Update θ, the priorities and θ⁻ as R2D2 does.
12.    Now and then, train the embedding and the predictor.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_book.agents.r2d2 import ONE_MACHINE, R2D2, R2D2Config
from rl_book.blocks import episodic
from rl_book.blocks.intrinsic import EpisodicMemory, Novelty
from rl_book.blocks.losses import masked_mean
from rl_book.blocks.networks import pick, soft_update
from rl_book.blocks.normalizers import RunningMoments
from rl_book.blocks.returns import rescale, retrace, unrescale
from rl_book.blocks.schedules import linear
from rl_book.envs.boundary.stepping import Step
from rl_book.replay.sequences import Sequences
from rl_book.training.acting import Context, State, reset_rows
from rl_book.training.config import takes
from rl_book.training.recurrent_agent import SequenceBatch
from rl_book.training.reports import Loss
from rl_book.training.settings import Count, NonNegative, Positive, ScheduledRate, Share

__all__ = ["NGU"]

EMBEDDING_DECAY = 1e-5
TARGET_EPSILON = 0.01  # of the policy whose values are learned

PAPER = R2D2Config.presets["paper"] | {
    "adam_epsilon": 1e-4,
    "mixtures": 32,
    "fixed_arms": True,
    "scored": "observation",
    "embedding_refresh": "episode",
    "intrinsic_scale": 0.3,
    "short_gamma": 0.99,
    "embedding_size": 32,
    "episodic_size": 30_000,
    "novelty_lr": 5e-4,
    "distillation_lr": None,
    "novelty_steps": 5,
    "novelty_every": 1,
    "novelty_window": None,
    "relabel": 0.0,
    "importance_exponent": 0.0,
    "epsilon_spread": 7.0,
    "eval_epsilon": 0.01,
    "frame_stack": 1,
    "normalize_observations": False,
    "normalize_rewards": False,
    "buffer_size": 5_000_000,
    "learning_starts": 6_250 * 40,  # sequences, times the new steps in each
    "refresh_every": 100 * 256,  # steps of each actor, times the actors
    "target_update_every": 1_500 * 6_400,
}


@dataclass(frozen=True, kw_only=True)
class NGUConfig(R2D2Config):
    """The settings of NGU."""

    mixtures: Count = 4
    """N: the number of arms. A single one has β = `intrinsic_scale` and γ = `gamma`."""
    intrinsic_scale: ScheduledRate = 0.001
    """β of the most curious arm. A new state earns about 40, so this suits a goal worth about 1.
    Larger rewards are brought down to that size by `normalize_rewards`."""
    gamma: Share = 0.97
    """The discount of arm 0."""
    short_gamma: Share = 0.8
    """The discount of the most curious arm, or `gamma` if that is lower."""
    fixed_arms: bool = False
    """Give each actor one arm for good, and not a random one for each episode."""
    scored: Literal["successor", "observation"] = "successor"
    """Pay a step for the novelty of where it led, or of where it was taken."""
    episodic: bool = True
    """Pay for observations that are unlike the earlier ones of their episode."""
    lifelong: bool = True
    """Multiply that by up to 5 where RND is surprised. Alone, it pays the multiplier less 1."""
    embedding: Literal["inverse", "random"] = "inverse"
    """Compare observations by features that reveal the agent's actions, or by untrained ones."""
    embedding_size: Count = 16
    """The number of those features."""
    embedding_refresh: Literal["step", "episode"] = "episode"
    """When an actor takes up a newer embedding. With "step", an embedding that is being learned
    makes places look new that the episode has seen already."""
    episodic_size: Count = 500
    """How many of an episode's latest observations are remembered."""
    neighbours: Count = 10
    """k: how many of the nearest of those are counted."""
    novelty_lr: Positive = 5e-4
    """The learning rate of the embedding, and of RND's predictor unless that has its own."""
    distillation_lr: Positive | None = 1e-2
    """The learning rate of RND's predictor, or None for `novelty_lr`. In a short run it has to be
    quick, or the multiplier cannot tell a well-trodden path from a new one."""
    novelty_steps: Count | None = None
    """They learn from this many steps at the end of each replayed sequence. None is all."""
    novelty_every: Count = 4
    """Updates of the Q network for each of theirs."""
    novelty_window: Count | None = 1_000
    """About how many of the latest distances and errors their running means follow. None is all."""
    relabel: Share = 0.5
    """The share of replayed sequences that are trained under a random arm, and not their own."""
    retrace_lambda: Share | None = 0.95
    """λ: how far Retrace's traces reach. None takes R2D2's targets of `n_step` steps instead."""
    lr: ScheduledRate = linear(2e-3, 2e-4, steps=100_000)
    normalize_observations: bool = True
    normalize_rewards: bool = True
    min_reward_scale: NonNegative = 1.0
    reward_scale_gamma: Share | None = 0.0
    sequence_length: Count = 12
    buffer_size: Count = 64_000
    epsilon_spread: NonNegative = 5.0

    binary = {"normalize_observations": False}  # it costs the disco maze a third of its coverage
    presets = {"paper": PAPER, "atari": PAPER | ONE_MACHINE}


class Labels(NamedTuple):
    """What is stored with a step, beside its action and its reward. They travel side by side."""

    arm: Tensor  # [...]
    intrinsic: Tensor  # [...], the reward rⁱ
    probability: Tensor  # [...], μ of the action

    @classmethod
    def unpack(cls, labels: Tensor) -> "Labels":  # [..., 3]
        arm, intrinsic, probability = labels.unbind(dim=-1)
        return cls(arm.long(), intrinsic, probability)

    def pack(self) -> Tensor:  # [..., 3]
        return torch.stack([field.float() for field in self], dim=-1)


ARM = Labels._fields.index("arm")  # for the replay's arrays


class Running(NamedTuple):
    """The policy's state."""

    recurrent: Tensor  # [B, M]
    actions: Tensor  # [B], the last ones; -1 at an episode's start
    labels: Tensor  # [B, 3], of the last step
    counts: Tensor  # [B], and
    embeddings: Tensor  # [B, C, D], of the episodic memory

    @property
    def episodic_memory(self) -> EpisodicMemory:
        return EpisodicMemory(self.counts, self.embeddings)


def arm_scales(count: int, scale: float) -> np.ndarray:  # [count]
    """β of each arm: from 0 to `scale`, crowded towards both ends. A lone arm has `scale`."""
    inner = scale / (1 + np.exp(-10 * (2 * np.arange(1, count - 1) / max(count - 2, 1) - 1)))
    return np.array([0, *inner, scale][-count:])


def arm_discounts(count: int, long: float, short: float) -> np.ndarray:  # [count]
    """γ of each arm: the horizons 1/(1 − γ) shrink in equal ratios. A lone arm has `long`."""
    shares = np.linspace(0, 1, count)
    return 1 - (1 - long) ** (1 - shares) * (1 - short) ** shares


def policy_probabilities(q: Tensor, epsilon: float | Tensor) -> Tensor:  # [..., A] -> [..., A]
    """The probability of each action under ε-greedy. A tensor `epsilon` is [..., 1]."""
    actions = q.shape[-1]
    return (1 - epsilon) * functional.one_hot(q.argmax(dim=-1), actions) + epsilon / actions


def transformed_retrace(
    rewards: Tensor,  # [T, B]
    q: Tensor,  # [T + 1, B, A], rescaled, by the target network
    policy: Tensor,  # [T + 1, B, A], π
    actions: Tensor,  # [T, B]
    behaviour: Tensor,  # [T, B], μ of those actions
    terminated: Tensor,  # [T, B], bool
    truncated: Tensor,  # [T, B], bool
    gamma: Tensor,  # [B]
    lam: float,
) -> Tensor:  # [T, B], rescaled
    """Retrace in the units of the reward, between h⁻¹ and h."""
    q = unrescale(q)
    traces = lam * (pick(policy[:-1], actions) / behaviour).clamp(max=1)
    q_taken, next_values = pick(q[:-1], actions), (policy * q)[1:].sum(dim=2)
    return rescale(retrace(rewards, q_taken, next_values, traces, terminated, truncated, gamma))


class NGU(R2D2):
    """R2D2 with a reward for novelty that is renewed in every episode."""

    Config = NGUConfig
    config: NGUConfig
    __init__ = takes(NGUConfig)
    _only_tensors = ("choose_actions", "values_and_errors")  # so compile=True can record them whole

    Bonus = None  # the replay keeps the two rewards apart
    inverse_loss = staticmethod(episodic.inverse_loss)
    nearest_distances = staticmethod(episodic.nearest_distances)
    episodic_rewards = staticmethod(episodic.episodic_rewards)
    lifelong_multipliers = staticmethod(episodic.lifelong_multipliers)
    arm_scales = staticmethod(arm_scales)
    arm_discounts = staticmethod(arm_discounts)
    transformed_retrace = staticmethod(transformed_retrace)

    label_width = len(Labels._fields)
    arm: int | None = None
    """Set it to make `evaluate`, `predict` and `watch` play that arm. Training ignores it."""

    def build(self) -> None:  # line 1
        if type(self).Bonus:
            raise TypeError(
                f"{type(self).__name__} has a Bonus, which would be mixed into the env's reward. "
                "Override episodic_rewards or lifelong_multipliers instead."
            )
        super().build()
        self.novelty = self.make_novelty()
        self._shares = np.asarray(self.arm_scales(self.config.mixtures, 1.0), np.float32)
        self._sent_shares = self.tensor(self._shares)
        self._discounts = self.tensor(np.asarray(self.discounts(), np.float32))
        self._arms = np.full(self.config.num_envs, -1)  # of each copy's episode, once chosen

    def make_novelty(self) -> Novelty:
        config = self.config
        novelty = Novelty(
            episodic.InverseModel(*self.make_encoder(), config.embedding_size, self.actions.size),
            self.make_rnd(),
            self.preprocessor.normalizer or torch.as_tensor,
            config,
            self.nearest_distances,
            self.episodic_rewards,
            self.lifelong_multipliers,
        )
        for name, lr, decay in [
            ("inverse", config.novelty_lr, EMBEDDING_DECAY),
            ("rnd", config.distillation_lr or config.novelty_lr, 0),
        ]:
            novelty.optimizers[name] = self.make_optimizer(
                novelty.get_submodule(name), choice="adam", lr=lr, weight_decay=decay
            )
        return novelty

    def discounts(self) -> np.ndarray:  # [arms]
        config = self.config
        short = min(config.short_gamma, config.gamma)
        return self.arm_discounts(config.mixtures, config.gamma, short)

    def scales(self, labels: Tensor) -> Tensor:  # [..., 3] -> [...]
        """β of each step's arm."""
        shares = self._sent_shares[Labels.unpack(labels).arm]
        return shares * self.now(self.config.intrinsic_scale)

    def choose_arm(self, actor: int) -> int:
        """The arm for an actor's next episode."""
        count = self.config.mixtures
        return actor % count if self.config.fixed_arms else int(self.rng.integers(count))

    def evaluated_arm(self) -> int:
        """The arm that `evaluate` plays, unless `arm` is set."""
        return 0

    # Acting.

    def initial_state(self, batch_size: int) -> State:
        config = self.config
        shape = (batch_size, config.episodic_size * config.episodic, config.embedding_size)
        return *self._all_but_embeddings(batch_size), torch.zeros(shape, device=self.device)

    def reset_state(self, state: State, starts: Tensor) -> State:  # line 6
        """A count of 0 empties the episodic memory, whatever its embeddings hold."""
        *others, embeddings = state
        return *reset_rows(tuple(others), self._all_but_embeddings(len(starts)), starts), embeddings

    def extras(self, actions: Tensor, rewards: Tensor, labels: Tensor | None = None) -> Tensor:
        """As R2D2's, and the last intrinsic reward and the arm."""
        labels = rewards.new_zeros(*rewards.shape, self.label_width) if labels is None else labels
        arm, intrinsic, _ = Labels.unpack(labels)
        one_hot = arm[..., None] == torch.arange(self.config.mixtures, device=arm.device)
        told = super().extras(actions, rewards), rescale(intrinsic[..., None]), one_hot.float()
        return torch.cat(told, dim=-1)

    def act(self, observations: Tensor, context: Context) -> tuple[Tensor, State]:  # line 3
        state = Running(*context.state)
        last, memory = Labels.unpack(state.labels), state.episodic_memory
        earned = told = last.intrinsic
        if context.training:  # `collect` does the scoring
            arms = self.tensor(self._arms)
        else:
            arms = self._arms_to_play(context, state.actions < 0, last.arm)
            earned, memory = self.novelty(observations, memory, training=False)
            told = earned if self.config.scored == "successor" else told
        inputs = Labels(arms, told, last.probability)
        epsilon = self.epsilon_for(arms.shape[0], context)
        recurrent, actions, probability = self.choose_actions(
            observations, inputs, epsilon, context._replace(state=(state.recurrent, state.actions))
        )
        labels = Labels(arms, earned, probability).pack()
        return actions, Running(recurrent, actions, labels, *memory)

    def choose_actions(
        self, observations: Tensor, inputs: Labels, epsilon: float | Tensor, context: Context
    ) -> tuple[Tensor, Tensor, Tensor]:  # [B, M], [B], [B]
        """The new recurrent state, ε-greedy actions on each arm's values, and their μ."""
        labels = inputs.pack()
        outputs, recurrent = self.step_q_values(
            observations, context.state, context.rewards, labels
        )
        q = self.arm_q(outputs, labels)
        actions = self.epsilon_greedy(q, epsilon, context.generator)
        probability = epsilon / q.shape[1] + (1 - epsilon) * (actions == q.argmax(dim=1))
        return recurrent, actions, probability

    def arm_q(self, outputs: Tensor, labels: Tensor) -> Tensor:  # [..., outputs] -> [..., A]
        """The rescaled values that each step's arm acts on."""
        return outputs

    @torch.no_grad()
    def collect(self) -> Step:
        """Take a step, and score it: by default its true successor, which `act` may never see."""
        for copy in np.flatnonzero(self._arms < 0):
            self._arms[copy] = self.choose_arm(int(self.actors.ranks[copy]))  # line 6
        step = super().collect()
        state, decode = Running(*self.collector.state), self.preprocessor.decode

        memory, ahead = state.episodic_memory, self.config.scored == "successor"
        self.novelty.refresh(step.starts)
        if ahead and step.starts.any():
            memory = self.novelty.begin(decode(step.observations), memory, self.tensor(step.starts))
        scored = decode(step.next_observations if ahead else step.observations)
        intrinsic, memory = self.novelty(scored, memory, training=True)  # line 4
        labels = Labels.unpack(state.labels)._replace(intrinsic=intrinsic).pack()
        self.collector.state = Running(state.recurrent, state.actions, labels, *memory)

        rewards = intrinsic.cpu().numpy()
        betas = self._shares[self._arms] * self.now(self.config.intrinsic_scale)
        self.record_bonuses(step, betas * rewards)
        self.report({"novelty": float(rewards.mean())})
        for copy in np.flatnonzero(step.terminated | step.truncated):
            self.record("arm", self._arms[copy])
            self._arms[copy] = -1
        return step

    def step_labels(self) -> np.ndarray:  # line 5
        return Running(*self.collector.state).labels.cpu().numpy()

    # Learning.

    def iterate(self) -> None:  # line 2
        if self.pool is None:
            self.receive(self.play())  # lines 3 to 7
        else:
            self.pool.advance()  # the same, with the actors in other processes
        with self.training():
            for batch, slots in self.sample_batches(self.updates_due()):  # line 8
                diagnostics = self.update(batch)
                self.update_priorities(slots, diagnostics.pop("td_errors"), batch.mask)  # line 11
                self.report(diagnostics)
                self.updates += 1
        if self.passed(self.config.target_update_every):
            soft_update(self.target_network, self.online, tau=1.0)  # line 11
        self.report({"epsilon": self.now(self.config.epsilon)})

    def update(self, batch: SequenceBatch) -> dict[str, Tensor]:
        loss, diagnostics = self.loss(batch)
        self.optimizer.descend(loss, self.steps)  # line 11
        if self.updates % self.config.novelty_every == 0:
            diagnostics |= self.update_novelty(batch)  # line 12
        return diagnostics

    def loss(self, batch: SequenceBatch) -> Loss:
        q, q_target = self.unroll(self.online, batch), self.unroll(self.target_network, batch)
        loss, td_errors = self.q_loss(batch, q, q_target)
        mean_value = masked_mean(self.values(q[:-1].detach()), batch.mask)
        return loss, {"loss": loss, "mean_value": mean_value, "td_errors": td_errors}

    def q_loss(
        self, batch: SequenceBatch, q: Tensor, q_target: Tensor
    ) -> tuple[Tensor, Tensor]:  # [T + 1, B, A] twice -> [], and the TD errors [T, B]
        intrinsic = Labels.unpack(batch.labels).intrinsic
        rewards = batch.rewards + self.scales(batch.labels) * intrinsic  # line 9
        q_online = q.detach() if self.config.double else q_target
        targets = self.arm_targets(batch, rewards, q_online, q_target.detach())  # line 10
        q_taken = pick(q[:-1], batch.actions)
        return self.value_loss(q_taken, targets, batch.weights), targets - q_taken.detach()

    def arm_targets(
        self,
        batch: SequenceBatch,
        rewards: Tensor,  # [T, B]
        q_online: Tensor,  # [T + 1, B, A], the values that the learned policy is greedy on
        q_target: Tensor,  # [T + 1, B, A]
    ) -> Tensor:  # [T, B], rescaled
        config, labels = self.config, Labels.unpack(batch.labels)
        rest = batch.terminated, batch.truncated, self._discounts[labels.arm[0]]
        if config.retrace_lambda is None:
            return self.rescaled_targets(rewards, q_online[1:], q_target[1:], *rest, config.n_step)
        policy = policy_probabilities(q_online, TARGET_EPSILON)
        # The random play that is held out for validation has no labels.
        behaviour = torch.where(labels.probability > 0, labels.probability, 1 / self.actions.size)
        return self.transformed_retrace(
            rewards, q_target, policy, batch.actions, behaviour, *rest, config.retrace_lambda
        )

    def relabel(self, sequences: Sequences) -> Sequences:  # line 8
        """Any arm can learn from any sequence, because both of its rewards were stored."""
        chosen = self.rng.random(sequences.lengths.size) < self.config.relabel
        arms = self.rng.integers(self.config.mixtures, size=chosen.sum())
        sequences.labels[:, chosen, ARM] = arms
        return sequences

    def update_novelty(self, batch: SequenceBatch) -> dict[str, Tensor]:
        """Train the embedding and RND's predictor on the last few steps of each sequence."""
        config, novelty, diagnostics = self.config, self.novelty, dict[str, Tensor]()
        lengths, count = batch.mask.sum(dim=0), config.novelty_steps or len(batch.mask)
        rows = (lengths - torch.arange(1, count + 1, device=self.device)[:, None]) % lengths
        columns = torch.arange(len(lengths), device=self.device)
        before, after = (batch.inputs.observations[rows + k, columns].flatten(0, 1) for k in (0, 1))
        if config.episodic and config.embedding == "inverse":
            pair = novelty.inverse.embed(torch.cat([before, after])).chunk(2)
            actions = batch.actions[rows, columns].flatten()
            loss = self.inverse_loss(novelty.inverse.classify, pair[0], pair[1], actions)
            with torch.no_grad():
                guesses = novelty.inverse.classify(torch.cat(pair, dim=1)).argmax(dim=1)
            novelty.optimizers["inverse"].descend(loss, self.steps)
            diagnostics |= {"inverse_loss": loss, "inverse_accuracy": guesses == actions}
        if config.lifelong:
            loss = novelty.rnd(after).mean()
            novelty.optimizers["rnd"].descend(loss, self.steps)
            diagnostics["distillation_loss"] = loss
        return diagnostics

    # The plumbing.

    def prepare(
        self, sequences: Sequences, probabilities: np.ndarray | None = None
    ) -> SequenceBatch:
        # No step led to an episode's first row, so nothing has labelled it with its arm.
        sequences.labels[..., ARM] = sequences.labels[-1, :, ARM]
        return super().prepare(sequences, probabilities)

    def values_and_errors(self, batch: SequenceBatch) -> tuple[Tensor, Tensor]:
        q = self.unroll(self.online, batch)
        _, td_errors = self.q_loss(batch, q, q)
        return self.values(q[:-1]), td_errors

    @property
    def statistics(self) -> list[RunningMoments]:
        return super().statistics + self.novelty.statistics

    def acting_networks(self) -> list[nn.Module]:
        return [self.online, self.novelty]

    def _all_but_embeddings(self, batch_size: int) -> State:
        recurrent, actions = super().initial_state(batch_size)
        labels = recurrent.new_zeros(batch_size, self.label_width)
        return recurrent, actions, labels, torch.zeros_like(actions)

    def _arms_to_play(self, context: Context, starts: Tensor, last: Tensor) -> Tensor:  # all [B]
        count = self.config.mixtures
        if self.arm is not None and self.arm not in range(count):
            raise ValueError(f"arm must be None, or from 0 to {count - 1}. Got {self.arm!r}.")
        if self.arm is None and context.mode == "explore":
            drawn = torch.randint(
                count, last.shape, generator=context.generator, device=last.device
            )
            return torch.where(starts, drawn, last)
        return torch.full_like(last, self.evaluated_arm() if self.arm is None else self.arm)
