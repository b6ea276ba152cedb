"""Slips that a student might make in chapters 11, 14 and 15.

Each exercise has a right answer, in other words than the book's. A slip is listed under some words
that its diagnosis must contain, as the pieces of that answer to replace, each with its replacement.
"""

IMPORTS = """
import numpy as np
import torch
import torch.nn.functional as F
from rl_book.blocks.networks import pick
from rl_book.blocks.returns import n_step_returns, rescale, retrace, unrescale
"""

RIGHT, SLIPS = {}, {}
UNNAMED = "smallest input"  # for a slip that has too many forms to be known by its results

RIGHT["masked_unroll"] = """
def answer(step, inputs, memory, starts):
    out, first = [], memory
    for t in range(len(inputs)):
        keep = (~starts[t]).float()[:, None]
        memory = step(inputs[t], memory * keep)
        out.append(memory)
    return torch.stack(out)
"""
SLIPS["masked_unroll"] = {
    "never wiped": ("memory * keep", "memory"),
    "after an episode's first step": ("memory * keep)", "memory) * keep"),
    "one step late": ("* keep)", ")", "append(memory)", "append(memory); memory = memory * keep"),
    "wrong way round": ("~starts", "starts"),
    "detached": ("memory * keep", "memory.detach() * keep"),
    "every copy": ("(~starts[t]).float()[:, None]", "float(not starts[t].any())"),
    "that was passed in": ("memory * keep", "torch.where(keep > 0, memory, first)"),
    "before each step": (
        "memory = step",
        "out.append(memory * keep); memory = step",
        "        out.append(memory)\n",
        "",
    ),
    "same memory": ("memory * keep", "first * keep"),
    "begin from zeros": ("[], memory", "[], memory; memory = torch.zeros_like(memory)"),
}

RIGHT["sequence_targets"] = """
def answer(rewards, online, target, terminated, truncated, gamma, n):
    prices = pick(target, online.argmax(-1))
    return n_step_returns(rewards, prices, terminated, truncated, gamma, n)
"""
PRICES = "pick(target, online.argmax(-1))"
SLIPS["sequence_targets"] = {
    "target network both": (PRICES, "target.max(-1).values"),
    "online network both": (PRICES, "online.max(-1).values"),
    "roles": (PRICES, "pick(online, target.argmax(-1))"),
    "flags": ("prices, terminated, truncated", "prices, truncated, terminated"),
    "time limit as": ("prices, terminated,", "prices, terminated | truncated,"),
    "one reward": ("gamma, n)\n", "gamma, 1)\n"),
    "discount twice": (PRICES, f"gamma * {PRICES}"),
    "power": ("gamma, n)\n", "gamma**n, n)\n"),
    "worst": ("argmax", "argmin"),
    "the action's number": (PRICES, "online.argmax(-1).float()"),
}

RIGHT["burned_in"] = """
def answer(network, observations, extras, memory, has_burn_in):
    _, warm = network(observations, extras, memory)
    return torch.where(has_burn_in.unsqueeze(1), warm, memory).detach()
"""
CHOICE = "torch.where(has_burn_in.unsqueeze(1), warm, memory)"
SLIPS["burned_in"] = {
    "gradient": (".detach()", ""),
    "padding": (CHOICE, "warm"),
    "wrong way round": ("warm, memory)", "memory, warm)"),
    "blank memory": ("extras, memory)\n", "extras, torch.zeros_like(memory))\n"),
    "gets zeros": (CHOICE, "(warm * has_burn_in[:, None])"),
    "whole batch": (CHOICE, "(warm if has_burn_in.any() else memory)"),
    "as it was": (CHOICE, "memory"),
    "only the last": ("network(observations, extras,", "network(observations[-1:], extras[-1:],"),
}

RIGHT["rescaled_targets"] = """
def answer(rewards, online, target, terminated, truncated, gamma, n):
    prices = unrescale(pick(target, online.argmax(-1)))
    return rescale(n_step_returns(rewards, prices, terminated, truncated, gamma, n))
"""
SLIPS["rescaled_targets"] = {
    "raw reward": ("= unrescale(", "= ("),
    "units of reward": ("return rescale(", "return ("),
    "neither": ("= unrescale(", "= (", "return rescale(", "return ("),
    "rewards too": ("returns(rewards", "returns(rescale(rewards)"),
    "unsquash the rewards": ("returns(rewards", "returns(unrescale(rewards)"),
    "swapped": ("= unrescale(", "= rescale(", "return rescale(", "return unrescale("),
    "not the sum": (
        "= unrescale(",
        "= (",
        "rescale(n_step_returns(rewards",
        "(n_step_returns(rescale(rewards)",
    ),
    "second time": ("= unrescale(", "= rescale("),
    "roles": ("pick(target, online", "pick(online, target"),
    "a rescaled value is added": (
        "unrescale(pick(target, online.argmax(-1)))",
        "pick(target, unrescale(online).argmax(-1))",
    ),
}

