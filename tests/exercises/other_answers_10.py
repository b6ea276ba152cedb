"""Right answers for chapter 10, written unlike the package's."""

import torch


def option_target(rewards, next_value, terminated, gamma):
    target = next_value * (not terminated)
    for reward in rewards[::-1]:
        target = reward + gamma * target
    return target


def choice_values(q, epsilon):
    best = torch.nn.functional.one_hot(q.argmax(-1), q.shape[-1])
    return (q * (epsilon / q.shape[-1] + (1 - epsilon) * best)).sum(-1)


def arrival_values(q, values, terminations):
    return q - terminations * (q - values)


def intra_option_step(probs, actions, advantages):
    step = -advantages[:, None] * probs
    step[range(len(step)), actions] += advantages
    return step


def termination_loss(terminations, q, values, terminated, cost):
    gains = torch.where(terminated, 0, q.detach() + cost - values.detach())
    return (gains * terminations).sum() / gains.numel()
