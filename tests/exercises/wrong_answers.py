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
from rl_book.parts.ch11 import Sequence, rescaled_targets, stack, unroll
from rl_book.parts.ch14 import Step, family, nearest_distances, retrace_targets
from rl_book.parts.ch15 import mixed_q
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
    "same recurrent state": ("memory * keep", "first * keep"),
    "begin from zeros": ("[], memory", "[], memory; memory = torch.zeros_like(memory)"),
}

RIGHT["sequence_targets"] = """
def answer(rewards, online, target, terminated, truncated, gamma, n):
    values = pick(target, online.argmax(-1))
    return n_step_returns(rewards, values, terminated, truncated, gamma, n)
"""
EVALUATED = "pick(target, online.argmax(-1))"
SLIPS["sequence_targets"] = {
    "target network both": (EVALUATED, "target.max(-1).values"),
    "online network both": (EVALUATED, "online.max(-1).values"),
    "roles": (EVALUATED, "pick(online, target.argmax(-1))"),
    "flags": ("values, terminated, truncated", "values, truncated, terminated"),
    "time limit as": ("values, terminated,", "values, terminated | truncated,"),
    "one reward": ("gamma, n)\n", "gamma, 1)\n"),
    "discount twice": (EVALUATED, f"gamma * {EVALUATED}"),
    "power": ("gamma, n)\n", "gamma**n, n)\n"),
    "worst": ("argmax", "argmin"),
    "the action's number": (EVALUATED, "online.argmax(-1).float()"),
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
    "blank state": ("extras, memory)\n", "extras, torch.zeros_like(memory))\n"),
    "gets zeros": (CHOICE, "(warm * has_burn_in[:, None])"),
    "whole batch": (CHOICE, "(warm if has_burn_in.any() else memory)"),
    "as it was": (CHOICE, "memory"),
    "only the last": ("network(observations, extras,", "network(observations[-1:], extras[-1:],"),
}

