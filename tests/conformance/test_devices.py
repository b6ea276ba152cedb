"""Without a GPU, PyTorch's "meta" device plays the second device. It has shapes but no numbers."""

import contextlib
import dataclasses
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import rl_book as rl
from rl_book.blocks.transfer import send_all
from rl_book.replay.placement import home_for
from tests.exporting import matches_predict, shaken
from tests.helpers import Sampled, learned_state, needs_cuda, quick_dqn

aten = torch.ops.aten
RESULTS = {}
MIXED = spaces.Dict(view=spaces.Box(0, 255, (5, 5, 3), np.uint8), speed=spaces.Box(-1, 1, (2,)))
EVERYTHING = {
    "frame_stack": 2,
    "normalize_observations": True,
    "normalize_rewards": True,
    "clip_rewards": True,
    "prioritized": True,
    "validation_size": 8,
    "store_every": 2,
    "target_update_every": 16,
}


class OneDevice(TorchDispatchMode):
    """Fails an operation on two devices. Reads from "meta" are counted, and answered with ones."""

    reads = 0
    copies = 0  # to "meta"
    waits = 0  # those of them that would drain a GPU's queue

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        leaves = flattened([*args, *kwargs.values()])
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        if op is aten._to_copy.default and args[0].is_meta and str(kwargs.get("device")) == "cpu":
            self.reads += 1
            return torch.ones(args[0].shape, dtype=args[0].dtype, device="cpu")
        if op is aten._to_copy.default and str(kwargs.get("device")) == "meta":
            assert kwargs.get("dtype", args[0].dtype) != torch.float64, '"mps" has no float64'
            self.copies += args[0].is_cpu
            self.waits += args[0].is_cpu and not kwargs.get("non_blocking")
        if op is aten.copy_.default:
            self.waits += args[0].is_meta and args[1].is_cpu and args[1].dim() > 0
        if op is not aten.copy_.default:
            devices = {tensor.device.type for tensor in tensors if tensor.dim()}
            assert len(devices) < 2, f"{op} mixes devices"
        if not (tensors and all(each.is_meta for each in tensors) and makes_new_tensors(op)):
            return op(*args, **kwargs)
        # PyTorch works out shapes on "meta" in Python, slowly, so each is worked out once.
        key = op, *kwargs, *map(layout, leaves)
        if key not in RESULTS:
            RESULTS[key] = op(*args, **kwargs)
        return tree_map_only(torch.Tensor, blank_like, RESULTS[key])


def flattened(arguments):
    return [leaf for each in arguments for leaf in (each if isinstance(each, list) else [each])]


@cache
def makes_new_tensors(op):
    return not (op.is_view or op._schema.is_mutable)


def layout(leaf):
    if isinstance(leaf, torch.Tensor):
        return leaf.shape, leaf.stride(), leaf.dtype
    return type(leaf), leaf