RIGHT["sequence_priorities"] = """
def answer(td_errors, mask):
    sizes = td_errors.abs()
    largest = sizes.masked_fill(~mask, 0).max(0).values
    mean = (sizes * mask).sum(0) / mask.sum(0)
    return 0.9 * largest + 0.1 * mean
"""
SLIPS["sequence_priorities"] = {
    "their sizes": ("td_errors.abs()", "td_errors", "(~mask, 0)", "(~mask, -torch.inf)"),
    "their signs": ("td_errors.abs()", "td_errors"),
    "padding counts": (
        ".masked_fill(~mask, 0)",
        "",
        "(sizes * mask).sum(0) / mask.sum(0)",
        "sizes.mean(0)",
    ),
    "divide": ("/ mask.sum(0)", "/ len(mask)"),
    "largest error may": (".masked_fill(~mask, 0)", ""),
    "swapped": ("0.9 * largest + 0.1", "0.1 * largest + 0.9"),
    "square": (".abs()", " ** 2"),
    "sum": (" / mask.sum(0)", ""),
    "whole batch": ("/ mask.sum(0)", "/ mask.sum()"),
    "largest error of": (".max(0).values", ".max()"),
}

RIGHT["actor_epsilons"] = """
def answer(count, epsilon, spread):
    i = np.arange(count)
    return epsilon ** (1 + spread * i / max(count - 1, 1))
"""
SLIPS["actor_epsilons"] = {
    "stop short": ("max(count - 1, 1)", "count"),
    "lone actor": ("max(count - 1, 1)", "(count - 1)"),
    "from 1": ("arange(count)", "arange(1, count + 1)"),
    "start at 0": ("1 + spread", "spread"),
    "multiply": ("epsilon **", "epsilon *"),
    "order": ("arange(count)", "arange(count)[::-1]"),
    "same ε": ("arange(count)", "zeros(count)"),
    "brackets": (
        "** (1 + spread * i / max(count - 1, 1))",
        "** 1 + spread * i / max(count - 1, 1)",
    ),
    "spread itself": ("(1 + spread * i / max(count - 1, 1))", "np.linspace(1, spread, count)"),
}

RIGHT["nearest_distances"] = """
def answer(embeddings, memories, counts, k):
    C = memories.shape[1]
    d = ((embeddings.unsqueeze(1) - memories) ** 2).sum(-1)
    filled = torch.arange(C)[None] < counts[:, None]
    d = torch.where(filled, d, torch.inf)
    return d.sort(dim=1).values[:, :k]
"""
SLIPS["nearest_distances"] = {
    "not squared": (".sum(-1)", ".sum(-1).sqrt()"),
    "empty rows count": ("torch.where(filled, d, torch.inf)", "d"),
    "farthest": ("sort(dim=1)", "sort(dim=1, descending=True)"),
    "one row too many": ("< counts", "<= counts"),
    "distance of 0": ("torch.where(filled, d, torch.inf)", "d * filled"),
    "mean": (".sum(-1)", ".mean(-1)"),
    "gone round": ("counts[:, None]", "counts[:, None] % C"),
    "not sorted": (".sort(dim=1).values", ""),
    UNNAMED: ("torch.inf", "1e9"),
    "square the sum": (" ** 2).sum(-1)", ").sum(-1) ** 2"),
    "first copy's": ("- memories)", "- memories[:1])"),
    "absolute": (" ** 2)", ".abs())"),
}

RIGHT["episodic_rewards"] = """
def answer(distances, mean):
    gaps = torch.relu(distances / mean - 0.008)
    kernel = 0.0001 / (gaps + 0.0001)
    s = torch.sqrt(kernel.sum(-1)) + 0.001
    return (s <= 8) / s
"""
SLIPS["episodic_rewards"] = {
    "under the root": ("(-1)) + 0.001", "(-1) + 0.001)"),
    "no root": ("torch.sqrt", ""),
    "the 0.001": (" + 0.001", ""),
    "below 0": ("torch.relu", ""),
    "ξ is not": (" - 0.008", ""),
    "by their mean": (" / mean", ""),
    "again": ("distances / mean", "distances**2 / mean"),
    "still paid": ("(s <= 8)", "1"),
    "average": (".sum(", ".mean("),
    "before you divide": ("distances / mean - 0.008", "(distances - 0.008) / mean"),
    "root of each": ("torch.sqrt(kernel.sum(-1))", "kernel.sqrt().sum(-1)"),
    "0.0001": ("0.0001 / (gaps + 0.0001)", "0.001 / (gaps + 0.001)"),
    "square the mean": ("/ mean", "/ mean**2"),
}

