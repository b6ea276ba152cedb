"""Chapter 15: Agent57."""

import math
import statistics

from diagrams.style import BLUE, GREEN, GREY, INK, ORANGE, Box, Canvas, tint


def networks() -> Canvas:
    canvas = Canvas(380)
    middle = 190
    inputs = canvas.value(66, middle, 116, 32, "same inputs")
    mixture = canvas.box(392, middle, 128, 50, "$h(Q_e + \\beta_j\\, Q_i)$", GREEN, "mixture")
    policy = canvas.value(542, middle, 112, 36, "one policy $\\pi$", GREEN)
    canvas.chain(mixture, policy, canvas.box(658, middle, 72, 50, "actor", GREY, "own ε"))

    halves = ((-1, "extrinsic", "e", "r", BLUE), (1, "intrinsic", "i", "r^i", ORANGE))
    for side, name, letter, paid, colour in halves:
        y = middle + 86 * side
        inner, outer = (Box.bottom, Box.top) if side < 0 else (Box.top, Box.bottom)
        canvas.panel(44, y - 56, 334, y + 56, f"{name} network")
        encoder = canvas.box(94, y, 76, 46, "encoder", colour)
        lstm = canvas.box(188, y, 62, 46, "LSTM", colour)
        head = canvas.box(283, y, 78, 46, "dueling\nhead", colour)
        output = canvas.value(mixture.x, y, 68, 32, f"$h(Q_{letter})$", colour)
        canvas.arrow(outer(inputs, -42), (24, y), encoder.left())
        canvas.chain(encoder, lstm, head, output)
        loop = y + 45
        canvas.arrow(lstm.bottom(16), (lstm.x + 16, loop), (lstm.x - 16, loop), lstm.bottom(-16))
        canvas.note(lstm.x + 24, loop - 6, "its own state", "left")
        canvas.arrow(inner(output), outer(mixture))

        target = canvas.box(policy.x, y, 120, 46, f"{name}\nRetrace target", colour)
        canvas.arrow(outer(policy), inner(target))
        canvas.arrow(target.left(), output.right(), dashed=True)
        canvas.note(456, y - 12, "trains")
        canvas.arrow(canvas.value(658, y, 44, 32, f"${paid}$", colour).left(), target.right())
        copy = canvas.box(policy.x, y + 72 * side, 190, 34, f"{name} target network", colour)
        canvas.arrow(inner(copy), outer(target))
    return canvas


def bandit() -> Canvas:
    episodes, window = [(0, 10), (1, 0), (0, 1), (0, 0), (1, 0.4)], 3
    colours = (BLUE, ORANGE)
    canvas = Canvas(262)
    places = [56 + 112 * index for index in range(len(episodes))]
    edges = (places[-window] - 57, 8, places[-1] + 57, 106)
    canvas.panel(*edges, f"sliding window: the last {window} episodes")
    canvas.note((places[0] + places[1]) / 2, 23, "forgotten")
    for index, (x, (arm, earned)) in enumerate(zip(places, episodes, strict=True)):
        strength = 1 if index >= len(episodes) - window else 0.35
        fill, edge = tint(colours[arm], 0.16 * strength), tint(colours[arm], strength)
        canvas.shape(Box(x, 66, 94, 54), fill, edge)
        canvas.text(x, 66, f"arm {arm}\nreturn {earned}", tint(INK, max(strength, 0.5)))

    left, unit, scores = 64, 220, []
    for arm, colour in enumerate(colours):
        returns = [earned for each, earned in episodes[-window:] if each == arm]
        mean, bonus = statistics.mean(returns), math.sqrt(1 / len(returns))
        scores.append(mean + bonus)
        y = 172 + 54 * arm
        canvas.text(9, y, f"arm {arm}", align="left")
        earned_bar = Box(left + unit * mean / 2, y, unit * mean, 38)
        bonus_bar = Box(left + unit * (mean + bonus / 2), y, unit * bonus, 38)
        canvas.shape(bonus_bar, "white", colour, radius=0, dashed=True)
        canvas.shape(earned_bar, tint(colour, 0.3), colour, radius=0)
        canvas.text(earned_bar.x, y, f"{mean:g}")
        canvas.text(bonus_bar.x, y, f"$\\sqrt{{1/{len(returns)}}}$")
        canvas.text(388, y, f"= {scores[-1]:.2f}", align="left")
    canvas.note(left + 55, 139, "mean return")
    canvas.note(left + 188, 139, "+ bonus")
    canvas.note(420, 139, "score")

    best = scores.index(max(scores))
    y = 172 + 54 * best
    following = Box(640, 66, 94, 54)
    canvas.shape(following, "white", colours[best], dashed=True)
    canvas.text(following.x, following.y, f"arm {best}", bold=True)
    canvas.note(following.x, 23, "next episode")
    canvas.arrow((452, y), (following.x, y), following.bottom())
    canvas.note(544, y - 13, "the highest score")
    return canvas


