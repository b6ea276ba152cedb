"""The settings that agents share, and how keywords become a checked, frozen record of them."""

import dataclasses
import difflib
import inspect
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Concatenate, Literal, ParamSpec, Self, get_type_hints

import torch
from torch import Tensor, nn

from rl_book.envs.boundary.source import EnvLike
from rl_book.training.settings import (
    Count,
    Natural,
    NonNegative,
    Positive,
    ScheduledRate,
    Share,
    checked,
    documentation,
)

Settings = ParamSpec("Settings")
OptimizerChoice = (
    Literal["adam", "adamw", "sgd", "rmsprop", "centered_rmsprop", "adadelta"]
    | Callable[..., torch.optim.Optimizer]
)

# What every preset for Atari starts from (Mnih and others, 2015).
ATARI = {
    "atari_preprocessing": True,
    "action_repeat": 4,
    "frame_stack": 4,
    "hidden": (512,),
    "layer_norm": False,
}

# The attributes of `Config` that hold other defaults, and what they describe.
KINDS = {
    "continuous": "actions",
    "masked": "actions",
    "binary": "observations",
    "tabular": "observations",
}

# What people type who come from other libraries.
OTHER_NAMES = {
    "learning_rate": "lr",
    "n_envs": "num_envs",
    "n_steps": "n_step",
    "discount": "gamma",
    "train_freq": "train_every",
    "target_update_interval": "target_update_every",
    "net_arch": "hidden",
}


@dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of every agent. Each agent's own class adds more, and chooses the defaults."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    continuous: ClassVar[dict[str, Any]] = {}  # the defaults that differ for continuous actions
    masked: ClassVar[dict[str, Any]] = {}  # and those that differ with `action_mask=True`
    binary: ClassVar[dict[str, Any]] = {}  # and for MultiBinary observations
    tabular: ClassVar[dict[str, Any]] = {}  # and for (Multi)Discrete ones, with discrete actions

    seed: Natural | None = None
    """Fixes the run: on the CPU, bit for bit. Without one, a seed is drawn and recorded here."""
    device: str | torch.device = "auto"
    """"cpu", "cuda", "cuda:1" or "mps". "auto" takes a CUDA GPU for large images and wide networks,
    and the CPU, which is faster, for small ones."""
    compile: bool = False
    """Put the loss, its gradient, the optimiser's step and, for some agents, acting through
    torch.compile. That needs a C++ compiler and takes a while, so it is for long runs."""
    preset: str | None = None
    """A named set of published defaults. Keywords override it."""
    num_envs: Count = 8
    """Copies of the environment that are stepped together."""
    env_processes: Natural = 0
    """Processes that share out the training copies and step them side by side, for a slow
    simulator. The run is the same as with 0, which steps them in this process."""
    gamma: Share = 0.99
    """The discount: what a reward is worth if it comes one step later."""
    lr: ScheduledRate = 1e-3
    """The learning rate."""
    optimizer: OptimizerChoice = "adam"
    """A name, or a function of (parameters, lr) such as torch.optim.NAdam. A function that takes no
    lr keeps its own rate."""
    weight_decay: NonNegative = 0.0
    """The optimiser's pull of the weights towards zero."""
    max_grad_norm: Positive | None = 10.0
    """A longer gradient is shortened to this length. None leaves it alone."""
    value_loss: Literal["huber", "mse"] | Callable[[Tensor, Tensor], Tensor] = "mse"
    """A name, or a function of (predictions, targets) that returns one loss a sample."""
    hidden: Sequence[Count] = (64, 64)
    """The widths of the dense layers. For images they follow the convolutions."""
    layer_norm: bool = False
    """Standardise the outputs of each dense layer."""
    encoder: Callable[[Any], nn.Module] | None = None
    """A function from the shape of one input to a module that returns [batch, features]. It
    replaces the default MLP or CNN, `hidden` included. Its dropout is on in updates alone, and in
    PPO not at all."""
    named_inputs: bool = False
    """Give `encoder` a dict of shapes, and its module a dict of tensors, by the observation's keys.
    Otherwise a Dict or Tuple arrives as one flat vector."""
    action_mask: bool = False
    """Keep to the legal actions, which are flagged in info["action_mask"], or under that key of a
    Dict observation. For DQN, Rainbow, A2C, A3C, PPO and ACER."""
    info_keys: Sequence[str] = ()
    """Keys of an episode's last info, such as "is_success", to record as "episode_KEY" in
    training and as "eval_KEY" in its evaluations."""
    preprocess: Callable[[Any], Any] | None = None
    """A function applied to each raw observation, in training and in `predict` alike."""
    frame_stack: Count = 1
    """How many of the latest observations the network sees at once."""
    action_repeat: Count = 1
    """Env steps for each decision of the agent. Their rewards are added."""
    atari_preprocessing: bool = False
    """If the env is an Atari game, show it through Gymnasium's AtariPreprocessing: grey, 84 × 84,
    and after up to 30 idle frames. `action_repeat` then counts the console's frames."""
    max_episode_steps: Count | None = None
    """A time limit, in the env's own steps. It replaces the registered limit of an id, and can only
    shorten that of an env made in another way."""
    normalize_observations: bool = False
    """Standardise observations by their running mean and deviation."""
    normalize_rewards: bool = False
    """Divide rewards by the running deviation of their discounted sum."""
    min_reward_scale: NonNegative = 0.0
    """The least that `normalize_rewards` divides by. At 1 it shrinks large rewards, and never
    magnifies small or rare ones."""
    max_scaled_reward: Positive | None = None
    """Where `normalize_rewards` cuts a reward off, after dividing. The first 1 after 100,000 zeros
    would otherwise count as 316. None never cuts."""
    reward_scale_gamma: Share | None = None
    """The discount in the sum that `normalize_rewards` measures. None is `gamma`, and 0 measures
    single rewards."""
    clip_rewards: bool = False
    """Learn from rewards clipped to [-1, 1]. Reported returns stay raw."""
    intrinsic_scale: ScheduledRate = 0.0
    """The weight of a bonus for novel observations, which is added to the reward. The bonus comes
    from random network distillation, or from the class's `Bonus`. Reported returns stay raw."""

    def __post_init__(self) -> None:
        kinds = get_type_hints(type(self), include_extras=True)
        for field in dataclasses.fields(self):
            value = checked(field.name, getattr(self, field.name), kinds[field.name])
            object.__setattr__(self, field.name, value)
        object.__setattr__(self, "device", str(self.device))
        if self.named_inputs and self.encoder is None:
            raise ValueError("named_inputs is for an encoder of your own. Pass encoder= too.")
        if self.action_mask and self.action_repeat > 1:
            raise ValueError(
                "A repeated action may no longer be legal, so action_mask=True needs "
                "action_repeat=1."
            )
        if taken := {"return", "length"} & set(self.info_keys):
            raise ValueError(f"The history has its own {taken.pop()!r}. Rename that key of info.")

    @property
    def needs_cpu(self) -> bool:
        """Whether these settings rule a GPU out."""
        return False

    @classmethod
    def from_keywords(
        cls,
        agent: str,
        keywords: dict[str, Any],
        continuous: bool = False,
        binary: bool = False,
        tabular: bool = False,
    ) -> Self:
        """The defaults for the kind of env, under the preset, under the keywords."""
        names = [field.name for field in dataclasses.fields(cls)]
        for name in keywords:
            if name not in names:
                close = difflib.get_close_matches(OTHER_NAMES.get(name, name), names, n=1)
                guess = f" Did you mean {close[0]!r}?" if close else ""
                raise TypeError(
                    f"{agent} has no setting {name!r}.{guess} Its settings are: {', '.join(names)}."
                )
        preset = checked("preset", keywords.get("preset"), str | None)
        if preset is not None and preset not in cls.presets:
            raise ValueError(
                f"{agent} has no preset {preset!r}. Choose from {list(cls.presets)}, or leave "
                "preset out for defaults that suit a small task."
            )
        masked = checked("action_mask", keywords.get("action_mask", False), bool)
        defaults = cls.continuous if continuous else cls.masked if masked else {}
        if binary:
            defaults = defaults | cls.binary
        elif tabular and not continuous:
            defaults = defaults | cls.tabular
        return cls(**{**defaults, **cls.presets.get(preset, {}), **keywords})


def takes(
    config: Callable[Settings, Config],
) -> Callable[Concatenate[Any, EnvLike, Settings], None]:
    """An agent's `__init__`, with the settings of `config` where editors and `help` find them."""
    assert isinstance(config, type)

    def __init__(self: Any, env: EnvLike, *extra: Any, **settings: Any) -> None:
        if extra:
            raise TypeError(f"Settings are keywords, as in {type(self).__name__}(env, seed=0).")
        self._construct(env, settings)

    docs = documentation(config)
    parameters = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in ("self", "env")
    ]
    lines = [
        "env",
        "    A Gymnasium id, a function of no arguments that makes an env, or an env to copy.",
    ]
    for name, parameter in inspect.signature(config).parameters.items():
        parameters.append(parameter.replace(annotation=inspect.Parameter.empty))
        lines.append(f"{name}={parameter.default!r}")
        for kind, what in KINDS.items():
            if name in (others := getattr(config, kind, {})):
                lines[-1] += f", or {others[name]!r} for {kind} {what}"
        lines += textwrap.wrap(
            docs.get(name, ""), 88, initial_indent="    ", subsequent_indent="    "
        )
    __init__.__doc__ = "Make an untrained agent.\n\n" + "\n".join(lines)
    __init__.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return __init__  # type: ignore[return-value]
