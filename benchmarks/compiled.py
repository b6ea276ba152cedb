"""What compile=True gains. Prints tables, and fails if a target is missed.

python benchmarks/compiled.py           every part; needs the peers extra and a C++ compiler
python benchmarks/compiled.py agents    one of them

The process keeps to one core where the system allows it, and is timed by the wall clock, so that
the compiler's own processes and JAX's threads count. PyTorch's cache of compiled code starts empty.
"""

import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
import psutil
import rival
import torch
import tyro
from speed import Row, heading, spread
from stable_baselines3.common.env_util import make_vec_env
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import rl_book as rl
from rl_book.agents import AGENTS

ROUNDS = 5
NARROW, WIDE = [64, 64], [256, 256]
STEADY = {"learning_starts": 0, "exploration_initial_eps": 0.04}  # every round does the same
SAME_WORK = [
    (rival.DQN, 1_024, STEADY, NARROW),
    (rival.A2C, 4_000, {}, NARROW),
    (rival.PPO, 2_560, {}, NARROW),
    (rival.SAC, 256, {"learning_starts": 0}, NARROW),
    (rival.DQN, 512, STEADY, WIDE),
]
TARGETS = {"Stable-Baselines3": 4, "SBX": 2, "Agent57": 1.5}
SAC_TARGETS = {"Stable-Baselines3": 3, "SBX": 1}

Train = Callable[[int], Any]  # for so many more steps


def seconds(train: Train, steps: int) -> float:
    started = time.perf_counter()
    train(steps)
    return time.perf_counter() - started


def rates(trainers: dict[str, Train], steps: int) -> dict[str, np.ndarray]:  # each [ROUNDS]
    """Steps a second. They take turns, so that the machine's moods fall on all alike."""
    rounds = [[steps / seconds(each, steps) for each in trainers.values()] for _ in range(ROUNDS)]
    return dict(zip(trainers, np.transpose(rounds), strict=True))


def ours(agent: rl.Agent) -> Train:
    return lambda steps: agent.learn(steps, progress=False)


def theirs(model: Any) -> Train:
    return lambda steps: model.learn(steps, reset_num_timesteps=False)


def compiled_twin(agent: rl.Agent, env: str) -> rl.Agent:
    return type(agent)(env, **vars(agent.config) | {"compile": True})


def sbx_model(zoo: rival.Zoo, changes: dict[str, Any], widths: list[int]) -> Any:
    import jax
    import sbx

    network = {"policy_kwargs": {"net_arch": widths, "activation_fn": jax.nn.relu}}
    envs = make_vec_env(zoo.env, zoo.copies, seed=0)
    return getattr(sbx, zoo.algorithm)("MlpPolicy", envs, **zoo.settings | changes | network)


def rejax_ppo(model: Any, steps: int) -> Train:
    """It compiles gymnax's CartPole too, and a whole run of a fixed length."""
    import jax
    import rejax

    algorithm = rejax.PPO.create(
        env="CartPole-v1",
        agent_kwargs={"activation": "relu", "hidden_layer_sizes": NARROW},
        num_envs=model.n_envs,
        num_steps=model.n_steps,
        num_epochs=model.n_epochs,
        num_minibatches=model.n_envs * model.n_steps // model.batch_size,
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: ())
    train = jax.jit(algorithm.train)
    return lambda _: jax.block_until_ready(train(jax.random.PRNGKey(0)))


def matrix_speed() -> float:
    """Operations a second in a large product, which is the most that this core can do."""
    matrix = torch.rand(1_024, 1_024)
    return 2 * 1_024**3 / min(seconds(lambda _: matrix @ matrix, 1) for _ in range(10))


