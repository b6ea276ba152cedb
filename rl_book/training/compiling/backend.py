"""From a function of tensors to something faster: C++ on a CPU, and a CUDA graph on a GPU."""

import contextlib
import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

Function = Callable[..., Sequence[Tensor]]


class NotCompilable(Exception):
    """Its message gives the cause and the cure."""


def compiled(function: Function, examples: Sequence[Tensor]) -> Function:
    """`function` for tensors with just these shapes, and without gradients. Nothing checks that."""
    with building_on(examples[0].device) as build:
        return build(function, examples)


@contextlib.contextmanager
def building_on(device: torch.device) -> Iterator[Callable[..., Function]]:
    """Gives the device's way to build code, and turns any error into a cause and a cure."""
    if device.type not in BACKENDS:
        raise NotCompilable(f"compile=True is for the CPU and CUDA, and the agent is on {device}.")
    build, cure = BACKENDS[device.type]
    try:
        with torch.no_grad():
            yield build
    except Exception as error:
        cause = str(error).partition("\n")[0][:160]
        raise NotCompilable(f"PyTorch could not build the code ({cause}). {cure}") from error


def _as_cpp(function: Function, examples: Sequence[Tensor]) -> Function:
    """For a small network, looking its code up and checking it costs half as much as running it."""

    def run(*tensors: Tensor) -> Sequence[Tensor]:
        return function(*tensors)

    options: Any = {
        "cpp_wrapper": True,
        "fallback_random": True,  # so that dropout drops what it would have without compiling
        "guard_filter_fn": torch.compiler.skip_all_guards_unsafe,
        "pattern_matcher": False,  # which would put each bias back into its product
        "size_asserts": False,
    }
    lazy: Any = torch.compile(run, fullgraph=True, dynamic=False, options=options)
    ready = lazy.aot_compile((tuple(examples), {}))
    ready.disable_guard_check()
    return ready


class CudaGraph:
    """A GPU takes longer to be told of a small operation than to do it. A graph is told once."""

    def __init__(self, function: Function, examples: Sequence[Tensor]) -> None:
        self.function = function  # kept, since the graph reads the tensors that it owns
        self.inputs, self.graph = [each.clone() for each in examples], torch.cuda.CUDAGraph()
        device = examples[0].device
        gc.collect()  # an old graph that was freed during the capture would spoil it
        with (
            torch.cuda.device(device),
            torch.cuda.stream(torch.cuda.current_stream(device)),  # restored after a failure, too
            torch.cuda.graph(self.graph, stream=torch.cuda.Stream(device)),
        ):
            self.outputs = function(*self.inputs)  # the work is noted, and none is done

    def __call__(self, *tensors: Tensor) -> list[Tensor]:
        for place, tensor in zip(self.inputs, tensors, strict=True):
            place.copy_(tensor)
        self.graph.replay()
        return [each.clone() for each in self.outputs]  # the next replay writes over these


BACKENDS: dict[str, tuple[Callable[..., Function], str]] = {
    "cpu": (
        _as_cpp,
        "It needs a C++ compiler, such as g++, clang++ or Visual Studio's cl, and is tested with "
        "PyTorch 2.13.",
    ),
    "cuda": (CudaGraph, "Keep every tensor that it uses on the GPU."),
}
