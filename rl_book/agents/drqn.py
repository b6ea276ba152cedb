"""Deep recurrent Q-learning (Hausknecht and Stone, 2015). Chapter 11 builds it.

Algorithm. DRQN
1. Start with a recurrent network θ, its copy θ⁻, and an empty replay.
2. Repeat:
3.     For a few steps, act ε-greedily, carrying the recurrent state, and store finished sequences.
4.     A few times: draw a batch of sequences, by priority if asked.
5.         Unroll θ and θ⁻ along them, and form the loss of every real step.
6.         Take a step of gradient descent.
7.     Every C steps, copy θ into θ⁻.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn

from rl_book.agents.dqn import DuelingForm, dueling_q, epsilon_greedy
from rl_book.blocks.losses import masked_mean
from rl_book.blocks.networks import frozen_copy, pick, soft_update
from rl_book.blocks.recurrent import RecurrentQNetwork
from rl_book.blocks.returns import n_step_returns
from rl_book.blocks.schedules import linear
from rl_book.training.acting import Context, State
from rl_book.training.config import takes
from rl_book.training.optimizers import Optimizer, Separately
from rl_book.training.recurrent_agent import RecurrentAgent, RecurrentConfig, SequenceBatch
from rl_book.training.reports import Loss
from rl_book.training.settings import Count, ScheduledRate, ScheduledShare, Share

__all__ = ["DRQN"]


@dataclass(frozen=True, kw_only=True)
class DRQNConfig(RecurrentConfig):
    """The settings of DRQN."""

    num_envs: Count = 32
    lr: ScheduledRate = linear(2e-3, 2e-4, steps=100_000)
    hidden: Sequence[Count] = (64,)
    """The widths of the dense layers before the LSTM. One more, as wide as the last, follows it."""
    layer_norm: bool = True
    recurrent: bool = True
    """Give the network a memory, an LSTM. Without one this is a DQN that replays sequences."""
    memory_size: Count = 32
    """The width of that LSTM."""
    n_step: Count = 5
    """Real rewards in each target, before it falls back on an estimate. Fewer are left near the
    end of a sequence."""
    double: bool = True
    """Let the online network pick the next action, and the target network value it."""
    dueling: DuelingForm | None = "avg"
    """How a state's value and its actions' advantages add up to Q. None predicts Q directly."""
    target_update_every: Count = 256
    """Env steps between copies of the online network into the target network."""
    epsilon: ScheduledShare = linear(1.0, 0.05, steps=10_000)
    """The chance of a random action in training."""
    eval_epsilon: Share = 0.0
    """The chance of a random action in `evaluate`, which can shake a policy out of a loop."""

    presets = {
        "paper": {
            "num_envs": 1,
            "lr": 0.1,
            "optimizer": "adadelta",
            "hidden": (),
            "memory_size": 512,
            "layer_norm": False,
            "atari_preprocessing": True,
            "action_repeat": 4,
            "clip_rewards": True,
            "sequence_length": 10,
            "buffer_size": 400_000,
            "learning_starts": 50_000,
            "gradient_steps": 1,
            "train_every": 4,
            "n_step": 1,
            "double": False,
            "dueling": None,
            "target_update_every": 10_000,
            "epsilon": linear(1.0, 0.1, steps=1_000_000),
            "eval_epsilon": 0.05,
        }
    }


def sequence_targets(
    rewards: Tensor,  # [T, B]
    next_q_online: Tensor,  # [T, B, A]
    next_q_target: Tensor,  # [T, B, A]
    terminated: Tensor,  # [T, B], bool
    truncated: Tensor,  # [T, B], bool
    gamma: float | Tensor,
    n: int,
) -> Tensor:  # [T, B]
    """An n-step double Q target for every step of each sequence."""
    next_values = pick(next_q_target, next_q_online.argmax(dim=2))
    return n_step_returns(rewards, next_values, terminated, truncated, gamma, n)


@torch.no_grad()
def burned_in(
    network: Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]],
    observations: Tensor,  # [L, B, *shape]
    extras: Tensor,  # [L, B, E]
    memory: Tensor,  # [B, M]
    has_burn_in: Tensor,  # [B], bool
) -> Tensor:  # [B, M]
    """The recurrent state after the burn-in, with no gradient. An episode's start has none."""
    return torch.where(has_burn_in[:, None], network(observations, extras, memory)[1], memory)


