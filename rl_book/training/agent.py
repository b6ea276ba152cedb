"""The class that every agent extends."""

import contextlib
import dataclasses
import math
import secrets
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from rl_book.blocks import losses, normalizers, novelty, wrappers
from rl_book.blocks.schedules import Rate, value_at
from rl_book.blocks.transfer import send
from rl_book.envs.boundary.actions import ActionCodec, require_actions
from rl_book.envs.boundary.source import EnvLike
from rl_book.envs.boundary.stepping import Step
from rl_book.training import (
    acting,
    cautions,
    checkpoints,
    evaluation,
    footprint,
    hooks,
    resting,
    runtime,
)
from rl_book.training.acting import Context, State
from rl_book.training.bonus import RNDBonus, checked_bonuses
from rl_book.training.checkpoints import PathLike
from rl_book.training.collector import Collector
from rl_book.training.compiling.compiler import Compiler
from rl_book.training.config import Config as Settings
from rl_book.training.config import takes
from rl_book.training.encoders import make_encoder
from rl_book.training.environment import Environment
from rl_book.training.exporting import PolicyModule
from rl_book.training.history import History
from rl_book.training.optimizers import Optimizer
from rl_book.training.preprocessor import Preprocessor
from rl_book.training.reports import Diagnostics, Reports
from rl_book.training.run import Iterate, Progress, Run
from rl_book.training.validation import Validation


