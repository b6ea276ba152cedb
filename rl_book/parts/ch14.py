"""Chapter 14's Never Give Up: the intrinsic reward, the arms, the actors and Retrace."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from rl_book.parts.ch11 import (
    Envs,
    Learner,
    Sequence,
    SequenceBuilder,
    actor_epsilons,
    dense,
    epsilon_greedy,
    latest_values,
    pick,
    rescale,
    unrescale,
    unroll,
)

__all__ = [
    "Actors",
    "FamilyQ",
    "Novelty",
    "actor_step",
    "arm_discounts",
    "arm_scales",
    "family",
    "relabelling",
    "retrace_targets",
    "train_ngu",
]


def nearest_distances(
    embeddings: Tensor,  # [B, D]
    memories: Tensor,  # [B, C, D]
    counts: Tensor,  # [B]
    k: int,
) -> Tensor:  # [B, min(k, C)]
    """The squared distances from each embedding to the nearest rows of its own memory."""
    squared = (memories - embeddings[:, None]).square().sum(dim=2)
    empty = torch.arange(memories.shape[1]) >= counts[:, None]
    return squared.masked_fill(empty, torch.inf).topk(min(k, empty.shape[1]), largest=False).values


def episodic_rewards(distances: Tensor, mean: float) -> Tensor:  # [B, k] -> [B]
    """One over the root of a soft count of visits."""
    gaps = (distances / mean - 0.008).clamp(min=0)
    similarity = (1e-4 / (gaps + 1e-4)).sum(dim=1).sqrt() + 0.001
    return torch.where(similarity > 8, 0.0, 1 / similarity)


class EpisodicMemory:
    """For each of N actors, a ring of the latest observations of its episode."""

    def __init__(self, count: int, width: int, capacity: int = 200) -> None:
        self.rows = torch.zeros(count, capacity, width)
        self.counts = torch.zeros(count, dtype=torch.long)

    def begin(self, n: int, observation: Tensor) -> None:  # [D]
        self.rows[n, 0], self.counts[n] = observation, 1

    def add(self, observations: Tensor) -> None:  # [N, D]
        self.rows[torch.arange(len(self.rows)), self.counts % self.rows.shape[1]] = observations
        self.counts += 1


def visit(
    memory: EpisodicMemory,
    observations: Tensor,  # [N, D], where each actor has just arrived
    embed: Callable[[Tensor], Tensor],  # [..., D] -> [..., E]
    k: int,
) -> Tensor:  # [N, k] or narrower
    """Remember each observation. Return its squared distances to the nearest earlier ones."""
    earlier = embed(memory.rows[:, : memory.counts.max()])
    distances = nearest_distances(embed(observations), earlier, memory.counts, k)
    memory.add(observations)
    return distances


def inverse_loss(
    classify: Callable[[Tensor], Tensor],  # [B, 2D] -> logits [B, A], earlier embedding first
    embeddings: Tensor,  # [B, D]
    next_embeddings: Tensor,  # [B, D]
    actions: Tensor,  # [B]
) -> Tensor:  # []
    """The mean surprise of the classifier at the actions that were taken."""
    logits = classify(torch.cat([embeddings, next_embeddings], dim=1))
    return nn.functional.cross_entropy(logits, actions)


def lifelong_multipliers(errors: Tensor, mean: float, std: float) -> Tensor:  # [B] -> [B]
    return (1 + (errors - mean) / std).clamp(1, 5)


class Running:
    """The mean and the deviation of about the latest hundred batches."""

    def __init__(self) -> None:
        self.batches, self.mean, self.square = 0, 0.0, 0.0

    def update(self, values: Tensor) -> None:
        self.batches += 1
        share = 1 / min(self.batches, 100)
        self.mean += share * (values.mean().item() - self.mean)
        self.square += share * (values.square().mean().item() - self.square)

    def std(self) -> float:
        return max(self.square - self.mean**2, 1e-16) ** 0.5


def mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))


class Novelty(nn.Module):
    """The networks and the running means behind the intrinsic reward."""

    def __init__(self, observation_size: int, action_count: int, settings: Any) -> None:
        super().__init__()
        self.embed, self.classify = mlp(observation_size, 16), mlp(2 * 16, action_count)
        self.predictor, self.random_network = mlp(observation_size, 32), mlp(observation_size, 32)
        self.optimizer = torch.optim.Adam(self.parameters(), settings.novelty_lr, fused=True)
        self.distances, self.errors, self.settings = Running(), Running(), settings

    def rnd_errors(self, observations: Tensor) -> Tensor:  # [B, D] -> [B]
        targets = self.random_network(observations).detach()
        return (self.predictor(observations) - targets).square().mean(dim=1)

    @torch.no_grad()
    def rewards(self, memory: EpisodicMemory, observations: np.ndarray) -> list[float]:
        """The intrinsic reward for arriving at each observation, which `memory` then keeps."""
        arrived = torch.from_numpy(observations)
        distances = visit(memory, arrived, self.embed, k=10)
        self.distances.update(distances[distances.isfinite()])
        rewards = episodic_rewards(distances, max(self.distances.mean, 1e-8))
        if self.settings.lifelong:
            errors = self.rnd_errors(arrived)
            self.errors.update(errors)
            rewards = rewards * lifelong_multipliers(errors, self.errors.mean, self.errors.std())
        return rewards.tolist()

    def learn(self, batch: Sequence) -> None:
        seen, real = batch.steps.observation, batch.mask
        before, after, actions = seen[:-1][real], seen[1:][real], batch.steps.action[1:][real]
        loss = self.rnd_errors(after).mean()
        if self.settings.learn_embedding:
            loss += inverse_loss(self.classify, self.embed(before), self.embed(after), actions)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


def arm_scales(count: int, scale: float) -> np.ndarray:  # [count]
    """The β of each arm. A lone arm has `scale`."""
    places = 10 * (2 * np.arange(1, count - 1) / max(count - 2, 1) - 1)
    return np.array([0, *(scale / (1 + np.exp(-places))), scale][-count:])


def arm_discounts(count: int, long: float, short: float) -> np.ndarray:  # [count]
    """The discount of each arm."""
    shares = np.linspace(0, 1, count)
    return 1 - (1 - long) ** (1 - shares) * (1 - short) ** shares


class Step(NamedTuple):
    """An observation, with what led to it. The defaults are for the first of an episode."""

    observation: Any
    arm: Any
    action: Any = -1
    probability: Any = 1.0  # μ, of that action
    reward: Any = 0.0
    intrinsic: Any = 0.0
    terminated: Any = False


class FamilyQ(nn.Module):
    def __init__(self, observation_size: int, action_count: int, arms: int) -> None:
        super().__init__()
        self.action_count, self.arms, self.state_size = action_count, arms, 64
        self.encoder = dense(observation_size, 64)
        self.lstm = nn.LSTM(64 + action_count + 2 + arms, 32)
        self.mixer = dense(64 + 32, 64)
        self.head = nn.Linear(64, 1 + action_count)
        self.lstm.get_parameter("bias_hh_l0").data[32:64] = 2.0  # the forget gate
        self.head.weight.data *= 0.01
        self.head.bias.data *= 0.0

    def extras(self, steps: Step) -> Tensor:  # [..., A + 2 + arms]
        last_action = steps.action[..., None] == torch.arange(self.action_count)
        last_rewards = rescale(torch.stack([steps.reward, steps.intrinsic], dim=-1))
        arm = steps.arm[..., None] == torch.arange(self.arms)
        return torch.cat([last_action, last_rewards, arm], dim=-1)

    def forward(self, observations: Tensor, extras: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder(observations)
        halves = tuple(half.contiguous() for half in state[None].chunk(2, dim=2))
        recalled, halves = self.lstm(torch.cat([features, extras], dim=2), halves)
        outputs = self.head(self.mixer(torch.cat([features, recalled], dim=2)))
        value, advantages = outputs[..., :1], outputs[..., 1:]
        q = value + advantages - advantages.mean(dim=2, keepdim=True)
        return q, torch.cat(halves, dim=2)[0]


class Actors:
    """What N actors carry. `choose_arm` is given an actor's results, and returns its next arm."""

    def __init__(
        self,
        envs: Envs,
        epsilons: Tensor,  # [N]
        novelty: Novelty,
        choose_arm: Callable[[list[tuple[int, float]]], int],
        state_size: int,
        settings: Any,
    ) -> None:
        self.envs, self.epsilons, self.novelty = envs, epsilons, novelty
        self.choose_arm, self.blank, self.settings = choose_arm, torch.zeros(state_size), settings
        self.memory = EpisodicMemory(len(epsilons), envs.sizes[0])
        self.results: list[list[tuple[int, float]]] = [[] for _ in epsilons]  # (arm, return)
        self.builders = [self.begin(n) for n in range(len(epsilons))]

    def begin(self, n: int) -> SequenceBuilder:
        """Start an episode for actor n, and return its builder."""
        observation, arm = self.envs.reset(n), self.choose_arm(self.results[n])
        self.memory.begin(n, torch.from_numpy(observation))
        return SequenceBuilder(Step(observation, arm), self.blank, self.settings)

    def choose_actions(self, q: Tensor) -> Tensor:  # [N, A] -> [N]
        return epsilon_greedy(q, self.epsilons)