def blank_like(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


@contextlib.contextmanager
def strays_made_on_meta():
    """Catches a tensor made without `device=`, while the numbers stay real."""
    with OneDevice(), torch.device("meta"):
        yield


ARRANGEMENTS = {"meta": OneDevice, "cpu": strays_made_on_meta}


def exercise(agent):
    agent.learn(48, progress=False)
    agent.evaluate(2)
    observation = agent.observation_space.sample()
    _, state = agent.predict(observation)
    agent.predict(observation, state, deterministic=False, reward=1.0)
    agent.value(observation)
    assert agent.updates > 0


def loaded_with_everything(make, device):
    actions = spaces.Box(-1, 1, (1,)) if make.continuous else spaces.Discrete(2)
    settings = {name: value for name, value in EVERYTHING.items() if name in make.settings}
    return make(Sampled(MIXED, actions), device=device, **settings)


@pytest.fixture(autouse=True)
def validate_early(monkeypatch):
    monkeypatch.setattr("rl_book.training.run.VALIDATE_EVERY", 20)


@pytest.mark.slow
@pytest.mark.parametrize("device", ARRANGEMENTS)
def test_no_tensor_strays(make, device):
    agent = loaded_with_everything(make, device)
    with ARRANGEMENTS[device]():
        exercise(agent)


class ForgetsDevice(rl.DQN):
    def loss(self, batch):
        return super().loss(batch._replace(rewards=batch.rewards + torch.zeros(len(batch.rewards))))


class ForgetsToMove(rl.DQN):
    def loss(self, batch):
        zeros = torch.from_numpy(np.zeros(len(batch.rewards), np.float32))
        return super().loss(batch._replace(rewards=batch.rewards + zeros))


@pytest.mark.parametrize(
    ("cls", "device"), [(ForgetsDevice, "cpu"), (ForgetsDevice, "meta"), (ForgetsToMove, "meta")]
)
def test_a_planted_stray_is_caught(cls, device):
    agent = quick_dqn(cls=cls, device=device)
    with ARRANGEMENTS[device](), pytest.raises(AssertionError, match="mixes devices"):
        exercise(agent)


def test_a_round_of_updates_is_read_back_once():
    settings = {"num_envs": 8, "learning_starts": 0, "gradient_steps": 5, "validation_size": 8}
    agent = quick_dqn(device="meta", prioritized=True, **settings)
    with OneDevice() as mode:
        agent.learn(48, progress=False)
    assert agent.updates == 6 * 5
    assert mode.reads == 6 + 6  # the actions of each step, and each round of updates


def counted_with_more_updates(make, counter):
    """That counter of `OneDevice` and the updates, for one pass a round and then for three."""
    for count in (1, 3):
        busy = {name: count for name in ("gradient_steps", "epochs") if name in make.settings}
        agent = make(Sampled(MIXED, make().action_space), device="meta", **busy)
        with OneDevice() as mode:
            agent.learn(32, progress=False)
        yield getattr(mode, counter), agent.updates


@pytest.mark.slow
def test_more_updates_bring_no_more_reads(make):
    (reads, few), (same, many) = counted_with_more_updates(make, "reads")
    assert reads == same
    if many == few:  # one update a rollout
        assert reads == 32 / 2 + few


@pytest.mark.slow
def test_no_copy_to_the_device_waits_for_it(make):
    agent = loaded_with_everything(make, "meta")
    with OneDevice() as mode:
        agent.learn(48, progress=False)
    assert agent.updates > 0
    assert mode.waits == 0


@pytest.mark.slow
def test_more_updates_bring_two_copies_a_draw_at_most(make):
    fewer, more = counted_with_more_updates(make, "copies")
    copies, updates = np.subtract(more, fewer)
    # Sequences are drawn for each update: their places cross, and then what is kept on the host.
    # So are batches by priority, as Rainbow's are.
    each = 2 * issubclass(make.cls, rl.DRQN) + 3 * issubclass(make.cls, rl.ACER | rl.Rainbow)
    assert copies == each * updates


@pytest.mark.parametrize("cls", [rl.A2C, rl.PPO, rl.OptionCritic])
def test_a_rollout_crosses_in_one_copy(cls):
    agent = cls(Sampled(MIXED, spaces.Discrete(2)), num_envs=1, rollout_steps=4, device="meta")
    with OneDevice() as mode:
        agent.learn(8, progress=False)
    starts = len(agent.history["episode_length"]) if cls is rl.OptionCritic else 0
    assert 8 + 2 <= mode.copies <= 8 + 2 + starts  # each step's observation, and each rollout


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_cuda)])
def test_arrays_that_cross_together_arrive_as_they_were(device):
    numbers = np.arange(24).reshape(2, 3, 4)
    arrays = [numbers > 5, numbers[:, 1], numbers.astype(np.float32).T, numbers[:0], np.array(3)]
    arrays += [numbers[0, 0, :3].astype(np.uint8), numbers.astype(np.int32)]
    there = torch.ones(2, device=device)
    *arrived, same = send_all([*arrays, there], torch.device(device))
    assert same is there
    for tensor, array in zip(arrived, arrays, strict=True):
        assert tensor.device.type == device
        assert (tensor.shape, tensor.dtype) == (array.shape, torch.from_numpy(array).dtype)
        assert tensor.is_meta or tensor.tolist() == array.tolist()