class Agent:
    """Everything about an agent that is not its algorithm.

    An algorithm supplies `build`, `act`, `estimate` and `iterate`. docs/extending.md shows how.
    """

    Config: ClassVar[type[Settings]] = Settings
    action_spaces: ClassVar[tuple[type[gym.Space], ...]] = (gym.spaces.Discrete,)
    action_reason: ClassVar[str] = "it compares the values of all actions"
    takes_rewards = False
    takes_masks: ClassVar[bool] = False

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
    generator: torch.Generator
    """The agent's own source of random tensors. `rng` is the same for NumPy."""
    bonus: Any
    """What pays the intrinsic reward, if `intrinsic_scale` asks for one."""
    validation: Validation | None = None

    __init__ = takes(Settings)

    def __init_subclass__(cls) -> None:
        for adapt in hooks.ADAPTERS:
            adapt(cls)

    def __repr__(self) -> str:
        name = self.environment.name
        return f"{type(self).__name__}({name}, seed={self.seed}, steps={self.steps})"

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
        callback: Callable[[Self], Any] | Sequence[Callable[[Self], Any]] | None = None,
        progress: bool = True,
        live: bool = False,
        tensorboard: PathLike | None = None,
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
            Another run's file, here or at `save_best`, is kept under a new name.
        callback
            A function, or a list of them, called with the agent after each rollout. Any of them
            stops the run by returning False.
        progress, live
            Show a progress bar; in a notebook, draw the learning curves as they grow.
        tensorboard
            A folder in which the history is also logged for TensorBoard.
        """
        evaluations = eval_every, eval_episodes, stop_at, save_best
        run = Run(self, steps, *evaluations, checkpoint, checkpoint_every, callback)
        self.environment.require_source()
        self._require_room(self.replay_bytes())
        self.training_modes = runtime.TrainingModes(vars(self).values())
        self.compiler.start_call(self)
        run.go(progress, live, tensorboard)
        return self.history

    def evaluate(
        self,
        episodes: int = 10,
        *,
        seed: int | None = None,
        env: EnvLike | None = None,
        deterministic: bool = True,
        key: str = "return",
    ) -> np.ndarray:  # [episodes]
        """The raw, undiscounted return of each of `episodes` episodes.

        The same `seed` gives the same episodes; by default it is the agent's. `env` is another
        environment with the same spaces. With `deterministic=False` the agent explores as it does
        in training. Another `key`, such as "is_success", gives that of each episode's last info.
        """
        return evaluation.evaluate(self, episodes, seed, env, deterministic, key)

    def predict(
        self,
        observation: Any,
        state: acting.PredictState | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        reward: Any = None,
        action_mask: Any = None,
    ) -> tuple[Any, acting.PredictState | None]:
        """The action for one raw observation, or the actions for a batch, and the new state.

        Pass the state back in at the next step: it holds the frame history and any recurrent state.
        `episode_start` marks the observations that begin an episode, and `reward` is the last
        reward, for agents that take it as an input. `action_mask` is the info's, if there is one.
        """
        mode: acting.Mode = "greedy" if deterministic else "explore"
        result = acting.predict(
            self,
            observation,
            state,
            episode_start,
            reward,
            action_mask,
            mode,
            self.streams.predictions,
        )
        goes_on = state is not None and not np.all(episode_start)
        if self.takes_rewards and goes_on and reward is None:
            self.warn_once(
                f"{type(self).__name__} takes the last reward as an input, and predict was given "
                "none, so it counts as zero. Pass reward=, or build the agent with "
                "reward_input=False."
            )
        return result

    @torch.no_grad()
    def value(self, observation: Any, action_mask: Any = None) -> float | np.ndarray:
        """The discounted return that the agent expects from an observation, or each of a batch.

        It is judged as the first of an episode, and given in the env's own units of reward.
        """
        inputs, batched = self.preprocessor.first_inputs(observation, action_mask)
        values = self.estimate(inputs).cpu().numpy() * self.preprocessor.reward_scale
        return values if batched else float(values[0])

    @torch.no_grad()
    def q_values(self, observation: Any, action_mask: Any = None) -> np.ndarray:  # [A] or [B, A]
        """As `value`, for each discrete action. An illegal one has minus infinity."""
        inputs, batched = self.preprocessor.first_inputs(observation, action_mask)
        q = self.action_values(inputs).cpu().numpy() * self.preprocessor.reward_scale
        if self.config.action_mask:
            q[inputs[:, -self.actions.size :].cpu().numpy() == 0] = -np.inf
        return q if batched else q[0]

    @torch.no_grad()
    def action_probabilities(self, observation: Any, action_mask: Any = None) -> np.ndarray:
        """The policy's probability of each discrete action, [A] or [B, A], at an episode's start.

        Those of several choices lie side by side.
        """
        inputs, batched = self.preprocessor.first_inputs(observation, action_mask)
        probabilities = self.action_distribution(inputs).cpu().numpy()
        return probabilities if batched else probabilities[0]

    def as_module(self) -> PolicyModule:
        """A snapshot of `predict` as an `nn.Module`, for `torch.export` and ONNX.

        It maps a batch of raw observations to the env's own actions, with normalising and scaling
        inside. If its `initial_state(batch_size)` is not empty, it also takes and returns a state.
        """
        if self.config.preprocess is not None:
            self.warn_once("A module cannot hold preprocess. Give it what preprocess returns.")
        return PolicyModule(self)

    def call_envs(self, name: str, *arguments: Any, **keywords: Any) -> list[Any]:
        """Call a method of each training env, or read an attribute. It looks through wrappers."""
        return self._training_envs().call(name, arguments, keywords)

    def set_env_attr(self, name: str, value: Any) -> None:
        """Set an attribute of each training env, as a curriculum does. Evaluation is untouched."""
        self._training_envs().assign(name, value)
        self.collector.assigned[name] = value

    def save(self, path: PathLike, replay: bool = False) -> None:
        """Write the agent to one file, with its replay if asked. A failure leaves the old file."""
        checkpoints.save(self, path, replay)

    @classmethod
    def load(cls, path: PathLike, env: EnvLike | None = None, **settings: Any) -> Self:
        """Open a checkpoint as this class. `settings` replace the saved ones."""
        return checkpoints.restore(cls, checkpoints.read(path), env, settings)

    def record(self, name: str, value: float) -> None:
        """Add a measurement to the history, at the present step."""
        self.history.add(str(name), float(value), (self.steps, self.updates, self.seconds))

    def close(self) -> None:
        """Close the training envs, and end any workers. A later `learn` makes new ones."""
        resting.dismiss(self)
        self.collector.close()

    @property
    def seed(self) -> int:
        assert self.config.seed is not None
        return self.config.seed

    @property
    def seconds(self) -> float:
        """Time spent training, without evaluations and callbacks."""
        return self.run_progress.seconds

    # What an algorithm supplies.

    def build(self) -> None:
        """Make the networks and optimisers. Attributes with a `state_dict` are saved."""
        raise NotImplementedError

    def act(self, observations: Tensor, context: Context) -> tuple[Tensor, State]:
        """Actions `[B, ...]` for observations `[B, *shape]`, and the state for the next step."""
        raise NotImplementedError

    def estimate(self, observations: Tensor) -> Tensor:  # [B, *shape] -> [B]
        """The value of each observation, as the first of an episode."""
        raise NotImplementedError

    def iterate(self) -> None:
        """Collect one rollout and learn from it."""
        raise NotImplementedError

    def action_values(self, observations: Tensor) -> Tensor:  # [B, *shape] -> [B, A]
        raise TypeError(
            f"This {type(self).__name__} learns no value for each of a few actions. Use value."
        )

    def action_distribution(self, observations: Tensor) -> Tensor:  # [B, *shape] -> [B, A]
        raise TypeError(
            f"This {type(self).__name__} learns no probabilities of discrete actions. A2C, A3C, "
            "PPO and ACER do; a Q-learner has q_values, and the option-critic has options."
        )

    def initial_state(self, batch_size: int) -> State:
        """What the policy carries into the first step of an episode."""
        return ()

    def reset_state(self, state: State, starts: Tensor) -> State:  # starts: [B], bool
        """The state, made initial again in the rows where an episode starts."""
        return acting.reset_rows(state, self.initial_state(len(starts)), starts)

    def replay_bytes(self) -> int:
        """About how large the replay will be when it is full. It is asked before `build`."""
        return 0

    def running(self) -> contextlib.AbstractContextManager[Iterate | None]:
        """Held open during each `learn`, to run workers. It may give a stand-in for `iterate`."""
        return contextlib.nullcontext()

    # What an algorithm can call on.

    @property
    def continuous(self) -> bool:
        return isinstance(self.action_space, gym.spaces.Box)

    def make_encoder(self, hidden: Sequence[int] | None = None) -> tuple[nn.Module, int]:
        """A new module from observations to features, and the number of those."""
        return make_encoder(self.preprocessor.codec, self.config, hidden)

    def masked(self, network: nn.Module) -> Any:
        """With `action_mask`, wrap a network so that it keeps to legal actions."""
        return wrappers.Masked(network) if self.config.action_mask else network

    def make_optimizer(self, network: nn.Module, **overrides: Any) -> Optimizer:
        """Move `network` to the device, and give it an optimiser as the settings describe."""
        config = self.config
        options: dict[str, Any] = {"choice": config.optimizer, "lr": config.lr}
        options |= {"weight_decay": config.weight_decay, "max_grad_norm": config.max_grad_norm}
        optimizer = Optimizer(network.to(self.device).parameters(), **options | overrides)
        self.reports.optimizers.append(optimizer)
        return optimizer

    def make_rnd(self) -> novelty.RND:
        """Random network distillation, with the agent's kind of encoder and its hooks."""
        sizes = self.preprocessor.codec.shape, self.config.num_envs
        formulas: dict[str, Any] = {"errors": self.distillation_errors, "whiten": self.whiten}
        return novelty.RND(self.make_encoder, *sizes, self.device, **formulas)

    def collect(self) -> Step:
        """Take one exploring step in every env copy. Its rewards include any bonus."""
        step = self.collector.step(self, self.generator)
        self.steps += len(step.rewards)
        if self.bonus is not None:
            before, after = map(
                self.preprocessor.decode, (step.observations, step.next_observations)
            )
            paid = checked_bonuses(self.bonus(before, self.tensor(step.actions), after), step)
            bonuses = self.now(self.config.intrinsic_scale) * paid
            self.record_bonuses(step, bonuses)
            step = step._replace(rewards=step.rewards + bonuses)
        self.preprocessor.adapt(step)
        for (total, length), info in zip(
            step.episodes, self.collector.open(self).infos, strict=True
        ):
            for name, value in {"return": total, "length": length, **info}.items():
                self.record(f"episode_{name}", value)
            for key in set(self.config.info_keys) - info.keys():
                self.warn_once(evaluation.NO_SUCH_KEY.format(key))
        return step

    def record_bonuses(self, step: Step, bonuses: np.ndarray) -> None:  # [N]
        for total in self.collector.augmented_returns(step, bonuses):
            self.record("augmented_return", total)
        self.report({"intrinsic_reward": float(bonuses.mean())})

    def value_loss(
        self, predictions: Tensor, targets: Tensor, weights: Tensor | None = None
    ) -> Tensor:  # [B], [B], [B] -> []
        """The mean loss that the settings ask for, with each sample weighted."""
        return losses.weighted_mean(self._loss_of_each, predictions, targets, weights)

    def now(self, rate: Rate) -> float:
        """The present value of a number or a schedule."""
        return value_at(rate, self.steps)

    def passed(self, period: int) -> int:
        """How many multiples of `period` the step count has reached in the present rollout."""
        return self.steps // period - self.run_progress.steps_before // period

    def report(self, diagnostics: Diagnostics | Iterable[tuple[str, Tensor | float]]) -> None:
        """Average numbers or tensors into the history. A non-finite loss stops the run.

        Tensors wait until `iterate` is over, because each transfer makes a GPU wait.
        """
        for name, value in diagnostics.items() if isinstance(diagnostics, Mapping) else diagnostics:
            self.reports.add(name, value, self.history, (self.steps, self.updates, self.seconds))

    def tensor(self, array: np.ndarray | Tensor) -> Tensor:
        return send(array, self.device)

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """Switch dropout and batch norm on for updates. At all other times they are off."""
        self.training_modes.train()
        try:
            yield
        finally:
            self.training_modes.eval()

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=3)

    # How an agent is put together.

    def _construct(self, env: EnvLike | None, settings: dict[str, Any]) -> None:
        name, saved_spaces = type(self).__name__, settings.pop("saved_spaces", None)
        self.environment = Environment(env, self.Config.from_keywords(name, settings), saved_spaces)
        self.observation_space, _, self.action_space = self.environment.spaces
        require_actions(
            self.action_space, self.action_spaces, name, self.action_reason, self.environment.name
        )
        self.actions = ActionCodec(self.action_space)
        is_binary = isinstance(self.observation_space, gym.spaces.MultiBinary)
        is_tabular = isinstance(
            self.observation_space, gym.spaces.Discrete | gym.spaces.MultiDiscrete
        )
        config = self.Config.from_keywords(name, settings, self.continuous, is_binary, is_tabular)
        if config.action_mask and (self.continuous or not self.takes_masks):
            raise ValueError(
                "action_mask=True needs discrete actions, and Rainbow, DQN, A2C, A3C, PPO or "
                f"ACER. This is {name}, in {self.action_space}."
            )
        if config.seed is None:
            config = dataclasses.replace(config, seed=secrets.randbits(31))
        self.history = History(" ".join(cls.__name__ for cls in reversed(type(self).__mro__)))
        self.run_progress, self._warned = Progress(), set[str]()
        self._loss_of_each = losses.chosen(config.value_loss, self.huber)
        self.set_up(config)
        codec = self.preprocessor.codec
        for caution in (*cautions.about_inputs(codec, config), *cautions.about_parts(vars(self))):
            warnings.warn(caution, stacklevel=3)
        hooks.warn_if_bypassed(type(self), self.bypassed_hooks())

    def set_up(self, config: Settings) -> None:
        """Make every part afresh from `config`."""
        self.config = config
        self._build_on(runtime.choose_device(str(config.device)))
        # Only now is the networks' size known, whatever a custom encoder or `build` made.
        self.is_heavy = runtime.is_heavy(vars(self).values(), self.preprocessor.codec.shapes)
        wants_gpu = config.device == "auto" and self.is_heavy and not config.needs_cpu
        if wants_gpu and torch.cuda.is_available():
            self._build_on(torch.device("cuda"))

    def _build_on(self, device: torch.device) -> None:
        config, self.device = self.config, device
        if not self.environment.is_saved:  # a loaded agent may be wanted only for its predictions
            self._require_room()
        self.preprocessor = Preprocessor(self.environment, config, device)
        for normalizer in self.preprocessor.normalizers:
            normalizer.merge_moments = self.merge_moments
        if not self.environment.is_saved:
            self._require_room(self.replay_bytes())
        self.collector, self.reports = Collector(self.environment, config.num_envs), Reports()
        self.streams, self.compiler = runtime.Streams(self.seed, self.steps, device), Compiler()
        self.rng, self.generator = self.streams.arrays, self.streams.tensors

        with runtime.drawing_weights(self.seed):
            self.build()
            self.bonus = self.make_bonus()
        for network in vars(self).values():
            if isinstance(network, nn.Module):
                network.to(device).eval()
        self.training_modes = runtime.TrainingModes(vars(self).values())

    def _require_room(self, replay_bytes: int = 0) -> None:
        inputs = math.prod(self.environment.make_codec().shape)
        footprint.require_room(self.config, inputs, replay_bytes)

    def _training_envs(self) -> Any:
        if getattr(self.config, "workers", 0):
            raise ValueError(
                "The training envs are inside the workers. To reach them, pass workers=0."
            )
        return self.collector.open(self).copies

    def make_bonus(self) -> Any:
        make = type(self).Bonus
        return make(self) if make and self.config.intrinsic_scale else None

    def bypassed_hooks(self) -> dict[str, str]:
        """The hooks that these settings never call, each with the setting that would."""
        return hooks.bypassed(type(self), self.config, self.continuous, self.bonus)

    @property
    def statistics(self) -> list[normalizers.RunningMoments]:
        """The running statistics, which workers add to and share."""
        return self.preprocessor.normalizers
