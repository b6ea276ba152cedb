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


def next_options(options, stop_chances, coins, fresh, starts):
    chosen = fresh.clone()
    for n, option in enumerate(options):
        if coins[n] >= stop_chances[n, option] and not starts[n]:
            chosen[n] = option
    return chosen


def learn_to_stop(tables, step, settings):
    logits = tables.stop_logits.clone().requires_grad_()
    for state, option, terminated in zip(step.after, step.option, step.terminated, strict=True):
        q, chance = tables.q[state], logits[state, option].sigmoid()
        value = choice_values(q, settings.epsilon)
        termination_loss(chance, q[option], value, terminated, settings.cost).backward()
    tables.stop_logits -= settings.stop_rate * logits.grad


def option_critic_loss(here, there, steps, settings):
    running = torch.nn.functional.one_hot(steps.option, here.q.shape[-1])
    own = here.q, there.q, there.stop_chances
    q, next_q, chances = ((each * running).sum(-1) for each in own)
    values = choice_values(there.q, settings.epsilon)
    ahead = arrival_values(next_q, values, chances) * ~steps.terminated
    errors = (steps.reward + settings.gamma * ahead - q).detach()
    decays = settings.gamma * settings.lam * ~(steps.terminated | steps.truncated)
    for t in range(len(errors) - 1, 0, -1):
        errors[t - 1] += decays[t - 1] * errors[t]
    policy = torch.distributions.Categorical(logits=(here.logits * running[..., None]).sum(-2))
    gains = errors * policy.log_prob(steps.action) + settings.entropy_coef * policy.entropy()
    critic = torch.nn.functional.mse_loss(q, (q + errors).detach()) / 2
    stopping = termination_loss(chances, next_q, values, steps.terminated, settings.cost)
    return critic - gains.mean() + stopping