RIGHT["rescaled_targets"] = """
def answer(rewards, online, target, terminated, truncated, gamma, n):
    values = unrescale(pick(target, online.argmax(-1)))
    return rescale(n_step_returns(rewards, values, terminated, truncated, gamma, n))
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
    q_policy = mix(q_online[0], q_online[1])
    return tuple(targets_of(rewards[n], q_policy, q_target[n]) for n in (0, 1))
"""
Q_POLICY = "mix(q_online[0], q_online[1])"
SLIPS["split_targets"] = {
    "its own best": ("], q_policy,", "], q_online[n],"),
    "add the online": (Q_POLICY, "q_online[0] + q_online[1]"),
    "intrinsic values first": (Q_POLICY, "mix(q_online[1], q_online[0])"),
    "target networks select": (Q_POLICY, "mix(*q_target)"),
    "extrinsic network alone": (Q_POLICY, "q_online[0]"),
    "online networks evaluate": ("q_target[n]", "q_online[n]"),
    "`q_target` is mixed": ("q_target[n]", "mix(*q_target)"),
    "both rewards": ("rewards[n]", "rewards[0] + rewards[1]"),
    "order": ("in (0, 1)", "in (1, 0)"),
    "`q_policy` and `q_target`": ("q_policy, q_target[n]", "q_target[n], q_policy"),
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

RIGHT["cut"] = """
def answer(steps, states, first, burn_in, length):
    end, warm = len(steps) - 1, burn_in <= first
    rows = [steps[t] for t in np.clip(np.arange(-burn_in, length + 1) + first, 0, end)]
    mask = torch.arange(length) < end - first
    state = states[first - warm * burn_in]
    stops = torch.arange(length) >= mask.sum() - 1
    lead, rest = stack(rows[:burn_in]), stack(rows[burn_in:])
    return Sequence(lead, rest, mask, stops, state, torch.tensor(warm))
"""
START = "first - warm * burn_in"
SLIPS["cut"] = {
    "not mended": (START, "first"),
    "even where there is none": (START, "first - burn_in"),
    "episode's first state": (START, "max(0, first - burn_in)"),
    "from after": (START, f"{START} + 1"),
    "one step only": (START, "first and first - 1"),
    "blank state": (f"states[{START}]", "torch.zeros_like(states[0])"),
    "switched off": ("burn_in <= first", "False"),
    "only just fits": ("<= first", "< first"),
    "tensor of bools": ("torch.tensor(warm)", "warm"),
    "what `stack` makes": ("stack(rows[:burn_in])", "rows[:burn_in]"),
    "changed its argument `states`": ("    stops =", "    states.pop()\n    stops ="),
    UNNAMED: ("< end - first", "<= end - first"),
}

RIGHT["r2d2_loss"] = """
def answer(online, target, batch, weights, settings):
    q, old, s, real = unroll(online, batch), unroll(target, batch), batch.steps, batch.mask
    rest = s.terminated[1:], batch.truncated, settings.gamma, settings.n_step
    y = rescaled_targets(s.reward[1:], q[1:], old[1:], *rest).detach()
    delta = y - pick(q[:-1], s.action[1:])
    loss = (0.5 * weights * delta.square() * real).sum() / real.sum()
    return loss, delta.detach()
"""
EITHER_LOSS = {
    "actions are taken from one row": ("s.action[1:]", "s.action[:-1]"),
    "successors' rows": ("pick(q[:-1]", "pick(q[1:]"),
    "online network evaluates": ("unroll(target,", "unroll(online,"),
    "½": ("0.5 * ", ""),
    "weights are not used": ("weights * ", ""),
    "squared with": ("weights * ", "weights**2 * "),
    "padding counts": (" * real).sum() / real.sum()", ").mean()"),
    "in the divisor": (".sum() / real.sum()", ".mean()"),
    "a sum over": (" / real.sum()", ""),
    "each sequence first": (".sum() / real.sum()", ".sum(0).div(real.sum(0)).mean()"),
    "no gradient": ("return loss", "return loss.detach()"),
    "carry a gradient": ("delta.detach()", "delta"),
    "wrong sign": ("delta.detach()", "-delta.detach()"),
    "as a tensor": ("return loss", "return loss.item()"),
    "mask's shape": ("delta.detach()", "delta.detach()[real]"),
    "leave `backward`": ("    return", "    loss.backward()\n    return"),
    "freezes": ("unroll(target,", "unroll(target.requires_grad_(False),"),
    "changed its argument `batch.mask`": ("    return", "    real.fill_(False)\n    return"),
    "torch.float64": ("delta.detach()", "delta.detach().double()"),
    "not finite": ("delta.detach()", "delta.detach() / real"),
}
SLIPS["r2d2_loss"] = EITHER_LOSS | {
    "rewards are taken from one row": ("s.reward[1:]", "s.reward[:-1]"),
    "terminations are taken from one row": ("s.terminated[1:]", "s.terminated[:-1]"),
    "its own row": ("q[1:], old[1:]", "q[:-1], old[:-1]"),
    "roles": ("q[1:], old[1:]", "old[1:], q[1:]"),
    "flags": ("s.terminated[1:], batch.truncated", "batch.truncated, s.terminated[1:]"),
    "into the padding": ("batch.truncated", "torch.zeros_like(real)"),
    "through the targets": ("*rest).detach()", "*rest)"),
    "best action's": ("pick(q[:-1], s.action[1:])", "q[:-1].max(-1).values"),
    "burn-in is skipped": (
        "unroll(online, batch), unroll(target, batch)",
        "*(f(batch.steps[0], f.extras(batch.steps), batch.state)[0] for f in (online, target))",
    ),
}

RIGHT["visit"] = """
def answer(memory, observations, embed, k):
    found = nearest_distances(embed(observations), embed(memory.rows), memory.counts, k)
    memory.add(observations)
    return F.pad(found, (0, 2), value=torch.inf)
"""
ADD = "    memory.add(observations)\n"
ADD_FIRST = ADD, "", "    found =", f"{ADD}    found ="
SLIPS["visit"] = {
    "not mended": ADD_FIRST,
    "never remembered": (ADD, ""),
    "both before and after": ADD_FIRST[2:],
    "leaves k − 1": (*ADD_FIRST, "pad(found", "pad(found[:, 1:]"),
    "full ring": (*ADD_FIRST, "counts,", "counts - 1,"),
    "last filled row is left out": ("counts,", "counts - 1,"),
    "thrown away": (*ADD_FIRST, "pad(found", "pad(found.where(found > 0, torch.inf)"),
    "rows are not embedded": ("embed(memory.rows)", "memory.rows"),
    "embedding is remembered": ("add(observations)", "add(embed(observations))"),
    "2 finite distances at most": ("value=torch.inf", "value=1e9"),
}

RIGHT["actor_step"] = """
def answer(actors, q, states):
    chosen, out = actors.choose_actions(q), []
    seen, paid, terminated, truncated = actors.envs.step(chosen)
    bonus = actors.novelty.rewards(actors.memory, seen)
    for n in range(len(q)):
        builder, a, eps = actors.builders[n], int(chosen[n]), float(actors.epsilons[n])
        mu = 1 - eps + eps / len(q[n]) if a == q[n].argmax() else eps / len(q[n])
        arm, over = builder.steps[0].arm, truncated[n] or terminated[n]
        step = Step(seen[n], arm, a, mu, paid[n], bonus[n], terminated[n])
        out.extend(builder.add(step, states[n], over))
        if over:
            actors.results[n].append((arm, sum(s.reward for s in builder.steps)))
            actors.builders[n] = actors.begin(n)
    return out
"""
BEGIN = "            actors.builders[n] = actors.begin(n)\n"
SCORE = "    bonus = actors.novelty.rewards(actors.memory, seen)\n"
SLIPS["actor_step"] = {
    "only 1 − ε": (" + eps / len(q[n])", ""),
    "other actions only": (" + eps / len(q[n])", "", "len(q[n])", "(len(q[n]) - 1)"),
    "first actor's ε": ("epsilons[n]", "epsilons[0]"),
    "stored as a termination": ("bonus[n], terminated[n]", "bonus[n], over"),
    "time limit does not end": ("truncated[n] or ", ""),
    "not told of a time limit": ("states[n], over", "states[n], terminated[n]"),
    "rewards are swapped": ("paid[n], bonus[n]", "bonus[n], paid[n]"),
    "before the action": ("Step(seen[n]", "Step(builder.steps[-1].observation"),
    "old state": ("states[n]", "builder.states[-1]"),
    "only the last reward": ("sum(s.reward for s in builder.steps)", "paid[n]"),
    "includes the intrinsic": ("s.reward", "s.reward + s.intrinsic"),
    "before the result": (BEGIN, "", "if over:\n", f"if over:\n{BEGIN}"),
    "thrown away": ("actors.builders[n] = ", ""),
    "no new episode": (BEGIN, ""),
    "last actor's": ("out.extend(", "out = ("),
    "remembered twice": (SCORE, f"{SCORE}    actors.memory.add(torch.tensor(seen))\n"),
    "after a reset": (SCORE, "    bonus = paid\n", "    return", f"{SCORE}    return"),
    "`actors.novelty.rewards` once": (SCORE, 2 * SCORE),
    "as the NumPy array": ("memory, seen", "memory, torch.tensor(seen)"),
    "from `actors.choose_actions`": ("step(chosen)", "step(q.argmax(1))"),
    "`actors.choose_actions` once": ("actors.choose_actions(q)", "q.argmax(1)"),
    "flat list": ("extend", "append"),
    "its own row": ("states[n]", "states[n : n + 1]"),
    "`terminated` as torch.bool": ("bonus[n], terminated[n]", "bonus[n], int(terminated[n])"),
    "`action` as torch.int64": ("int(chosen[n])", "float(chosen[n])"),
    "keep those": ("results[n].append((", "results[n] = list(zip(*zip((", "steps)))", "steps)))))"),
    "one pair": ("append((arm, ", "append(("),
}

RIGHT["agent57_loss"] = """
def answer(online, target, batch, weights, settings):
    q, old, s, real = unroll(online, batch), unroll(target, batch), batch.steps, batch.mask
    beta, gamma = family(batch, settings)
    acts_on = mixed_q(q[:, :, 0], q[:, :, 1], beta.unsqueeze(1))
    y_e = retrace_targets(batch, gamma, s.reward[1:], acts_on, old[:, :, 0])
    y_i = retrace_targets(batch, gamma, s.intrinsic[1:], acts_on, old[:, :, 1])
    q_e, q_i = (pick(q[:-1][:, :, k], s.action[1:]) for k in (0, 1))
    both = (y_e - q_e) ** 2 + (y_i - q_i) ** 2
    delta = mixed_q(y_e, y_i, beta) - mixed_q(q_e, q_i, beta)
    loss = (0.5 * weights * both * real).sum() / real.sum()
    return loss, delta.detach()
"""
MIXED_ERROR = "mixed_q(y_e, y_i, beta) - mixed_q(q_e, q_i, beta)"
SLIPS["agent57_loss"] = EITHER_LOSS | {
    "mixed reward": ("s.reward[1:]", "(s.reward + beta * s.intrinsic)[1:]"),
    "intrinsic reward too": ("s.intrinsic", "beta * s.intrinsic"),
    "greedy on its own": (
        "reward[1:], acts_on",
        "reward[1:], q[:, :, 0]",
        "intrinsic[1:], acts_on",
        "intrinsic[1:], q[:, :, 1]",
    ),
    "on the target networks": ("q[:, :, 0], q[:, :, 1]", "*old.unbind(2)"),
    "has no β": ("beta.unsqueeze(1)", "1"),
    "same γ": ("    acts_on =", "    gamma = settings.gammas[0]\n    acts_on ="),
    "only the extrinsic": (" + (y_i - q_i) ** 2", ""),
    "only the intrinsic": ("(y_e - q_e) ** 2 + ", ""),
    "scaled by β": ("+ (y_i", "+ beta * (y_i"),
    "averaged": ("0.5 * ", "0.25 * "),
    "that of the mixture": ("* both", "* delta**2"),
    "extrinsic network's alone": (MIXED_ERROR, "y_e - q_e"),
    "subtract first": (MIXED_ERROR, "mixed_q(y_e - q_e, y_i - q_i, beta)"),
    "in rescaled units": (MIXED_ERROR, "y_e + beta * y_i - q_e - beta * q_i"),
}

RIGHT["window_of"] = """
def answer(results, size, count):
    kept = []
    for arm, value in results[::-1]:
        if len(kept) < size:
            kept.append([arm, value])
    return tuple(kept)
"""
ITS_OWN = "[each[0] for each in kept].count(arm)"
SLIPS["window_of"] = {
    "not mended": ("len(kept) < size", f"{ITS_OWN} < size // count"),
    "of its own": ("len(kept)", ITS_OWN),
    "equal share": ("len(kept) < size", f"{ITS_OWN} < size // count", "[::-1]", "[::-1][:size]"),
    "oldest": ("[::-1]", ""),
    "one arm's share": ("< size", "< size // count"),
    "too long": ("< size", "<= size"),
    "ever forgotten": ("len(kept) < size", "True"),
    "not yet full": ("[::-1]", "[len(results) - size :]"),
    "changed its argument": ("    return", "    del results[:-size]\n    return"),
    "Return a list": ("tuple(kept)", "iter(kept)"),
}
