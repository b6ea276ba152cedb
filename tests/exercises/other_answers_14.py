"""Right answers for chapter 14, written unlike the package's."""

from collections import namedtuple

import numpy as np
import torch

from rl_book.blocks.returns import rescale, unrescale

Step = namedtuple("Step", "observation arm action probability reward intrinsic terminated")


def nearest_distances(embeddings, memories, counts, k):
    squared = torch.cdist(embeddings[:, None], memories)[:, 0] ** 2
    for row, count in zip(squared, counts, strict=True):
        row[count:] = float("inf")
    return squared.sort().values[:, :k]


def episodic_rewards(distances, mean):
    kernels = 1 / (1 + 1e4 * torch.relu(distances / mean - 0.008))
    similarity = kernels.sum(-1) ** 0.5 + 0.001
    return (similarity <= 8) / similarity


def inverse_loss(classify, embeddings, next_embeddings, actions):
    logs = classify(torch.hstack([embeddings, next_embeddings])).log_softmax(-1)
    return -logs[range(len(actions)), actions].mean()


def lifelong_multipliers(errors, mean, std):
    return 1 + torch.clip((errors - mean) / std, 0, 4)


def arm_discounts(count, long, short):
    return 1 - np.geomspace(1 - long, 1 - short, count)


def transformed_retrace(rewards, q, policy, actions, behaviour, terminated, truncated, gamma, lam):
    q, copies, carried, targets = unrescale(q), range(q.shape[1]), 0, []
    for t in reversed(range(len(rewards))):
        ahead = (policy[t + 1] * q[t + 1]).sum(-1) + ~truncated[t] * carried
        targets.insert(0, rewards[t] + gamma * ~terminated[t] * ahead)
        trace = lam * torch.clip(policy[t, copies, actions[t]] / behaviour[t], max=1)
        carried = trace * (targets[0] - q[t, copies, actions[t]])
    return rescale(torch.stack(targets))


def visit(memory, observations, embed, k):
    memory.add(observations)
    return nearest_distances(embed(observations), embed(memory.rows), memory.counts, k + 1)[:, 1:]


def actor_step(actors, q, states):
    actions, rows = actors.choose_actions(q), range(len(q))
    policy = actors.epsilons[:, None].repeat(1, q.shape[1]) / q.shape[1]
    policy[rows, q.argmax(1)] += 1 - actors.epsilons
    seen, rewards, terminated, truncated = map(np.array, actors.envs.step(actions))
    bonuses = actors.novelty.rewards(memory=actors.memory, observations=seen)
    arms, ended = [builder.steps[0].arm for builder in actors.builders], terminated | truncated
    steps = list(
        map(Step, seen, arms, actions, policy[rows, actions], rewards, bonuses, terminated)
    )
    lists = [actors.builders[n].add(steps[n], states[n], ended[n]) for n in reversed(rows)]
    for n in np.flatnonzero(ended)[::-1]:
        actors.results[n] += [[arms[n], np.sum([s.reward for s in actors.builders[n].steps])]]
        actors.builders[n] = actors.begin(n)
    return [sequence for each in lists for sequence in each]