def actor_step(
    actors: Actors,
    q: Tensor,  # [N, A], the values of each actor's latest step, for its own arm
    states: Tensor,  # [N, M], the recurrent states after reading those steps
) -> list[Sequence]:
    """Move every actor on by one step. Return the sequences that this completes."""
    actions = actors.choose_actions(q)
    is_greedy, epsilons = actions == q.argmax(dim=1), actors.epsilons
    probabilities = epsilons / q.shape[1] + (1 - epsilons) * is_greedy
    observations, rewards, terminated, truncated = actors.envs.step(actions)
    intrinsic = actors.novelty.rewards(actors.memory, observations)

    sequences = []
    for n, builder in enumerate(actors.builders):
        arm, ended = builder.steps[-1].arm, terminated[n] or truncated[n]
        played = actions[n].item(), probabilities[n].item()
        step = Step(observations[n], arm, *played, rewards[n], intrinsic[n], terminated[n])
        sequences += builder.add(step, states[n], ended)
        if ended:
            actors.results[n].append((arm, sum(each.reward for each in builder.steps)))
            actors.builders[n] = actors.begin(n)
    return sequences


def retrace(
    rewards: Tensor,  # [T, B]
    q_taken: Tensor,  # [T, B]
    next_values: Tensor,  # [T, B]
    traces: Tensor,  # [T, B]
    terminated: Tensor,  # [T, B], bool
    truncated: Tensor,  # [T, B], bool
    gamma: Tensor,  # [B]
) -> Tensor:  # [T, B]
    corrections = rewards + gamma * torch.where(terminated, 0.0, next_values) - q_taken
    decays = gamma * traces[1:] * ~(terminated | truncated)[:-1]
    for t in reversed(range(len(decays))):
        corrections[t] += decays[t] * corrections[t + 1]
    return q_taken + corrections


