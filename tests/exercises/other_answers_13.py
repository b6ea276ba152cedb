"""Right answers for chapter 13, written unlike the package's."""

import torch


def option_actions(q, novelty_q, random_actions, last_actions, fresh):
    held = last_actions + fresh * (random_actions - last_actions)
    return torch.column_stack([q.max(1).indices, random_actions, held, novelty_q.max(1).indices])


def option_targets(
    rewards, novelty, next_option_q, options, terminations, terminated, scale, gamma
):
    own = next_option_q.take_along_dim(options.unsqueeze(-1), -1)[..., 0]
    ahead = torch.lerp(own, next_option_q.max(-1).values, terminations)
    return rewards + scale * novelty + gamma * ~terminated * ahead


def selection_probabilities(option_q, temperature):
    rows = [(row / max(1, row.max()) / temperature).softmax(0).clip(0.05, 0.95) for row in option_q]
    return torch.nn.functional.normalize(torch.stack(rows), p=1)


def centred_termination_loss(terminations, gaps, counted):
    if not counted.any():
        return 0 * terminations.sum()
    real = gaps[counted].detach()
    return (terminations[counted] * (real - real.mean())).mean()
