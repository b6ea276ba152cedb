"""How far a predicted value is from its target, one loss a sample."""

import math

from torch import Tensor
from torch.nn import functional


def huber(predictions: Tensor, targets: Tensor) -> Tensor:  # [B], [B] -> [B]
    """Half the squared error up to an error of 1, and a line of slope 1 beyond it."""
    return functional.huber_loss(predictions, targets, reduction="none")


def squared_error(predictions: Tensor, targets: Tensor) -> Tensor:  # [B], [B] -> [B]
    """Half the squared error, whose gradient is the error itself."""
    # Huber's loss with no straight part is this in one operation, where halving `mse_loss` is two.
    return functional.huber_loss(predictions, targets, reduction="none", delta=math.inf)