def transformed_retrace(
    rewards: Tensor,  # [T, B]
    q: Tensor,  # [T + 1, B, A], rescaled
    policy: Tensor,  # [T + 1, B, A], π
    actions: Tensor,  # [T, B]
    behaviour: Tensor,  # [T, B], μ of those actions
    terminated: Tensor,  # [T, B], bool
    truncated: Tensor,  # [T, B], bool
    gamma: Tensor,  # [B], each sequence's own
    lam: float,
) -> Tensor:  # [T, B], rescaled
    """A target for the value of each action that was taken."""
    q = unrescale(q)
    traces = lam * (pick(policy[:-1], actions) / behaviour).clamp(max=1)
    q_taken, next_values = pick(q[:-1], actions), (policy * q)[1:].sum(dim=2)
    return rescale(retrace(rewards, q_taken, next_values, traces, terminated, truncated, gamma))


@torch.no_grad()
def retrace_targets(
    batch: Sequence,
    gamma: Tensor,  # [B]
    rewards: Tensor,  # [T, B]
    q_policy: Tensor,  # [T + 1, B, A], the values that π is ε-greedy on
    q_target: Tensor,  # [T + 1, B, A]
) -> Tensor:  # [T, B]
    steps, action_count = batch.steps, q_policy.shape[2]
    greedy = nn.functional.one_hot(q_policy.argmax(dim=2), action_count)
    policy = 0.99 * greedy + 0.01 / action_count
    played, ends = (
        (steps.action[1:], steps.probability[1:]),
        (steps.terminated[1:], batch.truncated),
    )
    return transformed_retrace(rewards, q_target, policy, *played, *ends, gamma, lam=0.95)


