"""A function, recorded as one graph of tensor operations and compiled."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.overrides import TorchFunctionMode

from rl_book.training.compiling.backend import NotCompilable, building_on, compiled
from rl_book.training.compiling.nests import filled, tensors_in

LARGEST = 6_000  # operations; a longer graph takes many minutes to turn into C++

Draw = Callable[[], Tensor]


class Graph:
    """`function(*arguments)` for tensors of the same shapes.

    Python runs once, while the graph is recorded. After that only tensors can change: the
    arguments, and any that the function reads and that are changed in place, as weights are.
    `draws` are those that `Draws` noted in a plain call of the function.
    """

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], draws: list[Draw]
    ) -> None:
        from torch.fx.experimental.proxy_tensor import make_fx

        def flat(*tensors: Tensor) -> list[Tensor]:
            with Substitutes(), Draws(given=iter(tensors[count:])):
                result = function(*filled(arguments, tensors))
            outputs = [each.detach() for each in tensors_in(result)]
            self.result = filled(result, outputs)
            return outputs

        examples = [each.contiguous().clone() for each in tensors_in(arguments)]
        count, self.draws = len(examples), draws
        examples += [draw() for draw in draws]
        try:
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
        if examples[0].is_cpu:
            _take_out_biases(recording)
        with building_on(examples[0].device):
            recording(*examples)  # a GPU's libraries set themselves up, which no graph can hold
        self.run = compiled(recording, examples)

    def outputs(self, tensors: list[Tensor]) -> Sequence[Tensor]:
        return self.run(*[each.contiguous() for each in tensors], *[draw() for draw in self.draws])

    def __call__(self, tensors: list[Tensor]) -> Any:
        return filled(self.result, self.outputs(tensors))


class Draws(TorchFunctionMode):
    """A graph takes no generator, so each draw from one is made outside it, as one more input.

    This notes the draws of a function, or else answers them with the tensors that are `given`.
    """

    def __init__(self, given: Iterator[Tensor] | None = None) -> None:
        super().__init__()
        self.given, self.noted = given, list[Draw]()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if kwargs.get("generator") is not None:
            if tensors_in((args, kwargs)):
                raise NotCompilable(
                    f"It draws with {func.__name__}. Use torch.rand or torch.randn."
                )
            if self.given is not None:
                return next(self.given)
            self.noted.append(partial(func, *args, **kwargs))
        return func(*args, **kwargs)


class Substitutes(TorchFunctionMode):
    """Records our own form of a few of PyTorch's functions."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.lstm, torch.gru, torch.rnn_relu, torch.rnn_tanh):
            return _spelt_out(func, *args, **kwargs or {})
        return (_one_hot if func is nn.functional.one_hot else func)(*args, **kwargs or {})


def _spelt_out(rnn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The libraries' fused LSTMs keep nothing for a compiled gradient.

    The libraries stay on for all else, because they choose a convolution's layout in memory, and
    the recording depends on it.
    """
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        torch.backends.cudnn.flags(enabled=False),
    ):
        return rnn(*args, **kwargs)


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


def _take_out_biases(recording: fx.GraphModule) -> None:
    """On a CPU, a bias that is added after its product can share a loop with the activation."""
    for node in recording.graph.nodes:
        if str(node.target) == "aten.addmm.default" and not node.kwargs:
            bias, first, second = node.args
            with recording.graph.inserting_before(node):
                product = recording.graph.call_function(torch.mm, (first, second))
            node.target, node.args = torch.add, (product, bias)
    recording.recompile()
