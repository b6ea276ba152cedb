"""Scripted actors for the check of `actor_step`, and what one step is seen to do to them."""

from collections import Counter
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.exercises.judging import IN_FULL, Case, Function, NotYet, show
from rl_book.parts.ch11 import Sequence, SequenceBuilder, stack
from rl_book.parts.ch14 import Actors, EpisodicMemory, Step

# A sequence is complete after three steps. Every new episode gets arm 0, which no case's actor has.
SETTINGS = SimpleNamespace(
    burn_in=1, length=3, overlap=0, gamma=0.9, betas=(0, 0.1, 0.2, 0.3, 0.4), gammas=(0.9,) * 5
)
EARLIER_RESULT = 0, 0.0


class Script:
    """The environments and the novelty at once. It answers from a case, and counts the calls."""

    def __init__(self, case: Case) -> None:
        self.case, self.sizes = case, (2, case["q"].shape[1])
        self.calls: Counter[str] = Counter()

    def reset(self, n: int) -> np.ndarray:
        self.calls["reset"] += 1
        return np.full(2, -1 - n, np.float32)

    def step(self, actions: Tensor) -> tuple[Any, ...]:
        self.calls["envs.step"] += 1
        if actions.tolist() != self.case["actions chosen"].tolist():
            raise NotYet("Step the environments with the actions from `actors.choose_actions`.")
        outcomes = (tuple(self.case[name]) for name in ("rewards", "terminated", "truncated"))
        return self.case["observations"].copy(), *outcomes

    def rewards(self, memory: EpisodicMemory, observations: np.ndarray) -> list[float]:
        self.calls["novelty.rewards"] += 1
        if self.calls["reset"]:
            raise NotYet(
                "You ask for the intrinsic rewards after a reset.\n"
                "Against which episode's memory should an episode's last step be scored?"
            )
        if not (
            isinstance(memory, EpisodicMemory)
            and isinstance(observations, np.ndarray)
            and np.array_equal(observations, self.case["observations"])
        ):
            raise NotYet(
                "`actors.novelty.rewards` takes `actors.memory`, and then the new observations of\n"
                "all the actors, as the NumPy array that `actors.envs.step` returned."
            )
        memory.add(torch.from_numpy(observations))
        return list(self.case["intrinsic rewards"])


class ScriptedActors(Actors):
    """Actors in the middle of their second episodes, with real builders and a real memory."""

    def __init__(self, case: Case) -> None:
        script: Any = Script(case)
        self.script = script
        self.chose_too_soon, width = False, case["states"].shape[1]
        epsilons = case["epsilons"].clone()
        super().__init__(script, epsilons, script, lambda _: 0, width, SETTINGS)
        self.choose_arm = self.next_arm
        for n, builder in enumerate(self.builders):
            builder.steps[0] = first = builder.steps[0]._replace(arm=case["arms"][n])
            for reward in case["earlier rewards"][n]:
                step = first._replace(action=0, reward=reward)
                builder.add(step, self.blank - 1, ended=False)
            self.memory.counts[n] = len(builder.steps)
            self.results[n].append(EARLIER_RESULT)
        self.script.calls.clear()

    def next_arm(self, results: list[tuple[int, float]]) -> int:
        self.chose_too_soon |= results == [EARLIER_RESULT]
        return 0

    def choose_actions(self, q: Tensor) -> Tensor:
        self.script.calls["choose_actions"] += 1
        if not torch.equal(q, self.script.case["q"]):
            raise NotYet("Give `actors.choose_actions` the values `q` of all the actors.")
        return self.script.case["actions chosen"].clone()


def observe(function: Function, case: Case) -> Case:
    actors = ScriptedActors(case)
    builders = list(actors.builders)
    sequences = function(actors, case["q"].clone(), case["states"].clone())
    for name in ("choose_actions", "envs.step", "novelty.rewards"):
        if (calls := actors.script.calls[name]) != 1:
            raise NotYet(f"Call `actors.{name}` once, for all the actors. You made {calls} calls.")
    steps = new_steps(builders, case)
    if not all(isinstance(each, SequenceBuilder) for each in actors.builders):
        raise NotYet("`actors.builders` should hold one builder for each actor.")
    return {f"Step.{name}": field for name, field in steps._asdict().items()} | {
        "sequences": owners(sequences, case["arms"]),
        "new results": show(list(map(new_results, actors.results)), IN_FULL),
        "builders": ", ".join(
            "kept" if now is before else "new"
            for now, before in zip(actors.builders, builders, strict=True)
        ),
        "order": "`begin`, then the result"
        if actors.chose_too_soon
        else "the result, then `begin`",
        "latest states": torch.stack([builder.states[-1] for builder in actors.builders]),
        "memory.counts": actors.memory.counts,
    }


def new_steps(builders: list[SequenceBuilder], case: Case) -> Any:
    """The step that each builder was given, stacked as the next forward pass will stack them."""
    for builder, earlier in zip(builders, case["earlier rewards"], strict=True):
        if not len(builder.steps) == len(builder.states) == len(earlier) + 2:
            raise NotYet(
                "Each actor's builder should get one step, through `builder.add`.\n"
                "An episode's last step goes to that episode's builder, before it is replaced."
            )
        if getattr(builder.steps[-1], "_fields", None) != Step._fields:
            raise NotYet("Give each builder one of this chapter's `Step`s.")
        state = builder.states[-1]
        if not (isinstance(state, Tensor) and state.shape == builder.states[0].shape):
            raise NotYet("Give each builder its own row of `states`, a tensor of shape [M].")
    steps = stack([builder.steps[-1] for builder in builders])
    for name, kind in [("arm", torch.long), ("action", torch.long), ("terminated", torch.bool)]:
        if (found := getattr(steps, name).dtype) != kind:
            raise NotYet(f"The learner needs a step's `{name}` as {kind}, and yours makes {found}.")
    return steps


def owners(sequences: Any, arms: list[int]) -> str:
    if not (
        isinstance(sequences, list | tuple) and all(isinstance(s, Sequence) for s in sequences)
    ):
        raise NotYet(
            "Return one flat list of sequences, even if it is empty. `add` returns a list."
        )
    played = [int(each.steps.arm[0]) for each in sequences]
    found = [f"actor {n}'s" for n, arm in enumerate(arms) for _ in range(played.count(arm))]
    return ", ".join(found) or "none"


def new_results(results: Any) -> list[tuple[Any, float]]:
    if not (isinstance(results, list) and results[:1] == [EARLIER_RESULT]):
        raise NotYet("Add to the end of an actor's `results`, and keep those of its past episodes.")
    if not all(isinstance(each, tuple | list) and len(each) == 2 for each in results):
        raise NotYet("Each entry of an actor's `results` should be one pair, (arm, return).")
    return [(arm, round(float(total), 4)) for arm, total in results[1:]]
