"""Networks that carry a memory from step to step. A memory is an LSTM's output and its cell."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from rl_book.blocks.networks import mlp


def masked_unroll(
    step: Callable[[Tensor, Tensor], Tensor],  # inputs [B, F], memory [B, M] -> memory [B, M]
    inputs: Tensor,  # [T, B, F]
    memory: Tensor,  # [B, M], from before the first step
    starts: Tensor,  # [T, B], bool: the step is the first of its episode
) -> Tensor:  # [T, B, M]
    """The memory after each step. It is wiped *before* an episode's first."""
    memories = []
    for row, start in zip(inputs, starts, strict=True):
        memory = step(row, torch.where(start[:, None], 0.0, memory))
        memories.append(memory)
    return torch.stack(memories)


class RecurrentQNetwork(nn.Module):
    """An encoder, an LSTM and a head, over sequences that stay within one episode.

    `extras` is the width of what it is told beside the observation, such as the last action. One
    dense layer of `width` mixes the features with the LSTM's output or, if `memory_size` is 0, with
    those extras. `combine` makes the head a dueling one.
    """

    def __init__(
        self,
        encoder: nn.Module,
        features: int,
        outputs: int,
        *,
        width: int,
        layer_norm: bool,
        extras: int,
        memory_size: int,
        combine: Callable[[Tensor, Tensor], Tensor] | None,
    ) -> None:
        super().__init__()
        self.encoder, self.combine, self.memory_width = encoder, combine, 2 * memory_size
        self.lstm = nn.LSTM(features + extras, memory_size) if memory_size else None
        if self.lstm is not None:  # start out forgetting slowly: the second gate keeps the cell
            self.lstm.get_parameter("bias_hh_l0").data.chunk(4)[1].fill_(2.0)
        # The mixer sees the features beside the memory, so that reacting needs no remembering.
        self.mixer = mlp(features + (memory_size or extras), [width], layer_norm)
        self.head = nn.Linear(width, outputs + (combine is not None))
        with torch.no_grad():  # random first values would drown a rare reward
            self.head.weight.mul_(0.01)
            self.head.bias.zero_()

    def forward(
        self,
        observations: Tensor,  # [T, B, *shape]
        extras: Tensor,  # [T, B, E]
        memory: Tensor,  # [B, M], from before the first step
    ) -> tuple[Tensor, Tensor]:  # [T, B, outputs], and the memory after the last step
        steps = observations.shape[:2]
        features = self.encoder(observations.flatten(0, 1)).unflatten(0, steps)
        if self.lstm is not None:
            state = tuple(half.contiguous() for half in memory[None].chunk(2, dim=2))
            extras, state = self.lstm(torch.cat([features, extras], dim=2), state)
            memory = torch.cat(state, dim=2)[0]
        outputs = self.head(self.mixer(torch.cat([features, extras], dim=2).flatten(0, 1)))
        if self.combine is not None:
            outputs = self.combine(outputs[:, 0], outputs[:, 1:])
        return outputs.unflatten(0, steps), memory


class Abreast(nn.ModuleList):
    """Several recurrent networks that act as one: their outputs and memories lie side by side."""

    def __init__(self, networks: Sequence[RecurrentQNetwork]) -> None:
        super().__init__(networks)
        self.widths = [network.memory_width for network in networks]
        self.memory_width = sum(self.widths)

    def forward(
        self, observations: Tensor, extras: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        pairs = zip(self, memory.split(self.widths, dim=1), strict=True)
        results = [network(observations, extras, own) for network, own in pairs]
        outputs, memories = (torch.cat(each, dim=-1) for each in zip(*results, strict=True))
        return outputs, memories