def family(batch: Sequence, settings: Any) -> tuple[Tensor, Tensor]:  # [B], [B]
    """The β and the γ of each sequence's arm."""
    arms = batch.steps.arm[0]
    return torch.tensor(settings.betas).float()[arms], torch.tensor(settings.gammas).float()[arms]


def ngu_loss(
    online: Any, target: Any, batch: Sequence, weights: Tensor, settings: Any
) -> tuple[Tensor, Tensor]:  # the loss [], and the TD errors [T, B]
    steps, (beta, gamma) = batch.steps, family(batch, settings)
    rewards = steps.reward[1:] + beta * steps.intrinsic[1:]  # line 9
    q = unroll(online, batch)
    targets = retrace_targets(batch, gamma, rewards, q, unroll(target, batch))  # line 10
    td_errors = targets - pick(q[:-1], steps.action[1:])
    return (weights * td_errors**2 / 2)[batch.mask].mean(), td_errors.detach()


def relabelled(batch: Sequence, share: float, arms: int) -> Sequence:
    """The batch, with a random arm in place of its own in about `share` of the sequences."""
    own = batch.steps.arm[0]
    new = torch.where(torch.rand(len(own)) < share, torch.randint(arms, own.shape), own)
    return batch._replace(
        burn_in=batch.burn_in._replace(arm=new.expand_as(batch.burn_in.arm)),
        steps=batch.steps._replace(arm=new.expand_as(batch.steps.arm)),
    )


def relabelling(loss: Callable[..., Any]) -> Callable[..., Any]:
    """The same loss, on batches that are relabelled first."""

    def new_loss(online: Any, target: Any, batch: Sequence, weights: Tensor, settings: Any) -> Any:
        batch = relabelled(batch, settings.relabel, len(settings.betas))  # line 8
        return loss(online, target, batch, weights, settings)

    return new_loss


def evaluate_ngu(network: Any, novelty: Novelty, envs: Envs, settings: Any) -> float:
    """Arm 0's mean return in one greedy episode in each copy."""
    greedy, novelty = torch.zeros(len(envs.copies)), copy.deepcopy(novelty)
    actors = Actors(envs, greedy, novelty, lambda results: 0, network.state_size, settings)
    while not all(actors.results):
        actor_step(actors, *latest_values(network, actors.builders))
    return float(np.mean([results[0][1] for results in actors.results]))


def train_ngu(
    make_env: Callable[[], gym.Env], settings: Any, seed: int
) -> tuple[Learner, Actors, list[float]]:
    """The learner and the actors at the end, and the returns of ten evenly spaced tests."""
    torch.manual_seed(seed)
    envs, test_envs = Envs(make_env, 32, 2 * seed), Envs(make_env, settings.tests, 2 * seed + 1)
    arms, epsilons = len(settings.betas), actor_epsilons(32, 0.4, settings.spread)
    network, novelty = FamilyQ(*envs.sizes, arms), Novelty(*envs.sizes, settings)  # line 1
    learner = Learner(network, relabelling(ngu_loss), settings)

    def any_arm(results: Any) -> int:
        return int(torch.randint(arms, ()))

    actors, curve = Actors(envs, epsilons, novelty, any_arm, network.state_size, settings), []
    for turn in range(1, settings.rounds + 1):  # line 2
        sequences = []
        for _ in range(4):  # lines 3 to 6
            sequences += actor_step(actors, *latest_values(network, actors.builders))
        learner.receive(sequences)  # line 7
        for _ in range(2 if learner.replay.added >= 100 else 0):
            batch = learner.update(progress=turn / settings.rounds)  # lines 8 to 11
            if learner.updates % settings.novelty_period == 0:
                novelty.learn(batch)  # line 12
        if turn % (settings.rounds // 10) == 0:
            curve.append(evaluate_ngu(network, novelty, test_envs, settings))
    return learner, actors, curve