def peers(only: str) -> Iterator[Row]:
    columns = "Stable-Baselines3", "SBX", "rejax", "plain", "compiled"
    ratios = "times Stable-Baselines3", "times SBX", "of the matrix speed"
    yield heading("same work", "width", *columns, *ratios)
    for zoo, steps, changes, widths in SAME_WORK:
        if only not in zoo.algorithm:
            continue
        network = {"policy_kwargs": {"net_arch": widths, "activation_fn": nn.ReLU}}
        model = zoo.make(0, **changes, **network)
        plain = rival.counterpart(model, zoo.env, 0)
        trainers = {"Stable-Baselines3": theirs(model), "plain": ours(plain)}
        trainers["compiled"] = ours(compiled_twin(plain, zoo.env))
        if zoo is not rival.A2C:  # SBX has none
            trainers["SBX"] = theirs(sbx_model(zoo, changes, widths))
        if zoo is rival.PPO:
            trainers["rejax"] = rejax_ppo(model, steps)
        for train in trainers.values():
            train(steps)
        found = rates(trainers, steps)
        with FlopCounterMode(display=False) as counter:
            plain.learn(256, progress=False)
        counted = plain.steps - (1 + ROUNDS) * steps
        share = counter.get_total_flops() / counted * np.median(found["compiled"]) / matrix_speed()

        leads = {name: found["compiled"] / found[name] for name in columns[:2] if name in found}
        cells = [f"{np.median(found[name]):,.0f}" if name in found else "" for name in columns]
        cells += [spread(leads[name], 1) if name in leads else "" for name in columns[:2]]
        targets = SAC_TARGETS if zoo is rival.SAC else TARGETS
        is_met = all(np.median(lead) >= targets[name] for name, lead in leads.items())
        line = f"| {zoo.algorithm} | {widths[0]} | {' | '.join(cells)} | {share:.1%} |"
        yield line, is_met or widths is WIDE


def agents(only: str) -> Iterator[Row]:
    columns = (
        "plain",
        "compiled",
        "ratio",
        "seconds to compile",
        "paid for after",
        "weights differ by",
    )
    yield heading("agent", *columns)
    for name, cls in AGENTS.items():
        if only not in name:
            continue
        env = "Pendulum-v1" if issubclass(cls, rl.DDPG | rl.SAC) else "CartPole-v1"
        plain = cls(env, seed=0, **({"workers": 0} if cls is rl.A3C else {}))
        compiled = compiled_twin(plain, env)
        trainers = {"plain": ours(plain), "compiled": ours(compiled)}
        first = getattr(plain.config, "learning_starts", 0) + 256  # a few updates
        cost = seconds(trainers["compiled"], first) - seconds(trainers["plain"], first)
        gap = np.abs(weights_of(plain) - weights_of(compiled)).max()
        cost += seconds(trainers["compiled"], 2_048) - seconds(trainers["plain"], 2_048)
        slow, fast = rates(trainers, 2_048).values()
        while fast.min() < np.median(fast) / 4:  # a further shape of batch was compiled
            cost += 2_048 / fast.min() - 2_048 / np.median(fast)
            slow, fast = rates(trainers, 2_048).values()
        saved = 1 / np.median(slow) - 1 / np.median(fast)
        steps = f"{float(f'{cost / saved:.2g}'):,.0f} steps" if saved > 0 else "never"
        figures = f"{np.median(slow):,.0f} | {np.median(fast):,.0f} | {spread(fast / slow, 1)}"
        line = f"| {name} | {figures} | {cost:.0f} | {steps} | {gap:.0e} |"
        yield line, np.median(fast / slow) >= TARGETS.get(name, 0) and gap < 1e-3


def weights_of(agent: rl.Agent) -> np.ndarray:
    weights = [each for own in agent.reports.optimizers for each in own.parameters]
    return nn.utils.parameters_to_vector(weights).detach().numpy()


PARTS = {part.__name__: part for part in (peers, agents)}


def main(parts: tuple[Literal["peers", "agents"], ...] = (), /, only: str = "") -> None:
    """Measure on a machine that is otherwise idle.

    Args:
        parts: The same work as other libraries; every agent beside its plain self.
        only: Keep the agents whose name contains this text.
    """
    if hasattr(process := psutil.Process(), "cpu_affinity"):
        process.cpu_affinity(process.cpu_affinity()[:1])
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    warnings.filterwarnings("error", ".*cannot be compiled")
    missed = 0
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        for name in parts or PARTS:
            for line, is_met in PARTS[name](only):
                print(line, flush=True)
                missed += not is_met
    if missed:
        raise SystemExit(f"{missed} row(s) missed their target.")


if __name__ == "__main__":
    tyro.cli(main)
