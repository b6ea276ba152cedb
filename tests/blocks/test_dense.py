import copy

import pytest
import torch
from torch import nn

from rl_book.blocks import dense
from rl_book.training.optimizers import Optimizer


def test_only_a_recent_amd_processor_leaves_mkl():
    zen_5 = {"sse4a": True, "avx512_f": True, "avx_vnni": True}
    assert dense.gains(zen_5)
    assert not dense.gains(zen_5 | {"sse4a": False})  # Intel
    assert not dense.gains(zen_5 | {"avx_vnni": False})  # Zen 4
    assert not dense.gains(zen_5 | {"avx512_f": False})
    assert not dense.gains({})


@pytest.mark.skipif(not dense.AVAILABLE, reason="this PyTorch has no oneDNN")
def test_a_wide_layer_agrees_with_a_plain_one_and_skips_unwanted_gradients(monkeypatch):
    monkeypatch.setattr(dense, "USABLE", True)
    generator = torch.Generator().manual_seed(0)
    wide, plain = dense.dense(300, 260), nn.Linear(300, 260)
    plain.load_state_dict(wide.state_dict())
    inputs = torch.randn(300, 40, generator=generator).T.requires_grad_()

    def results(layer):
        outputs, leaves = layer(inputs).relu_(), [inputs, *layer.parameters()]
        firsts = torch.autograd.grad(outputs.square().sum(), leaves, retain_graph=True)
        slopes = torch.autograd.grad(outputs.square().sum(), leaves, create_graph=True)
        seconds = torch.autograd.grad(sum(each.square().mean() for each in slopes), leaves)
        return outputs, *firsts, *seconds

    torch.testing.assert_close(results(wide), results(plain), atol=1e-4, rtol=1e-4)

    products, product = [], dense._product
    monkeypatch.setattr(dense, "_product", lambda *args: products.append(1) or product(*args))
    torch.autograd.grad(wide(inputs).sum(), inputs)
    assert len(products) == 2


def test_the_short_way_through_adam_is_pytorchs_also_after_loading():
    network = nn.Linear(3, 2)
    twin, inputs = copy.deepcopy(network), torch.arange(6.0).view(2, 3)
    ours = Optimizer(network.parameters(), "adam", 0.1, 0.01, None)
    theirs = torch.optim.Adam(twin.parameters(), 0.1, weight_decay=0.01, fused=True)
    for step in range(6):
        if step == 3:
            ours.load_state_dict(copy.deepcopy(ours.state_dict()))
        ours.descend(network(inputs).square().sum(), step)
        theirs.zero_grad()
        twin(inputs).square().sum().backward()
        theirs.step()
    assert torch.equal(network.weight, twin.weight)
    torch.testing.assert_close(ours.state_dict()["state"], theirs.state_dict()["state"])
