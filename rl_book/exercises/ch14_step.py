"""The check of chapter 14's `actor_step`: its cases, and the mistakes that it knows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.exercises.ch03 import numbers
from rl_book.exercises.ch14_actors import observe
from rl_book.exercises.judging import Case, Exercise, slips
from rl_book.parts.ch11 import Sequence
from rl_book.parts.ch14 import Actors, Step, actor_step


def cases(rng: np.random.Generator) -> Iterator[Case]:
    one = {
        "q": torch.tensor([[1.0, 0.0, 3.0, 2.0]]),
        "states": torch.tensor([[5.0, 6.0]]),
        "epsilons": torch.tensor([0.4]),
        "arms": [2],
        "earlier rewards": [[1.0]],
        "actions chosen": torch.tensor([2]),
        "observations": np.array([[7, 8]], np.float32),
        "rewards": [3.0],
        "terminated": [False],
        "truncated": [False],
        "intrinsic rewards": [30.0],
    }
    yield one
    yield one | {"actions chosen": torch.tensor([1])}
    yield one | {"terminated": [True]}
    yield one | {"truncated": [True]}
    yield one | {"earlier rewards": [[1.0, 2.0]]}
    for terminated, truncated in [("10", "00"), ("0110", "0011")]:
        count = len(terminated)
        q = numbers(rng, count, 3)
        yield {
            "q": q,
            "states": numbers(rng, count, 2),
            "epsilons": torch.tensor([0.6, 0.3, 1.0, 0.0])[:count],
            "arms": (1 + rng.permutation(4))[:count].tolist(),
            "earlier rewards": [numbers(rng, steps).tolist() for steps in (2, 0, 4, 1)[:count]],
            "actions chosen": (q.argmax(dim=1) + torch.tensor([0, 1, 2, 0])[:count]) % 3,
            "observations": numbers(rng, count, 2).numpy(),
            "rewards": numbers(rng, count).tolist(),
            "terminated": [flag == "1" for flag in terminated],
            "truncated": [flag == "1" for flag in truncated],
            "intrinsic rewards": (1 + numbers(rng, count).abs()).tolist(),
        }


def probabilities_with(slip: str, q: Tensor, actions: Tensor, epsilons: Tensor) -> Tensor:
    is_greedy, count = actions == q.argmax(dim=1), q.shape[1]
    epsilons = epsilons[:1].expand_as(epsilons) if slip == "one ε" else epsilons
    share = epsilons / (len(q) if slip == "by actors" else count)
    greedy, other = {
        "no share": (1 - epsilons, share),
        "whole ε": (1 - epsilons, epsilons),
        "the others": (1 - epsilons, epsilons / (count - 1)),
        "all greedy": (1 - epsilons + share,) * 2,
        "inverted": (share, 1 - epsilons + share),
        "no μ": (share**0,) * 2,
    }.get(slip, (1 - epsilons + share, share))
    return torch.where(is_greedy, greedy, other)


def finish_with(slip: str, actors: Actors, n: int, state: Tensor) -> None:
    steps = actors.builders[n].steps
    total = sum(step.reward for step in steps)
    total = {
        "last reward": steps[-1].reward,
        "all but last": total - steps[-1].reward,
        "with bonus": total + sum(step.intrinsic for step in steps),
    }.get(slip, total)
    result = (total, steps[0].arm) if slip == "pair" else (steps[0].arm, total)
    if slip not in ("no result", "begin first"):
        actors.results[n].append(result)
    if slip == "begin dropped":
        actors.begin(n)
    elif slip != "no begin":
        actors.builders[n] = actors.begin(n)
    if slip == "begin first":
        actors.results[n].append(result)
    if slip == "state kept":
        actors.builders[n].states[0] = state


def step_with(slip: str, actors: Actors, q: Tensor, states: Tensor) -> list[Sequence]:
    actions = actors.choose_actions(q)
    probabilities = probabilities_with(slip, q, actions, actors.epsilons).tolist()
    observations, rewards, terminated, truncated = actors.envs.step(actions)
    intrinsic = actors.novelty.rewards(actors.memory, observations)
    if slip == "remembered twice":
        actors.memory.add(torch.from_numpy(observations))
    sequences: list[Sequence] = []
    for n, builder in enumerate(actors.builders):
        last, ended = builder.steps[-1], terminated[n] or truncated[n]
        beta, played = actors.settings.betas[last.arm], (int(actions[n]), probabilities[n])
        step = Step(observations[n], last.arm, *played, rewards[n], intrinsic[n], terminated[n])
        changes: dict[str, Any] = {
            "old observation": {"observation": last.observation},
            "greedy action": {"action": int(q[n].argmax())},
            "swapped rewards": {"reward": intrinsic[n], "intrinsic": rewards[n]},
            "mixed reward": {"reward": rewards[n] + beta * intrinsic[n]},
            "scaled bonus": {"intrinsic": beta * intrinsic[n]},
            "no bonus": {"intrinsic": 0.0},
            "limit terminates": {"terminated": ended},
            "never terminates": {"terminated": False},
        }
        ended = {"limit ignored": terminated[n], "limit only": truncated[n]}.get(slip, ended)
        told = {"not told": False, "told of termination": terminated[n]}.get(slip, ended)
        state = {"old state": builder.states[-1], "first state": states[0]}.get(slip, states[n])
        completed = builder.add(step._replace(**changes.get(slip, {})), state, told)
        if ended or slip != "only at ends":
            sequences = completed if slip == "last actor" else sequences + completed
        if ended:
            finish_with(slip, actors, n, state)
    return sequences


RANDOM_DRAW = "Which actions can the random draw pick, and how often each?"
RETURN = "What did the environment pay in the whole episode?"
APART = "The learner may relabel this step. Which two numbers does it need for that?"
ENDS = "In which two ways can an episode end?"
ACTOR_STEP = Exercise(
    actor_step,
    cases,
    hints=(
        "Chapter 11's `play_step` has the same outline. Do the first three items for all the "
        "actors at once, and the last two in a loop over `enumerate(actors.builders)`.",
        "`actions == q.argmax(dim=1)` says who was greedy, and the ε are in `actors.epsilons`. "
        "The intrinsic rewards are `actors.novelty.rewards(actors.memory, observations)`.",
        "A `Step` gets `terminated[n]` alone, but `builder.add` and the reset go by `terminated[n] "
        "or truncated[n]`. Add the step, then record the result, and then `begin`.",
    ),
    mistakes=slips(
        step_with,
        {
            "no share": ("the greedy action's μ is only 1 − ε", RANDOM_DRAW),
            "whole ε": ("μ is 1 − ε for the greedy action, and ε for any other", RANDOM_DRAW),
            "the others": ("ε is shared among the other actions only", RANDOM_DRAW),
            "by actors": ("ε is divided by the number of actors", "Which axis of `q` has actions?"),
            "all greedy": ("every action gets the greedy action's μ", "Was this action the best?"),
            "inverted": ("the two values of μ are swapped", "Which action is the likeliest?"),
            "no μ": ("μ is left at 1", "What will Retrace divide by?"),
            "one ε": ("every actor's μ uses the first actor's ε", "Do the actors explore alike?"),
            "old observation": (
                "the step holds the observation from before the action",
                "Does a `Step` hold what led to its observation, or what followed it?",
            ),
            "greedy action": ("the greedy action is stored", "Which action earned the reward?"),
            "swapped rewards": (
                "the two rewards are swapped",
                "In what order are a step's fields?",
            ),
            "mixed reward": ("the step's reward includes the bonus", APART),
            "scaled bonus": ("the intrinsic reward is stored times β", APART),
            "no bonus": ("the intrinsic reward is not stored", APART),
            "limit terminates": (
                "a time limit is stored as a termination",
                "Does the future stop with the clock?",
            ),
            "never terminates": (
                "a termination is not stored",
                "How is the learner to know that nothing follows?",
            ),
            "limit ignored": ("a time limit does not end the episode", ENDS),
            "limit only": ("a termination does not end the episode", ENDS),
            "not told": (
                "the builder is never told that the episode ended",
                "What becomes of the steps that do not fill a sequence?",
            ),
            "told of termination": ("the builder is not told of a time limit", ENDS),
            "old state": (
                "the builder gets its old state again",
                "With which state should the new step be read?",
            ),
            "first state": ("every builder gets the first actor's state", "Whose row is it?"),
            "state kept": (
                "a new episode starts from the last one's state",
                "What should a new episode know of the last?",
            ),
            "only at ends": (
                "sequences are collected only when an episode ends",
                "When else does `add` return one?",
            ),
            "last actor": (
                "only the last actor's sequences are returned",
                "What happens to the list on each round of the loop?",
            ),
            "last reward": ("the return is only the last reward", RETURN),
            "all but last": ("the return leaves out the last reward", RETURN),
            "with bonus": ("the return includes the intrinsic rewards", RETURN),
            "pair": ("a result is (return, arm)", "Which of the two comes first?"),
            "no result": ("the result is not recorded", "How will a test know that it is over?"),
            "begin first": (
                "the next episode begins before the result is recorded",
                "What does `begin` give to `choose_arm`?",
            ),
            "begin dropped": ("the new builder is thrown away", "What does `begin` return?"),
            "no begin": ("no new episode begins", "Who resets the environment?"),
            "remembered twice": (
                "each observation is remembered twice",
                "What does `novelty.rewards` do to the memory?",
            ),
        },
    ),
    observe=observe,
)
