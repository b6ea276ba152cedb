"""A function, recorded as one graph of tensor operations and compiled."""

import contextlib
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.overrides import TorchFunctionMode

from rl_book.training.compiling.backend import NotCompilable, compiled
from rl_book.training.compiling.nests import filled, tensors_in

LARGEST = 6_000  # operations; a longer graph takes many minutes to turn into C++


class Graph:
    """`function(*arguments)` for tensors of the same shapes.

    Python runs once, while the graph is recorded. After that only tensors can change: the
    arguments, and any that the function reads and that are changed in place, as weights are.
    """

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        from torch.fx.experimental.proxy_tensor import make_fx

        def flat(*tensors: Tensor) -> list[Tensor]:
            result = function(*filled(arguments, tensors))
            outputs = [each.detach() for each in tensors_in(result)]
            self.result = filled(result, outputs)
            return outputs

        examples = [each.contiguous().clone() for each in tensors_in(arguments)]
        try:
            with _plain_operations():
                recording = make_fx(flat)(*examples)
        except Exception as error:
            raise NotCompilable(
                f"It does more than tensor operations, at {_place_of(error)}. Use torch.where for "
                "an `if` on a tensor, and do without item(), float() and NumPy."
            ) from error
        if examples[0].is_cpu and (length := len(recording.graph.nodes)) > LARGEST:
            raise NotCompilable(
                f"It is {length:,} operations long. Shorten the sequences that it loops over."
            )
        self.draws = _take_out_draws(recording)
        examples += [draw() for draw in self.draws]
        with torch.no_grad():
            recording(*examples)  # a GPU's libraries set themselves up, which no graph can hold
        self.run = compiled(recording, examples)

    def outputs(self, tensors: list[Tensor]) -> Sequence[Tensor]:
        return self.run(*[each.contiguous() for each in tensors], *[draw() for draw in self.draws])

    def __call__(self, tensors: list[Tensor]) -> Any:
        return filled(self.result, self.outputs(tensors))


@contextlib.contextmanager
def _plain_operations() -> Iterator[None]:
    """Have an LSTM spelt out. The libraries' fused ones keep nothing for a compiled gradient."""
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        torch.backends.cudnn.flags(enabled=False),
        Substitutes(),
    ):
        yield


class Substitutes(TorchFunctionMode):
    """Records our own form of two of PyTorch's functions."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        substitutes: dict[Any, Any] = {
            nn.functional.one_hot: _one_hot,
            nn.functional.linear: _linear,
        }
        return substitutes.get(func, func)(*args, **kwargs or {})


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """On a CPU, a bias that is added afterwards can share a loop with the activation."""
    if bias is None or not input.is_cpu:
        return nn.functional.linear(input, weight, bias)
    return nn.functional.linear(input, weight) + bias


def _one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:  # [...] -> [..., C]
    """PyTorch's reads its indices to check them, and a recording cannot hold that."""
    count = int(tensor.max()) + 1 if num_classes < 0 else num_classes
    return (tensor[..., None] == torch.arange(count, device=tensor.device)).long()


def _place_of(error: Exception) -> str:
    """The innermost line that is neither PyTorch's nor this file's."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = (str(Path(torch.__file__).parent), __file__)
    last = next((each for each in frames[::-1] if not each.filename.startswith(ours)), frames[-1])
    return f"line {last.lineno} of {Path(last.filename).name}, in {last.name}"


def _take_out_draws(recording: fx.GraphModule) -> list[Callable[[], Tensor]]:
    """Compiled code takes no generator. Make each draw from one an input, and return the draws."""
    graph, draws = recording.graph, list[Callable[[], Tensor]]()
    for node in [node for node in graph.nodes if node.kwargs.get("generator") is not None]:
        source: Any = node.kwargs["generator"]
        if node.all_input_nodes != [source]:
            raise NotCompilable(f"It draws with {node.target}. Use torch.rand or torch.randn.")
        keywords = {**node.kwargs, "generator": getattr(recording, source.target)}
        # The function of that name, such as `torch.rand`, starts far sooner than the operation.
        draw = getattr(torch, node.target.overloadpacket.__name__, node.target)
        draws.append(partial(draw, *node.args, **keywords))
        with graph.inserting_after(graph.find_nodes(op="placeholder")[-1]):
            node.replace_all_uses_with(graph.placeholder(f"draw_{len(draws)}"))
        graph.erase_node(node)
        if not source.users:
            graph.erase_node(source)
    graph.set_codegen(fx.graph.CodeGen())  # plain arguments, so that there can be more of them
    recording.recompile()
    return draws
