"""Every agent's loss can be recorded. tests/scale/test_compile.py has the C++ compiler too."""

import numpy as np
import pytest
from gymnasium import spaces

import rl_book as rl
from tests.compiling import both_ways, graphs_of, leave_out_the_compiler
from tests.conformance.remembering import Remembering
from tests.helpers import DEVICES, Sampled, needs_cuda

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error:.*cannot be compiled")]
SCHEDULED = ("lr", "entropy_coef", "clip_range", "epsilon", "intrinsic_scale")


@pytest.mark.parametrize("device", DEVICES)
def test_the_recorded_graphs_follow_schedules_and_give_the_plain_results(make, device, monkeypatch):
    if make.cls is Remembering:
        return pytest.skip("the agent has no method for its loss")
    if device == "cpu":
        leave_out_the_compiler(monkeypatch)
    else:  # or the plain LSTM rounds more coarsely than the recorded one
        monkeypatch.setattr("torch.backends.cudnn.allow_tf32", False)
    settings = {name: rl.linear(0.01, 0.001, 60) for name in SCHEDULED if name in make.settings}
    agent = both_ways(make, 64, device=device, **settings)
    assert graphs_of(agent) == 1
    assert_nothing_fell_back(agent)


@needs_cuda
def test_large_images_are_compiled_on_cuda_and_train_on_without_it(make, tmp_path):
    """Only there does a convolution's layout depend on the library that runs it."""
    if make.cls is Remembering:
        return pytest.skip("the agent has no method for its loss")
    screens = spaces.Box(0, 255, (44, 44), np.uint8)
    env = Sampled(screens, make().action_space)
    agent = make(env, device="cuda", compile=True, frame_stack=2, normalize_rewards=True)
    agent.learn(64, progress=False)
    assert graphs_of(agent) == 1
    assert_nothing_fell_back(agent)
    agent.save(tmp_path / "agent.pt", replay=True)
    loaded = make.cls.load(tmp_path / "agent.pt", env, device="cpu", compile=False)
    loaded.learn(32, progress=False)
    assert loaded.updates > agent.updates


def assert_nothing_fell_back(agent):
    """A method that cannot be compiled whole is given up without a warning."""
    assert set(agent.compiler.whole) == set(vars(type(agent)).get("_only_tensors", ()))
