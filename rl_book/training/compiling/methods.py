"""The stand-in for a method: which graph to run, and whether it still says what the Python does."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.blocks.schedules import Rate, value_at
from rl_book.training.compiling.backend import NotCompilable
from rl_book.training.compiling.graphs import Draw, Draws, Graph, Substitutes
from rl_book.training.compiling.nests import leaves, tensors_in

CHECK_EVERY = 256  # calls, at most, between comparisons of a graph with its Python
MISSES = 3  # comparisons in a row that must fail. One can, when rounding changes an argmax.
COMMON, OUT_OF = 50, 200  # calls: how often a further shape of batch must come up to be compiled
MOST_GRAPHS = 6

Method = Callable[..., Any]


class Learner(Protocol):
    """As much of an agent as a compiled method needs."""

    config: Any
    steps: int
    updates: int
    device: torch.device
    generator: torch.Generator
    rng: np.random.Generator


class CompiledMethod:
    """A graph for the first shape of batch, and for other common ones. The rest run as they are."""

    def __init__(self) -> None:
        self.graphs: dict[Any, tuple[Graph, list[Rate]]] = {}  # with the schedules that it reads
        self.calls = self.check_at = self._misses = 0
        self._recent = Counter[Any]()

    def record(self, function: Method, arguments: tuple[Any, ...], draws: list[Draw]) -> Graph:
        return Graph(function, arguments, draws)

    def changed(self, agent: Learner) -> list[Tensor]:
        """What a call changes in place, and a trial of it must put back."""
        return [buffer for network in networks_of(agent) for buffer in network.buffers()]

    def compared(self, result: Any) -> list[Tensor]:
        """The parts of a result in which a graph and its Python must agree."""
        return tensors_in(result)

    def __call__(self, agent: Learner, function: Method, *arguments: Any) -> Any:
        self.calls += 1
        if self.calls % OUT_OF == 0:
            self._recent.clear()
        given = leaves(arguments)
        if (known := self.graphs.get(shapes := tuple(map(_outline, given)))) is None:
            self._recent[shapes] += 1
            is_common = self._recent[shapes] >= COMMON and len(self.graphs) < MOST_GRAPHS
            if self.graphs and not is_common:
                return function(*arguments)
            known = self.graphs[shapes] = self._compile(agent, function, arguments)

        graph, schedules = known
        tensors = [each for each in given if isinstance(each, Tensor)] + _values(agent, schedules)
        if self.calls < self.check_at:
            return graph(tensors)
        with self._undone(agent), torch.no_grad():
            found = self.compared(graph(tensors))
        # cuDNN's own LSTM rounds too coarsely to be compared with the recorded one.
        alike = Substitutes() if agent.device.type == "cuda" else contextlib.nullcontext()
        with self._undone(agent), alike:
            expected = self.compared(function(*arguments))
        return graph(tensors) if self._agrees(found, expected) else function(*arguments)

    def _compile(
        self, agent: Learner, function: Method, arguments: tuple[Any, ...]
    ) -> tuple[Graph, list[Rate]]:
        """What `agent.now` gives for a schedule becomes one more input."""
        schedules: list[Rate] = []

        def noted(rate: Rate) -> float:
            schedules.extend([rate] * callable(rate))
            return value_at(rate, agent.steps)

        def with_schedules(arguments: tuple[Any, ...], values: list[Tensor]) -> Any:
            following = iter(values)
            with replaced(agent, now=lambda rate: next(following) if callable(rate) else rate):
                return function(*arguments)

        with self._undone(agent):
            with replaced(agent, now=noted), Draws() as draws:
                function(*arguments)  # an error here is the method's own, and is raised as it is
            inputs = arguments, _values(agent, schedules)
            return self.record(with_schedules, inputs, draws.noted), schedules

    def _agrees(self, found: list[Tensor], expected: list[Tensor]) -> bool:
        pairs = zip(found, expected, strict=True)
        if all(torch.allclose(*pair, rtol=1e-3, atol=1e-5, equal_nan=True) for pair in pairs):
            self._misses, self.check_at = 0, self.calls + min(self.calls, CHECK_EVERY)
            return True
        self._misses += 1
        if self._misses < MISSES:
            return False
        raise NotCompilable(
            "It reads something that has changed since it was compiled, such as a count of steps "
            "or a NumPy array. Read a schedule with self.now, or a tensor that you change in place."
        )

    @contextlib.contextmanager
    def _undone(self, agent: Learner) -> Iterator[None]:
        """Put the random streams back afterwards, and all that the method changes."""
        states = agent.generator.get_state(), agent.rng.bit_generator.state
        kept = {each: each.detach().clone() for each in self.changed(agent)}
        try:
            with torch.random.fork_rng([agent.device] * (agent.device.type == "cuda")):
                yield
        finally:
            agent.generator.set_state(states[0])
            agent.rng.bit_generator.state = states[1]
            for tensor, before in kept.items():
                tensor.detach().copy_(before)


def networks_of(agent: object) -> list[nn.Module]:
    return [part for part in vars(agent).values() if isinstance(part, nn.Module)]


@contextlib.contextmanager
def replaced(owner: object, **methods: Any) -> Iterator[None]:
    """Give one object other methods, for a while."""
    own = vars(owner)
    before = {name: own[name] for name in methods if name in own}
    own.update(methods)
    try:
        yield
    finally:
        for name in methods:
            del own[name]
        own.update(before)


def _outline(leaf: Any) -> Any:
    """What must stay the same about one of a graph's arguments."""
    if isinstance(leaf, Tensor) and not leaf.requires_grad:
        return leaf.shape, leaf.dtype
    if leaf is None or isinstance(leaf, (int, float, str, nn.Module, torch.Generator)):
        return leaf
    kind = "tensor with a gradient" if isinstance(leaf, Tensor) else type(leaf).__name__
    raise NotCompilable(f"Its batch holds a {kind}. Give it a tuple or a dict of plain tensors.")


def _values(agent: Learner, schedules: list[Rate]) -> list[Tensor]:  # each []
    return [torch.full((), value_at(each, agent.steps), device=agent.device) for each in schedules]