def test_a_planted_wait_is_counted():
    class Waits(rl.DQN):
        def loss(self, batch):
            return super().loss(batch._replace(weights=torch.ones(len(batch.rewards)).to("meta")))

    agent = quick_dqn(cls=Waits, device="meta")
    with OneDevice() as mode:
        agent.learn(48, progress=False)
    assert mode.waits == agent.updates > 0


def test_a_replays_frames_live_on_the_device(make):
    agent = make(device="meta")
    if not hasattr(agent, "replay"):
        return pytest.skip("the agent has no replay")
    with OneDevice():
        agent.learn(16, progress=False)
    storage = getattr(agent.replay, "storage", None)
    assert (storage.frames if storage else agent.replay.columns[0]).is_meta


def test_frames_that_would_fill_a_gpu_stay_on_the_host(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (1000, 4000))
    homes = [home_for(size, torch.device("cuda")).type for size in (500, 501)]
    assert homes == ["cuda", "cpu"]


def test_a_file_that_names_a_missing_gpu_opens_on_the_cpu(make, tmp_path):
    agent = make()
    agent.learn(32, progress=False)
    with pytest.MonkeyPatch.context() as patch:  # tag each tensor as a GPU's are tagged
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:7")
        patch.setattr(agent, "config", dataclasses.replace(agent.config, device="cuda:7"))
        agent.save(tmp_path / "agent.pt", replay=True)
    with pytest.raises(RuntimeError, match="CUDA"):
        torch.load(tmp_path / "agent.pt")
    loaded = make.cls.load(tmp_path / "agent.pt")
    assert learned_state(loaded) == learned_state(agent)
    loaded.learn(32, progress=False)


@needs_cuda
@pytest.mark.parametrize("has_room", [True, False], ids=["replay on the GPU", "replay on the host"])
def test_it_runs_on_cuda_and_its_checkpoint_opens_on_the_cpu(make, has_room, tmp_path, monkeypatch):
    if not has_room:
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0, 0))
    agent = loaded_with_everything(make, "cuda")
    exercise(agent)
    agent.save(tmp_path / "agent.pt", replay=True)
    loaded = make.cls.load(tmp_path / "agent.pt", Sampled(MIXED, agent.action_space), device="cpu")
    observation = MIXED.sample()
    assert loaded.value(observation) == pytest.approx(agent.value(observation), rel=0.02, abs=0.02)
    exercise(loaded)


@needs_cuda
@pytest.mark.filterwarnings("error:RNN module weights")
def test_its_module_acts_on_cuda_as_predict_does(make):
    actions = spaces.Box(0, 5, (2,)) if make.continuous else spaces.Discrete(5)
    env = Sampled(spaces.Box(-9, 9, (4,)), actions)
    agent = shaken(make(env, device="cuda", frame_stack=2, normalize_observations=True))
    module = agent.as_module()

    def run(*inputs):
        actions, state = module(*tree_map_only(torch.Tensor, torch.Tensor.cuda, inputs))
        return actions.cpu(), state

    matches_predict(agent, run, module.initial_state)


@needs_cuda
def test_auto_takes_the_gpu_for_a_wide_network_alone():
    agents = [rl.DQN("CartPole-v1", hidden=(width, width)) for width in (256, 512)]
    assert [agent.device.type for agent in agents] == ["cpu", "cuda"]


def waits_on_cuda(agent, steps):
    """Where the host waited for the GPU, by PyTorch's own account."""
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            agent.learn(steps, progress=False)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return Counter(
        (Path(each.filename).name, each.lineno)
        for each in caught
        if "called a synchronizing" in str(each.message)
    )


@needs_cuda
@pytest.mark.filterwarnings("ignore:Synchronization debug mode is a prototype")
def test_more_updates_bring_no_more_waits_on_cuda(make):
    waits = []
    for count in (1, 3):
        busy = {name: count for name in ("gradient_steps", "epochs") if name in make.settings}
        agent = make(Sampled(MIXED, make().action_space), device="cuda", **busy)
        agent.learn(32, progress=False)
        waits.append(waits_on_cuda(agent, 32))
    assert waits[0].total() >= 32 / 2  # each step's actions
    assert waits[0] == waits[1]
