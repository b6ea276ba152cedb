"""One agent's stand-ins, and how they take their places for a round of `learn`."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any, Protocol

import torch

from rl_book.training.compiling.backend import NotCompilable
from rl_book.training.compiling.losses import CompiledLoss
from rl_book.training.compiling.methods import (
    CompiledMethod,
    Learner,
    Method,
    networks_of,
    replaced,
)
from rl_book.training.compiling.steps import CompiledStep
from rl_book.training.compiling.updates import CompiledUpdate
from rl_book.training.reports import Reports

LOSSES = ("loss", "actor_loss")  # the methods that are compiled, where an agent has them


class Compilable(Learner, Protocol):
    reports: Reports

    def warn_once(self, message: str) -> None: ...


class Compiler:
    """A method that does nothing but tensor operations is compiled whole. Unless `update` is such
    a one, the losses and the steps are compiled one by one. If one of those cannot be, it warns,
    once, and leaves the agent as it is."""

    def __init__(self) -> None:
        self.whole: dict[str, CompiledMethod] = {}
        self.losses: dict[str, CompiledLoss] = {}
        self.steps: list[CompiledStep] = []
        self.has_given_up = False
        self._weights: list[int] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty, since the graphs read the original's weights."""
        return Compiler, ()

    def start_call(self, agent: Compilable) -> None:
        """Before each `learn`, since the user may have changed anything after the last."""
        if not _only_tensors(agent):
            self.whole.clear()
        for method in (*self.whole.values(), *self.losses.values()):
            method.check_at = 0

    @contextlib.contextmanager
    def standing_in(self, agent: Compilable) -> Iterator[None]:
        self._follow_weights(agent)
        with contextlib.ExitStack() as stack:
            stack.enter_context(replaced(agent, **self._methods(agent)))
            for step in () if "update" in self.whole else self.steps:
                stand_in = partial(
                    self._try, agent, "optimizer", step, step.optimizer.clip_and_step
                )
                stack.enter_context(replaced(step.optimizer, clip_and_step=stand_in))
            yield

    def _methods(self, agent: Any) -> dict[str, Method]:
        methods: dict[str, Method] = {}
        if "act" in self.whole and agent.steps >= getattr(agent.config, "learning_starts", 0):
            methods["act"] = partial(self._act, agent, agent.act)
        for name in self.whole.keys() - {"act", "update"}:
            methods[name] = partial(self._try_whole, agent, name, getattr(agent, name))
        if "update" in self.whole:  # a graph keeps its mode, so only the Python has to switch
            update = agent.training()(agent.update)
            methods["update"] = partial(self._try_whole, agent, "update", update)
            return methods | {"training": contextlib.nullcontext}
        for name, loss in self.losses.items():
            eager = getattr(agent, name)
            methods[name] = partial(self._try, agent, name, partial(loss, agent), eager)
        return methods

    def _follow_weights(self, agent: Compilable) -> None:
        """Start again if a callback, or the user between calls, has frozen some or added some."""
        weights = [each for own in agent.reports.optimizers for each in own.parameters]
        if (trained := [id(each) for each in weights if each.requires_grad]) == self._weights:
            return
        weights += [each for network in networks_of(agent) for each in network.parameters()]
        weights = list(dict.fromkeys(each for each in weights if each.requires_grad))
        self.whole = {
            name: CompiledUpdate(agent) if name == "update" else CompiledMethod()
            for name in _only_tensors(agent)
        }
        self.losses = {name: CompiledLoss(weights) for name in LOSSES if hasattr(agent, name)}
        self.steps, self._weights = list(map(CompiledStep, agent.reports.optimizers)), trained
        if not self.losses:
            self._give_up(agent, "loss", "There is none. Put it in a method, loss(self, batch).")

    def _act(self, agent: Compilable, eager: Method, observations: Any, context: Any) -> Any:
        if context.training:
            return self._try_whole(agent, "act", eager, observations, context)
        return eager(observations, context)

    def _try_whole(self, agent: Compilable, name: str, eager: Method, *arguments: Any) -> Any:
        if name in self.whole and not self.has_given_up:
            try:
                return self.whole[name](agent, eager, *arguments)
            except NotCompilable:
                del self.whole[name]
        return eager(*arguments)

    def _try(
        self,
        agent: Compilable,
        name: str,
        stand_in: Method,
        eager: Method,
        *arguments: Any,
        **keywords: Any,
    ) -> Any:
        if not (self.has_given_up or keywords) and torch.is_grad_enabled():
            try:
                return stand_in(eager, *arguments)
            except NotCompilable as error:
                self._give_up(agent, name, str(error))
        return eager(*arguments, **keywords)

    def _give_up(self, agent: Compilable, name: str, reason: str) -> None:
        self.has_given_up = True
        agent.warn_once(
            f"{type(agent).__name__}.{name} cannot be compiled, so training goes on as with "
            f"compile=False. {reason}"
        )


def _only_tensors(agent: Compilable) -> tuple[str, ...]:
    """The methods that the agent's very class vouches for. A subclass, a method that is set on the
    agent, or a noise process may keep notes in Python, which a graph would leave out."""
    cls = type(agent)
    has_own = any(callable(getattr(cls, name, None)) for name in vars(agent))
    if has_own or callable(getattr(agent.config, "noise", None)):
        return ()
    return vars(cls).get("_only_tensors", ())
