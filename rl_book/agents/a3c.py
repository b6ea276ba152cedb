"""The asynchronous advantage actor-critic (Mnih and others, 2016). Chapter 7 builds it.

Algorithm. A3C
1. Start with a shared actor and critic, and a shared optimiser.
2. Each worker repeats, without waiting for the others:
3.     Copy the shared weights into its local network, and play T steps with that.
4.     Form the advantages Â by GAE, and the critic's targets Â + V.
5.     Add the policy's loss, the critic's loss and the entropy bonus.
6.     Take the gradient at the local weights, and hand it to the shared ones.
7.     Step the shared optimiser, without a lock.
"""

import contextlib
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rl_book.agents.a2c import A2C, ATARI_PAPER, A2CConfig, explained_variance
from rl_book.distributed.hogwild import Hogwild, WorkerConfig
from rl_book.training.config import takes
from rl_book.training.policy_agent import Batch
from rl_book.training.reports import Loss
from rl_book.training.run import Iterate
from rl_book.training.settings import Natural

__all__ = ["A3C"]

PAPER = ATARI_PAPER | {"workers": 16, "num_envs": 1, "hidden": (256,), "max_grad_norm": 40}


@dataclass(frozen=True, kw_only=True)
class A3CConfig(A2CConfig, WorkerConfig):
    """The settings of A3C."""

    workers: Natural = 2

    presets = {"paper": PAPER, "atari": PAPER | {"workers": 4, "num_envs": 4}}


@torch.no_grad()
def pull_weights(local: nn.Module, shared: nn.Module) -> None:
    """Overwrite the local network's weights with the shared ones."""
    for ours, theirs in zip(local.parameters(), shared.parameters(), strict=True):
        ours.copy_(theirs)


def push_gradients(local: nn.Module, shared: nn.Module) -> None:
    """Give each shared weight the gradient of its local twin."""
    for ours, theirs in zip(local.parameters(), shared.parameters(), strict=True):
        theirs.grad = ours.grad


class A3C(A2C):
    """A2C in several processes, which improve one shared network without waiting for each other."""

    Config = A3CConfig
    config: A3CConfig
    __init__ = takes(A3CConfig)

    pull_weights = staticmethod(pull_weights)
    push_gradients = staticmethod(push_gradients)

    def build(self) -> None:  # line 1
        super().build()
        self.hogwild = Hogwild(self.pull_weights, self.push_gradients)

    def running(self) -> contextlib.AbstractContextManager[Iterate | None]:
        return self.hogwild.running(self, self.config.workers)

    def iterate(self) -> None:  # line 2
        self.hogwild.pull(self.network)  # line 3
        batch = self.prepare(self.collect_rollout())
        with self.reporting_kl(batch), self.training():
            self.report(self.update(batch))

    def update(self, batch: Batch) -> list[tuple[str, Tensor]]:
        loss, diagnostics = self.loss(batch)
        self.optimizer.backward(loss, self.network)  # line 6
        self.report(self.hogwild.push(self.network))
        self.optimizer.step(self.steps)  # line 7
        self.hogwild.pull(self.network)  # so that "kl" sees the step
        self.updates += 1
        return list(diagnostics.items())

    def loss(self, batch: Batch) -> Loss:
        config, outputs = self.config, self.outputs(batch)
        values, next_values = self.state_values(outputs), self.next_values(batch, outputs)
        ends = batch.terminated, batch.truncated
        advantages = self.advantages(  # line 4
            batch.rewards, values.detach(), next_values, *ends, config.gamma, config.gae_lambda
        )
        targets = advantages + values.detach()

        log_probs = self.policy.log_probs(outputs.statistics, batch.actions)  # line 5
        policy_loss = self.policy_loss(log_probs, advantages)
        value_loss = self.value_loss(values, targets)
        entropy = self.policy.entropy(outputs.statistics).mean()
        loss = (
            policy_loss + config.value_coef * value_loss - self.now(config.entropy_coef) * entropy
        )
        return loss, {
            "loss": loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "mean_value": values,
            "explained_variance": explained_variance(values.detach(), targets),
        }
