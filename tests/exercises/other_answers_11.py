"""Right answers for chapter 11, written unlike the package's."""

import torch

from rl_book.blocks.returns import n_step_returns, rescale, unrescale
from rl_book.parts.ch11 import Sequence, stack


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


def cut(steps, states, first, burn_in, length):
    start = first if first < burn_in else first - burn_in
    rest = steps[first : first + length + 1]
    real = len(rest) - 1
    return Sequence(
        stack(steps[start:first] or [steps[-1]] * burn_in),
        stack(rest + rest[-1:] * (length - real)),
        torch.tensor([t < real for t in range(length)]),
        torch.tensor([t + 1 >= real for t in range(length)]),
        states[start].clone(),
        torch.tensor(start < first),
    )


def r2d2_loss(online, target, batch, weights, settings):
    def values(network):
        lead = batch.burn_in.observation, network.extras(batch.burn_in)
        state = burned_in(network, *lead, batch.state, batch.has_burn_in)
        return network(batch.steps.observation, network.extras(batch.steps), state)[0]

    q, (_, actions, rewards, terminated) = values(online), (field[1:] for field in batch.steps)
    rest = terminated, batch.truncated, settings.gamma, settings.n_step
    targets = rescaled_targets(rewards, q[1:], values(target)[1:], *rest).detach()
    errors = (targets - q[:-1].gather(2, actions[..., None])[..., 0]) * batch.mask
    return 0.5 * errors.square().sum(0) @ weights / batch.mask.sum(), errors.data