class DRQN(RecurrentAgent):
    """DQN with a memory, which it trains by replaying pieces of episodes in order."""

    Config = DRQNConfig
    config: DRQNConfig
    __init__ = takes(DRQNConfig)
    _only_tensors: ClassVar[tuple[str, ...]] = ("step_q_values",)  # compile=True records it whole

    Network = RecurrentQNetwork
    dueling_q = staticmethod(dueling_q)
    epsilon_greedy = staticmethod(epsilon_greedy)
    sequence_targets = staticmethod(sequence_targets)
    burned_in = staticmethod(burned_in)

    def build(self) -> None:  # line 1
        super().build()
        self.online = self.make_network()
        self.target_network = frozen_copy(self.online)
        self.optimizer = self.make_q_optimizer()

    def make_q_optimizer(self) -> Optimizer | Separately:
        return self.make_optimizer(self.online)

    def make_network(self) -> nn.Module:
        return self.make_q_network(self.actions.size, self.config.dueling)

    def make_q_network(self, outputs: int, dueling: DuelingForm | None) -> RecurrentQNetwork:
        return self.Network(
            *self.make_encoder(),
            outputs,
            width=self.config.hidden[-1] if self.config.hidden else self.config.memory_size,
            layer_norm=self.config.layer_norm,
            extras=self.extras(torch.tensor(-1), torch.tensor(0.0)).numel(),
            memory_size=self.config.memory_size * self.config.recurrent,
            combine=partial(self.dueling_q, form=dueling) if dueling else None,
        )

    def state_width(self) -> int:
        return 2 * self.config.memory_size * self.config.recurrent

    def initial_state(self, batch_size: int) -> State:
        """The recurrent state, and the last action. A subclass may add more after those."""
        recurrent = torch.zeros(batch_size, self.online.memory_width, device=self.device)
        return recurrent, torch.full((batch_size,), -1, device=self.device)

    def step_q_values(
        self,
        observations: Tensor,
        state: State,
        rewards: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:  # [B, outputs], and the new recurrent state [B, M]
        """One step of the online network."""
        recurrent, last_actions, *_ = state
        rewards = recurrent.new_zeros(recurrent.shape[0]) if rewards is None else rewards
        extras = self.extras(last_actions, rewards, labels)
        outputs, recurrent = self.online(observations[None], extras[None], recurrent)
        return outputs[0], recurrent

    def act(self, observations: Tensor, context: Context) -> tuple[Tensor, State]:
        _, _, *others = context.state
        q, recurrent = self.step_q_values(observations, context.state, context.rewards)
        epsilon = self.epsilon_for(q.shape[0], context)
        actions = self.epsilon_greedy(q[:, : self.actions.size], epsilon, context.generator)
        return actions, (recurrent, actions, *others)

    def epsilon_for(self, batch_size: int, context: Context) -> float | Tensor:  # [B]
        if context.mode == "explore":
            return self.exploration(batch_size)
        return self.config.eval_epsilon * (context.mode == "evaluate")

    def exploration(self, batch_size: int) -> float | Tensor:  # [B]
        return self.now(self.config.epsilon)

    def estimate(self, observations: Tensor) -> Tensor:
        q, _ = self.step_q_values(observations, self.initial_state(len(observations)))
        return self.values(q)

    def action_values(self, observations: Tensor) -> Tensor:
        q, _ = self.step_q_values(observations, self.initial_state(len(observations)))
        return self.values(q[:, : self.actions.size, None])

    def values(self, q: Tensor) -> Tensor:  # [..., outputs] -> [...]
        return q[..., : self.actions.size].amax(dim=-1)

    def iterate(self) -> None:  # line 2
        self.receive(self.play())  # line 3
        with self.training():
            for batch, slots in self.sample_batches(self.updates_due()):  # line 4
                diagnostics = self.update(batch)
                self.update_priorities(slots, diagnostics.pop("td_errors"), batch.mask)
                self.report(diagnostics)
                self.updates += 1
        if self.passed(self.config.target_update_every):
            soft_update(self.target_network, self.online, tau=1.0)  # line 7
        self.report({"epsilon": self.now(self.config.epsilon)})

    def update(self, batch: SequenceBatch) -> dict[str, Tensor]:
        loss, diagnostics = self.loss(batch)
        self.optimizer.descend(loss, self.steps)  # line 6
        return diagnostics

    def loss(self, batch: SequenceBatch) -> Loss:
        q, q_target = self.unroll(self.online, batch), self.unroll(self.target_network, batch)
        loss, td_errors = self.q_loss(batch, q, q_target)  # line 5
        mean_value = masked_mean(self.values(q[:-1].detach()), batch.mask)
        return loss, {"loss": loss, "mean_value": mean_value, "td_errors": td_errors}

    def q_loss(
        self, batch: SequenceBatch, q: Tensor, q_target: Tensor
    ) -> tuple[Tensor, Tensor]:  # [T + 1, B, A] twice -> [], and the TD errors [T, B]
        config = self.config
        q_online = q.detach() if config.double else q_target
        ends = batch.terminated, batch.truncated
        targets = self.sequence_targets(
            batch.rewards, q_online[1:], q_target[1:], *ends, config.gamma, config.n_step
        )
        q_taken = pick(q[:-1], batch.actions)
        return self.value_loss(q_taken, targets, batch.weights), targets - q_taken.detach()

    def unroll(self, network: nn.Module, batch: SequenceBatch) -> Tensor:  # [T + 1, B, outputs]
        """Each network runs the burn-in for itself: one's state means little to the other."""
        state = batch.state
        if batch.burn_in is not None and self.config.recurrent:
            state = self.burned_in(network, *batch.burn_in, state, batch.has_burn_in)
        return network(*batch.inputs, state)[0]

    def values_and_errors(self, batch: SequenceBatch) -> tuple[Tensor, Tensor]:
        q = self.unroll(self.online, batch)[..., : self.actions.size]
        _, td_errors = self.q_loss(batch, q, q)
        return self.values(q[:-1]), td_errors
