"""Right answers for chapter 11, written unlike the package's."""

import torch

from rl_book.blocks.returns import n_step_returns, rescale, unrescale


def masked_unroll(step, inputs, memory, starts):
    memories = [memory]
    for t in range(len(inputs)):
        memories.append(step(inputs[t], memories[-1] * ~starts[t].unsqueeze(1)))
    return torch.stack(memories[1:])


def sequence_targets(rewards, next_q_online, next_q_target, terminated, truncated, gamma, n):
    best = next_q_online == next_q_online.amax(-1, keepdim=True)
    return n_step_returns(rewards, (best * next_q_target).sum(-1), terminated, truncated, gamma, n)


def burned_in(network, observations, extras, memory, has_burn_in):
    result = memory.clone()
    result[has_burn_in] = network(observations, extras, memory)[1].detach()[has_burn_in]
    return result


def rescaled_targets(rewards, next_q_online, next_q_target, *rest):
    values = unrescale(next_q_online), unrescale(next_q_target)
    return rescale(sequence_targets(rewards, *values, *rest))


def sequence_priorities(td_errors, mask):
    columns = [errors[real].abs() for errors, real in zip(td_errors.T, mask.T, strict=True)]
    return torch.stack([0.9 * column.max() + 0.1 * column.mean() for column in columns])


def actor_epsilons(count, epsilon, spread):
    return [epsilon ** (1 + spread * i / max(count - 1, 1)) for i in range(count)]