RIGHT["inverse_loss"] = """
def answer(classify, now, later, actions):
    logits = classify(torch.hstack([now, later]))
    return -pick(logits.log_softmax(-1), actions).mean()
"""
SLIPS["inverse_loss"] = {
    "comes first": ("[now, later]", "[later, now]"),
    "later embedding is detached": ("[now, later]", "[now, later.detach()]"),
    "earlier embedding is detached": ("[now, later]", "[now.detach(), later]"),
    "either": ("hstack([now, later])", "hstack([now, later]).detach()"),
    "sum": (".mean()", ".sum()"),
    "sign": ("return -", "return "),
    "twice": ("logits.log_softmax", "logits.softmax(-1).log_softmax"),
    "as if they were": (".log_softmax(-1)", ""),
    "logarithm": ("log_softmax", "softmax"),
    "over the batch": ("log_softmax(-1)", "log_softmax(0)"),
    "difference": ("[now, later]", "[now, later - now]"),
}

RIGHT["lifelong_multipliers"] = """
def answer(errors, mean, std):
    z = (errors - mean) / std
    return torch.clip(1 + z, min=1, max=5)
"""
SLIPS["lifelong_multipliers"] = {
    "below 1": ("min=1, ", ""),
    "above 5": (", max=5", ""),
    "not clip": ("torch.clip(1 + z, min=1, max=5)", "1 + z"),
    "the 1": ("1 + z", "z"),
    "raw error": ("1 + z", "errors"),
    "floor is 0": ("min=1", "min=0"),
    "after you clip": ("torch.clip(1 + z,", "1 + torch.clip(z,"),
    "brackets": ("(errors - mean) / std", "errors - mean / std"),
    "variance": ("/ std", "/ std**2"),
    "subtract the mean": ("(errors - mean)", "errors"),
    "sign": ("errors - mean", "mean - errors"),
}

RIGHT["arm_discounts"] = """
def answer(count, long, short):
    x = np.arange(count) / max(count - 1, 1)
    return 1 - np.exp((1 - x) * np.log(1 - long) + x * np.log(1 - short))
"""
BLEND = "1 - np.exp((1 - x) * np.log(1 - long) + x * np.log(1 - short))"
SLIPS["arm_discounts"] = {
    "evenly spaced": (BLEND, "np.linspace(long, short, count)"),
    "in reverse": (BLEND, "1 - (1 - long) ** x * (1 - short) ** (1 - x)"),
    "1 − γ": ("return 1 - ", "return "),
    "divide by N": ("max(count - 1, 1)", "count"),
    "lone arm": ("max(count - 1, 1)", "(count - 1)"),
    "discounts themselves": (BLEND, "long ** (1 - x) * short**x"),
    "same amount": (BLEND, "1 - 1 / np.linspace(1 / (1 - long), 1 / (1 - short), count)"),
    "add": (BLEND, "1 - ((1 - long) ** (1 - x) + (1 - short) ** x)"),
    "same discount": (BLEND, "np.full(count, long)"),
    "from 1": ("np.arange(count) / max(count - 1, 1)", "np.arange(1, count + 1) / count"),
}

RIGHT["transformed_retrace"] = """
def answer(rewards, q, policy, actions, behaviour, terminated, truncated, gamma, lam):
    values = unrescale(q)
    taken = pick(values[:-1], actions)
    following = (policy[1:] * values[1:]).sum(-1)
    ratios = pick(policy[:-1], actions) / behaviour
    traces = lam * ratios.clamp(max=1)
    return rescale(retrace(rewards, taken, following, traces, terminated, truncated, gamma))
"""
EXPECTATION = "(policy[1:] * values[1:]).sum(-1)"
SLIPS["transformed_retrace"] = {
    "added to rescaled": ("unrescale(q)", "q"),
    "not rescaled": ("return rescale", "return "),
    "neither": ("unrescale(q)", "q", "return rescale", "return "),
    "before you undo": (EXPECTATION, "unrescale((policy[1:] * q[1:]).sum(-1))"),
    "best value": (EXPECTATION, "values[1:].amax(-1)"),
    "own state": (EXPECTATION, "(policy[:-1] * values[:-1]).sum(-1)"),
    "λ is left out": ("lam * ", ""),
    "not cut": (".clamp(max=1)", ""),
    "λ inside": ("lam * ratios.", "(lam * ratios)."),
    "upside down": (
        "pick(policy[:-1], actions) / behaviour",
        "behaviour / pick(policy[:-1], actions)",
    ),
    "at least 1": ("max=1", "min=1"),
    "π from the next row": ("pick(policy[:-1]", "pick(policy[1:]"),
    "still rescaled": ("pick(values[:-1]", "pick(q[:-1]"),
    "rewards too": ("(retrace(rewards", "(retrace(rescale(rewards)"),
    "flags": ("traces, terminated, truncated", "traces, truncated, terminated"),
}

