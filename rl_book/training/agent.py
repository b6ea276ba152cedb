"""The class that every agent extends."""

import contextlib
import dataclasses
import itertools
import math
import secrets
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from rl_book.blocks import losses, networks, normalizers, novelty
from rl_book.blocks.schedules import Rate, value_at
from rl_book.envs.actions import ActionCodec
from rl_book.envs.boundary import EnvBatch, Step
from rl_book.envs.observations import ObservationCodec
from rl_book.envs.source import EnvLike
from rl_book.training import checkpoints, footprint, hooks, playing, runtime
from rl_book.training.checkpoints import PathLike
from rl_book.training.config import Config as Settings
from rl_book.training.config import takes
from rl_book.training.curiosity import RNDBonus, add_bonus
from rl_book.training.history import History
from rl_book.training.learning import Run
from rl_book.training.meeting import MeetsEnv
from rl_book.training.optimizers import Optimizer, per_sample
from rl_book.training.playing import Context, Memory, State
from rl_book.training.senses import Senses
from rl_book.training.settings import Count, Natural, checked

REPORT_EVERY = 250  # env steps over which losses and diagnostics are averaged
HEAVY = 250_000  # from about this many weights, more threads or a GPU repay their overhead


class Agent(MeetsEnv):
    """Everything about an agent that is not its algorithm.

    An algorithm supplies `build`, `act`, `estimate` and `iterate`. docs/extending.md shows how.
    """

    Config: ClassVar[type[Settings]] = Settings
    takes_rewards = False

    Bonus: ClassVar[Callable[[Any], Any] | None] = RNDBonus
    huber = staticmethod(losses.huber)
    merge_moments = staticmethod(normalizers.merge_moments)
    distillation_errors = staticmethod(novelty.distillation_errors)
    whiten = staticmethod(novelty.whiten)

    config: Settings
    steps = 0
    """Decisions made in training, summed over the env copies."""
    updates = 0
    """Gradient updates made."""
    memory: Memory = ()
    """What the exploring policy remembers of the episodes under way."""
    generator: torch.Generator
    """The agent's own source of random tensors. `rng` is the same for NumPy."""

    bonus: Any
    """What pays the intrinsic reward, if `intrinsic_scale` asks for one."""

    _envs: EnvBatch | None = None
    _last_rewards: np.ndarray
    _trained_layers: list[nn.Module]
    _module_generator: torch.Generator
    _predict_generator: torch.Generator
    _seconds = 0.0
    _clock_started: float | None = None
    _goal = 0  # the step count at which the present call of `learn` ends
    _overshoot = 0  # steps that the last call of `learn` took beyond its goal

    __init__ = takes(Settings)

    def __init_subclass__(cls) -> None:
        hooks.repair_hooks(cls)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._env_name}, seed={self.seed}, steps={self.steps})"

    # What users call.

    def learn(
        self,
        steps: int,
        *,
        eval_every: int | None = None,
        eval_episodes: int = 10,
        stop_at: float | None = None,
        save_best: PathLike | None = None,
        checkpoint: PathLike | None = None,
        checkpoint_every: int | None = None,
        callback: Callable[[Self], Any] | None = None,
        progress: bool = True,
        live: bool = False,
    ) -> History:
        """Train for `steps` more decisions, and return the history of all training so far.

        A call may overshoot by one rollout, which the next call makes up for. After Ctrl-C the
        agent is whole and can go on.

        eval_every
            Steps between evaluations of `eval_episodes` episodes, recorded as "eval_return".
        stop_at
            Stop once an evaluation's mean return reaches this.
        save_best
            A path that holds the agent as it was at its best evaluation. Without `eval_every`,
            this and `stop_at` evaluate 20 times in the call.
        checkpoint
            A path that the agent is saved to every `checkpoint_every` steps (by default, 20 times
            in the call), at the end, and before Ctrl-C, SIGTERM or an env's error ends the call.
        callback
            Called with the agent after each rollout. It stops the run by returning False.
        progress, live
            Show a progress bar; in a notebook, draw the learning curves as they grow.
        """
        Run(
            self,
            steps,
            eval_every,
            eval_episodes,
            stop_at,
            save_best,
            checkpoint,
            checkpoint_every,
            callback,
        ).go(progress, live)
        return self.history

    def evaluate(
        self,
        episodes: int = 10,
        *,
        seed: int | None = None,
        env: EnvLike | None = None,
        deterministic: bool = True,
    ) -> np.ndarray:  # [episodes]
        """The raw, undiscounted return of each of `episodes` episodes.

        The same `seed` gives the same episodes; by default it is the agent's. `env` is another
        environment with the same spaces. With `deterministic=False` the agent explores as it does
        in training.
        """
        return self._play(checked("episodes", episodes, Count), seed, env, deterministic)

    def predict(
        self,
        observation: Any,
        state: State | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        reward: Any = None,
    ) -> tuple[Any, State | None]:
        """The action for one raw observation, or the actions for a batch, and the new state.

        Pass the state back in at the next step: it holds the frame history and any memory.
        `episode_start` marks the observations that begin an episode, and `reward` is the last
        reward, for agents that take it as an input.
        """
        mode: playing.Mode = "greedy" if deterministic else "explore"
        return playing.predict(
            self, observation, state, episode_start, reward, mode, self._predict_generator
        )

    @torch.no_grad()
    def value(self, observation: Any) -> float | np.ndarray:
        """The discounted return that the agent expects from an observation, or each of a batch.

        It is judged as the first of an episode, and given in the env's own units of reward.
        """
        inputs, batched = playing.first_inputs(self, observation)
        values = self.estimate(inputs).cpu().numpy() * self.senses.reward_scale
        return values if batched else float(values[0])

    def save(self, path: PathLike, replay: bool = False) -> None:
        """Write the agent to one file, with its replay if asked. A failure leaves the old file."""
        checkpoints.save(self, path, replay)

    @classmethod
    def load(cls, path: PathLike, env: EnvLike | None = None, **settings: Any) -> Self:
        """Open a checkpoint as this class. `settings` replace the saved ones."""
        return checkpoints.restore(cls, checkpoints.read(path), env, settings)

    def record(self, name: str, value: float) -> None:
        """Add a measurement to the history, at the present step."""
        self.history._add(str(name), float(value), (self.steps, self.updates, self.seconds))

    def close(self) -> None:
        """Close the training envs. A later `learn` makes new ones."""
        if self._envs is not None:
            self._envs.close()
            self._envs = None

    @property
    def seed(self) -> int:
        assert self.config.seed is not None
        return self.config.seed

    @property
    def seconds(self) -> float:
        """Time spent training, without evaluations and callbacks."""
        started = self._clock_started
        return self._seconds + (0.0 if started is None else time.perf_counter() - started)

    # What an algorithm supplies.

    def build(self) -> None:
        """Make the networks and optimisers. Attributes with a `state_dict` are saved."""
        raise NotImplementedError

    def act(self, observations: Tensor, context: Context) -> tuple[Tensor, Memory]:
        """Actions `[B, ...]` for observations `[B, *shape]`, and what to remember of this step."""
        raise NotImplementedError

    def estimate(self, observations: Tensor) -> Tensor:  # [B, *shape] -> [B]
        """The value of each observation, from a blank memory."""
        raise NotImplementedError

    def iterate(self) -> None:
        """Collect one rollout and learn from it."""
        raise NotImplementedError

    def blank_memory(self, batch_size: int) -> Memory:
        """What the policy remembers at the start of an episode."""
        return ()

    def forget(self, memory: Memory, starts: Tensor) -> Memory:  # starts: [B], bool
        """The memory, made blank in the rows where an episode starts."""
        return playing.wiped(memory, self.blank_memory(len(starts)), starts)

    def bypassed_hooks(self) -> dict[str, str]:
        """The hooks that these settings never call, each with the setting that would."""
        bypassed = {} if self.config.value_loss == "huber" else {"huber": 'value_loss="huber"'}
        if not self.senses.normalizers:
            bypassed["merge_moments"] = "normalize_observations=True or normalize_rewards=True"
        if type(self).Bonus and not isinstance(self.bonus, RNDBonus):
            bypassed |= dict.fromkeys(
                ("distillation_errors", "whiten"), "RND and an intrinsic_scale"
            )
        if type(self).Bonus and self.bonus is None:
            bypassed["Bonus"] = "an intrinsic_scale above 0"
        return bypassed

    def replay_bytes(self) -> int:
        """About how large the replay will be when it is full. It is asked before `build`."""
        return 0

    def running(self) -> contextlib.AbstractContextManager[Any]:
        """Held open for the length of each `learn`: the place to start and stop workers."""
        return contextlib.nullcontext()

    @property
    def statistics(self) -> list[normalizers.RunningMoments]:
        """The running statistics, which workers add to and share."""
        return self.senses.normalizers

    def leave(self) -> dict[str, Any]:
        """What a copy of the agent in another process should `keep` of this one."""
        if not hasattr(self.bonus, "state_dict"):
            return {}
        return {"bonus": tree_map_only(Tensor, Tensor.cpu, self.bonus.state_dict())}

    def keep(self, belongings: dict[str, Any]) -> None:
        if "bonus" in belongings:
            self.bonus.load_state_dict(belongings["bonus"])

    # What an algorithm can call on.

    @property
    def continuous(self) -> bool:
        return isinstance(self.action_space, gym.spaces.Box)

    def make_encoder(self, hidden: Sequence[int] | None = None) -> tuple[nn.Module, int]:
        """A new module from observations to features, and the number of those."""
        codec, config = self.senses.codec, self.config
        if config.encoder is None:
            hidden = config.hidden if hidden is None else hidden
            encoder = networks.default_encoder(codec.shapes, hidden, config.layer_norm)
        elif isinstance(config.encoder, nn.Module) or not isinstance(
            encoder := config.encoder(codec.shape), nn.Module
        ):
            raise TypeError(
                "encoder must be a function from an input's shape to a new nn.Module, such as "
                "lambda shape: nn.Linear(shape[0], 64)."
            )
        return encoder, networks.count_features(encoder, codec.shape)

    def make_optimizer(self, network: nn.Module, **overrides: Any) -> Optimizer:
        """Move `network` to the device, and give it an optimiser as the settings describe."""
        config = self.config
        options: dict[str, Any] = {
            "choice": config.optimizer,
            "lr": config.lr,
            "weight_decay": config.weight_decay,
        } | overrides
        parameters = network.to(self.device).parameters()
        self._optimizers.append(
            Optimizer(parameters, max_grad_norm=config.max_grad_norm, **options)
        )
        return self._optimizers[-1]

    def collect(self) -> Step:
        """Take one exploring step in every env copy. Its rewards include any bonus."""
        self._envs = self._envs or self._make_envs(self.config.num_envs, "envs", self.steps)
        stacks, starts = self._envs.observe()
        actions, self.memory = playing.decide(
            self, stacks, self.memory, starts, self._last_rewards, "explore", self.generator, True
        )
        step = self._envs.step(actions)
        self._last_rewards = step.rewards
        self.steps += len(actions)
        if self.bonus is not None:
            step = add_bonus(self, step)
        self.senses.adapt(step)
        for episode_return, length in step.episodes:
            self.record("episode_return", episode_return)
            self.record("episode_length", length)
        return step

    def value_loss(
        self, predictions: Tensor, targets: Tensor, weights: Tensor | None = None
    ) -> Tensor:  # [B], [B], [B] -> []
        """The mean loss that the settings ask for, with each sample weighted."""
        if predictions.shape != targets.shape:
            raise ValueError(
                f"The targets have shape {list(targets.shape)} and the predictions have "
                f"{list(predictions.shape)}. Return one target a sample: broadcasting would "
                "compare every prediction with every target."
            )
        each = (self._value_loss or self.huber)(predictions, targets)
        if weights is None:
            return each.mean()
        if each.shape != weights.shape:
            raise ValueError(
                "value_loss averaged the batch, so the importance weights cannot be applied. "
                "Return one loss a sample."
            )
        return (weights * each).mean()

    def now(self, rate: Rate) -> float:
        """The present value of a number or a schedule."""
        return value_at(rate, self.steps)

    def passed(self, period: int) -> int:
        """How many multiples of `period` the step count has reached in the present rollout."""
        return self.steps // period - self._steps_before // period

    def report(self, diagnostics: Iterable[tuple[str, float]]) -> None:
        """Average losses and the like into the history, and stop the run at a non-finite loss."""
        when = (self.steps, self.updates, self.seconds)
        for name, value in diagnostics:
            if name.endswith("loss") and not math.isfinite(value):
                raise self._blown_up(name, value)
            self.history._add(name, value, when, pool=REPORT_EVERY)

    def report_tensors(
        self, diagnostics: Iterable[tuple[str, Tensor]], *others: Tensor
    ) -> list[np.ndarray]:
        """Report the mean of each name's tensors, and return `others`, all in one transfer."""
        groups: dict[str, list[Tensor]] = {}
        for name, tensor in diagnostics:
            groups.setdefault(name, []).append(tensor)
        names, tensors = list(groups), map(_mean, groups.values())
        lengths = [each.lengths for each in self._optimizers if each.lengths is not None]
        for optimizer in self._optimizers:
            optimizer.lengths = None
        values, *arrays = runtime.read_back([torch.stack([*tensors, *lengths]), *others])
        self.report(zip(names, values[: len(names)].tolist(), strict=True))
        if not math.isfinite(total := sum(values[len(names) :].tolist())):
            raise self._blown_up("gradient of the loss", total)
        return arrays

    def tensor(self, array: np.ndarray | Tensor) -> Tensor:
        return (torch.from_numpy(array) if isinstance(array, np.ndarray) else array).to(self.device)

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """Switch dropout and batch norm on for updates. At all other times they are off."""
        for layer in self._trained_layers:
            vars(layer)["training"] = True  # a tenth of the cost of `Module.train`
        try:
            yield
        finally:
            for layer in self._trained_layers:
                vars(layer)["training"] = False

    def random_steps(self, count: int) -> list[Step]:
        """Random play in an env of its own. The seed alone fixes it, also after loading."""
        rng = runtime.stream(self.seed, "validation actions")
        with contextlib.closing(self._make_envs(1, "validation")) as envs:
            return [envs.step(self.actions.random(1, rng)) for _ in range(count)]

    # The plumbing.

    def _construct(self, env: EnvLike | None, settings: dict[str, Any]) -> None:
        self.config = self.Config.from_keywords(type(self).__name__, settings)
        codec = self._meet(env)
        if self.continuous:
            self.config = self.Config.from_keywords(type(self).__name__, settings, continuous=True)
        if self.config.seed is None:
            self.config = dataclasses.replace(self.config, seed=secrets.randbits(31))
        self._assemble(codec)

    def _assemble(self, codec: ObservationCodec) -> None:
        widths = (math.prod(codec.shape), *self.config.hidden)
        self._heavy = sum(a * b for a, b in itertools.pairwise(widths)) >= HEAVY or any(
            min(shape[1:], default=0) >= networks.LARGE_IMAGE for shape in codec.shapes
        )
        self.device = runtime.choose_device(str(self.config.device), self._wants_gpu())
        self.actions = ActionCodec(self.action_space)
        self.senses = Senses(codec, self.config, self.device)
        for normalizer in self.senses.normalizers:
            normalizer.merge_moments = self.merge_moments
        if self._saved_spaces is None:  # a loaded agent may be wanted only for its predictions
            footprint.require_room(self)
        self.history = History()
        self.history._lineage = " ".join(cls.__name__ for cls in reversed(type(self).__mro__))
        self._optimizers: list[Optimizer] = []
        self._seed_streams()
        self._last_rewards = np.zeros(self.config.num_envs)
        self._augmented_returns = np.zeros(self.config.num_envs)
        self._steps_before = self.steps
        self._best_saved: dict[str, float] = getattr(self, "_best_saved", {})
        self._warned: set[str] = set()
        loss = self.config.value_loss
        self._value_loss = per_sample(loss) if callable(loss) else None
        if loss == "mse":
            self._value_loss = losses.squared_error

        # Weights are drawn on the CPU, so that a seed gives the same ones on every device.
        cpu = torch.device("cpu")
        weights = runtime.torch_stream(runtime.stream(self.seed, "weights"), cpu)
        with runtime.as_global_stream(weights), cpu:
            self.build()
            self._make_bonus()
        self._find_layers()
        hooks.warn_if_bypassed(self, self.bypassed_hooks())

    def _blown_up(self, name: str, value: float) -> FloatingPointError:
        return runtime.Diverged(
            f"The {name} became {value} at step {self.steps:,}. The weights are still finite. "
            "Lower lr, bring large inputs down with normalize_observations and normalize_rewards, "
            "or look for a division by zero in a formula of your own."
        )

    def _make_bonus(self) -> None:
        make = type(self).Bonus
        self.bonus = make(self) if make and self.config.intrinsic_scale else None

    def _wants_gpu(self) -> bool:
        return self._heavy

    def _seed_streams(self) -> None:
        # A loaded agent's streams depend on its step count, so it does not relive its first steps.
        self.rng = runtime.stream(self.seed, "training", self.steps)
        self.generator = runtime.torch_stream(self.rng, self.device)
        self._module_generator = runtime.torch_stream(self.rng, self.device)
        self._predict_generator = runtime.torch_stream(self.rng, self.device)

    def _find_layers(self) -> None:
        self._trained_layers = []
        for network in vars(self).values():
            if isinstance(network, nn.Module):
                network.to(self.device).eval()
                self._trained_layers += networks.trained_layers(network)

    def _make_envs(self, count: int, purpose: str, *index: int) -> EnvBatch:
        envs = [self._require_env().make() for _ in range(count)]
        rng = runtime.stream(self.seed, purpose, *index)
        return EnvBatch(envs, self.senses.codec, self.actions, rng)

    def _play(
        self,
        episodes: int,
        seed: int | None,
        env: EnvLike | None,
        deterministic: bool,
        onlooker: Callable[[gym.Env], bool] | None = None,
    ) -> np.ndarray:
        source = self._require_env() if env is None else self._source_for(env)
        seed = self.seed if seed is None else checked("seed", seed, Natural)
        mode: playing.Mode = "evaluate" if deterministic else "explore"
        with runtime.tuned_cpu(self._heavy):
            rng = runtime.stream(seed, "evaluation")
            return playing.play(self, source, episodes, mode, rng, onlooker)

    def _parts(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if hasattr(part, "state_dict")}

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=4)


def _mean(tensors: list[Tensor]) -> Tensor:  # all [], or all [B] -> []
    if tensors[0].dim():
        return torch.cat(tensors).float().mean()
    return tensors[0] if len(tensors) == 1 else torch.stack(tensors).float().mean()
