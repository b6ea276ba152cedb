import pytest
import torch
from torch import nn

from rl_book.blocks import dense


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