RIGHT["mixed_q"] = """
def answer(e, i, scales):
    return rescale(scales * unrescale(i) + unrescale(e))
"""
MIXTURE = "rescale(scales * unrescale(i) + unrescale(e))"
SLIPS["mixed_q"] = {
    "rescaled values are added": (MIXTURE, "e + scales * i"),
    "not rescaled": ("return rescale", "return "),
    "never undo": (MIXTURE, "rescale(e + scales * i)"),
    "β multiplies": ("scales * unrescale(i)", "unrescale(scales * i)"),
    "β is missing": ("scales * ", ""),
    "scales the extrinsic": ("unrescale(i) + unrescale(e)", "unrescale(e) + unrescale(i)"),
    "swapped": (MIXTURE, "unrescale(rescale(e) + scales * rescale(i))"),
    "1 − β": ("+ unrescale(e)", "+ (1 - scales) * unrescale(e)"),
    "both": (MIXTURE, "rescale(scales * (unrescale(i) + unrescale(e)))"),
    "only the extrinsic": ("unrescale(i)", "i"),
}

RIGHT["split_targets"] = """
def answer(targets_of, mix, rewards, q_online, q_target):
    chooser = mix(q_online[0], q_online[1])
    return tuple(targets_of(rewards[n], chooser, q_target[n]) for n in (0, 1))
"""
CHOOSER = "mix(q_online[0], q_online[1])"
SLIPS["split_targets"] = {
    "its own best": ("], chooser,", "], q_online[n],"),
    "add the online": (CHOOSER, "q_online[0] + q_online[1]"),
    "intrinsic values first": (CHOOSER, "mix(q_online[1], q_online[0])"),
    "target networks choose": (CHOOSER, "mix(*q_target)"),
    "extrinsic network alone": (CHOOSER, "q_online[0]"),
    "give the prices": ("q_target[n]", "q_online[n]"),
    "prices are mixed": ("q_target[n]", "mix(*q_target)"),
    "both rewards": ("rewards[n]", "rewards[0] + rewards[1]"),
    "order": ("in (0, 1)", "in (1, 0)"),
    "chooser and the prices": ("chooser, q_target[n]", "q_target[n], chooser"),
    "extrinsic reward": ("rewards[n]", "rewards[0]"),
}

RIGHT["ucb_scores"] = """
def answer(arms, returns, count):
    scores = np.full(count, np.inf)
    for j in range(count):
        mine = returns[arms == j]
        if n := len(mine):
            scores[j] = mine.mean() + np.sqrt(1 / n)
    return scores
"""
SLIPS["ucb_scores"] = {
    "scores 0": ("np.full(count, np.inf)", "np.zeros(count)"),
    "minus infinity": ("np.inf", "-np.inf"),
    "not averaged": ("mine.mean()", "mine.sum()"),
    "no bonus": (" + np.sqrt(1 / n)", ""),
    "1/N": ("np.sqrt(1 / n)", "1 / n"),
    "logarithm": ("1 / n", "np.log(len(arms)) / n"),
    "length of the window": ("mine.mean()", "mine.sum() / len(arms)"),
    "subtract": ("+ np.sqrt", "- np.sqrt"),
    "latest return": ("mine.mean()", "mine[-1]"),
    "add 1": ("1 / n", "1 / (n + 1)"),
}

RIGHT["best_arm"] = """
def answer(arms, returns, count):
    best, record = 0, -np.inf
    for j in range(count):
        mine = returns[arms == j]
        if len(mine) and (score := mine.mean()) > record:
            best, record = j, score
    return best
"""
SLIPS["best_arm"] = {
    "higher arm": ("> record", ">= record"),
    "not averaged": ("mine.mean()", "mine.sum()"),
    "bonus": ("mine.mean()", "mine.mean() + len(mine) ** -0.5"),
    "best single": ("mine.mean()", "mine.max()"),
    "most often": ("mine.mean()", "len(mine)"),
    "scores 0": (
        "len(mine) and (score := mine.mean())",
        "(score := mine.sum() / max(len(mine), 1))",
    ),
    "above 0": ("0, -np.inf", "0, 0"),
    "first actor": ("returns[arms == j]", "returns[0][arms[0] == j]"),
    "last arm": ("arms == j", "arms % count == j"),
    "each actor": (
        "mine.mean()",
        "np.mean([r[a == j].mean() for a, r in zip(arms, returns) if j in a])",
    ),
}
