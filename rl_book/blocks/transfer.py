"""Sending arrays to a device without waiting for it."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

ALIGNMENT = 16  # bytes


def send(array: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """`array` as a tensor on `device`. On the CPU it shares the array's memory.

    A plain copy to a GPU waits until the GPU's queue is empty, as a read does. One from pinned
    memory joins the queue, and leaves `array` free to change.
    """
    tensor = torch.from_numpy(array) if isinstance(array, np.ndarray) else array
    if tensor.device == device:
        return tensor
    if device.type in ("cpu", "mps") or not tensor.is_cpu:
        return tensor.to(device)
    if device.type == "cuda":
        tensor = tensor.contiguous().pin_memory()
    return tensor.to(device, non_blocking=True)


def send_all(arrays: Sequence[np.ndarray | Tensor], device: torch.device) -> list[Tensor]:
    """As `send` for each, but in one copy: their bytes cross end to end, and are cut up there."""
    tensors = [torch.from_numpy(each) if isinstance(each, np.ndarray) else each for each in arrays]
    if device.type in ("cpu", "mps"):
        return [each if each.device == device else each.to(device) for each in tensors]
    waiting = {place: each for place, each in enumerate(tensors) if each.is_cpu}
    sizes = (each.nbytes + -each.nbytes % ALIGNMENT for each in waiting.values())
    *starts, total = itertools.accumulate(sizes, initial=0)
    parcel = torch.empty(total, dtype=torch.uint8, device="cpu", pin_memory=device.type == "cuda")
    for each, start in zip(waiting.values(), starts, strict=True):
        _part_of(parcel, start, each).numpy()[...] = each.numpy()
    arrived = parcel.to(device, non_blocking=True)
    for (place, each), start in zip(waiting.items(), starts, strict=True):
        tensors[place] = _part_of(arrived, start, each)
    return tensors


def _part_of(parcel: Tensor, start: int, like: Tensor) -> Tensor:  # [bytes] -> the shape of `like`
    return parcel[start : start + like.nbytes].view(like.dtype).view(like.shape)
