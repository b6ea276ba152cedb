"""A dense layer that multiplies large matrices with oneDNN.

PyTorch hands `nn.Linear` to MKL. On an AMD processor whose AVX-512 units have the full width,
oneDNN, which PyTorch also carries, is twice as fast. Its calls cost more to set up, so only large
products gain. On Intel's processors, and on Zen 4 with its half-width units, an agent is faster
with MKL, which is left to do the work.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

WIDE = 256  # inputs and outputs
BATCH = 32
AVAILABLE = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def gains(processor: Mapping[str, Any]) -> bool:
    """Whether a processor with these capabilities is AMD's Zen 5 or later."""
    # Only AMD's have SSE4a, and they gained AVX-VNNI with Zen 5.
    return all(processor.get(each) for each in ("sse4a", "avx512_f", "avx_vnni"))


# An older PyTorch cannot say what the processor is.
USABLE = AVAILABLE and gains(getattr(torch.cpu, "get_capabilities", dict)())


def dense(inputs: int, outputs: int) -> nn.Linear:
    return (WideLinear if USABLE and min(inputs, outputs) >= WIDE else nn.Linear)(inputs, outputs)


class WideLinear(nn.Linear):
    """Has the weights of `nn.Linear` and, but for rounding, its results and derivatives.

    For `torch.func` or a tracer, set `torch.backends.mkldnn.enabled = False`.
    """

    def forward(self, input: Tensor) -> Tensor:  # [B, I] -> [B, O]
        is_plain = input.is_cpu and input.dtype == torch.float32 and input.dim() == 2
        if not (USABLE and is_plain and len(input) >= BATCH and torch.backends.mkldnn.enabled):
            return super().forward(input)
        weight, bias = self.weight, self.bias
        if not torch.is_grad_enabled():
            return _product(input, weight, bias)
        # Two nodes, so that autograd can skip the weights' when only the input's is wanted. It does
        # not look inside a list.
        return _ToInput.apply(input, weight, bias, _ToWeights.apply([input], weight, bias))


class _ToInput(torch.autograd.Function):
    """The layer's output. Backwards, it serves the input, and passes the gradient on whole."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor, bias: Tensor, stand_in: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        return _product(input, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (weight,) = ctx.saved_tensors
        to_input = _product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        return to_input, None, None, gradient


class _ToWeights(torch.autograd.Function):
    """Has only the output's shape. Backwards, it serves the weights and the bias."""

    @staticmethod
    def forward(ctx: Any, inputs: list[Tensor], weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        return weight.new_empty_strided((len(inputs[0]), len(weight)), (0, 0))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (input,) = ctx.saved_tensors
        return None, _product(gradient.T, input.T), gradient.sum(dim=0)


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right.T + bias`."""
    if torch.is_grad_enabled():  # for a second derivative, which oneDNN's product does not have
        return nn.functional.linear(left, right, bias)
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