def system() -> Canvas:
    r2d2, ngu, agent57 = BLUE, ORANGE, GREEN
    canvas = Canvas(506)
    actor = canvas.panel(8, 18, 682, 294, "each actor", copies=3)
    chooser = canvas.box(60, 104, 80, 50, "bandit", agent57)
    both = canvas.box(278, 104, 124, 50, "two networks\n$Q_e$ and $Q_i$", agent57)
    greedy = canvas.box(424, 104, 88, 50, "ε-greedy", r2d2)
    env = canvas.box(600, 104, 136, 50, "environment", GREY)
    canvas.chain(chooser, both, greedy, env)
    canvas.note(158, 92, "arm $j$")
    canvas.note(158, 125, "at an episode's\nstart")
    canvas.note(498, 92, "action")
    canvas.arrow(env.top(), (env.x, 54), (chooser.x, 54), chooser.top())
    canvas.note(350, 42, "extrinsic return, at the episode's end")

    builder = canvas.box(env.x, 234, 136, 50, "sequence builder", r2d2)
    memory = canvas.box(320, 202, 140, 34, "episodic memory", ngu)
    rnd = canvas.box(320, 266, 140, 34, "RND (chapter 12)", ngu)
    product = canvas.junction(430, builder.y, "×")
    canvas.arrow(env.bottom(), builder.top())
    canvas.note(env.x + 8, 164, "step, with\nreward $r$", "left")
    canvas.arrow(canvas.fork(env.x, 164), (220, 164), (220, rnd.y), rnd.left())
    canvas.note(440, 152, "observation")
    canvas.arrow(canvas.fork(both.x, 164), both.bottom())
    canvas.arrow(canvas.fork(220, memory.y), memory.left())
    canvas.arrow(memory.right(), (product.x, memory.y), product.top())
    canvas.arrow(rnd.right(), (product.x, rnd.y), product.bottom())
    canvas.chain(product, builder)
    canvas.note(484, 222, "$r^i$")

    replay = canvas.box(env.x, 396, 148, 84, "prioritised replay", r2d2, "$r$ and $r^i$ kept apart")
    canvas.arrow(builder.bottom(), replay.top())
    canvas.note(env.x + 8, 322, "sequences", "left")
    learner = canvas.panel(8, 338, 412, 454, "the learner trains")
    canvas.box(54, 404, 68, 60, "$Q_e$", agent57)
    canvas.box(132, 404, 68, 60, "$Q_i$", agent57)
    canvas.box(230, 404, 108, 60, "embedding", ngu)
    canvas.box(347, 404, 106, 60, "RND's\npredictor", ngu)
    canvas.arrow(replay.left(-18), learner.right(-18))
    canvas.note(469, 366, "batches")
    canvas.arrow(learner.right(18), replay.left(18), dashed=True)
    canvas.note(469, 427, "new priorities")
    canvas.arrow(learner.top(), actor.bottom(learner.x - actor.x), dashed=True)
    canvas.note(learner.x + 8, 317, "weights", "left")

    key = ((r2d2, "chapter 11: R2D2"), (ngu, "chapter 14: NGU"), (agent57, "chapter 15: Agent57"))
    for index, (colour, words) in enumerate(key):
        canvas.box(124 + 160 * index, 482, 22, 18, "", colour)
        canvas.note(142 + 160 * index, 482, words, "left")
    return canvas


DIAGRAMS = (networks, bandit, system)
