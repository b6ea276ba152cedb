"""Chapter 10: options and the option-critic."""

import itertools

from diagrams.style import BLUE, GREEN, INK, ORANGE, Box, Canvas


def time_line() -> Canvas:
    canvas = Canvas(214)
    places, decisions = [150 + 64 * step for step in range(9)], (0, 3, 4, 8)

    def state(step: int, y: float, decides: bool) -> Box:
        box = Box(places[step], y, 14, 14)
        canvas.shape(box, INK if decides else "white", INK, radius=7)
        return box

    for y, words in ((30, "MDP"), (104, "options\nin the MDP"), (178, "SMDP")):
        canvas.text(14, y, words, align="left", bold=True)
    canvas.chain(*(state(step, 30, True) for step in range(len(places))))
    spans = zip(itertools.pairwise(decisions), (BLUE, ORANGE, GREEN), strict=True)
    for number, ((first, last), colour) in enumerate(spans, start=1):
        for step in range(first, last):
            ends = (state(each, 104, each in decisions) for each in (step, step + 1))
            canvas.arrow(next(ends).right(), next(ends).left(), colour=colour)
        canvas.arrow(state(first, 178, True).right(), state(last, 178, True).left(), colour=colour)
        middle = (places[first] + places[last]) / 2
        canvas.note(middle, 82, f"option {number}")
        canvas.note(middle, 160, f"$k = {last - first}$")
        canvas.note(middle, 198, f"$\\gamma^{last - first}$")
    return canvas


def backup() -> Canvas:
    canvas = Canvas(268)
    start = canvas.box(62, 110, 108, 56, "$Q(s, \\omega)$", BLUE, "$\\omega$ is running")
    arrival = canvas.box(262, 110, 128, 56, "$U(s', \\omega) = 1.44$", ORANGE, "toss the coin")
    canvas.chain(start, arrival)
    canvas.note(157, 96, "$a \\sim \\pi_\\omega$")
    canvas.note(157, 124, "reward $r$")

    choice = canvas.box(424, 190, 116, 56, "$V(s') = 2.75$", GREEN, "a fresh choice")
    same = canvas.box(624, 40, 136, 56, "$Q(s', \\omega) = 1$", BLUE, "the same option")
    other = canvas.box(624, 228, 136, 56, "$Q(s', \\omega') = 3$", BLUE, "the other option")
    canvas.arrow(arrival.top(), (arrival.x, same.y), same.left())
    canvas.note(400, 26, "goes on: $1 - \\beta_\\omega(s') = 3/4$")
    canvas.arrow(arrival.bottom(), (arrival.x, choice.y), choice.left())
    canvas.note(252, 172, "stops: $\\beta_\\omega(s') = 1/4$", "right")
    canvas.line(choice.right(), (514, choice.y))
    canvas.arrow(canvas.fork(514, choice.y), (514, 130), (same.x, 130), same.bottom())
    canvas.arrow((514, choice.y), (514, other.y), other.left())
    canvas.note(568, 117, "1/8")
    canvas.note(528, 244, "7/8")
    return canvas


def network() -> Canvas:
    canvas = Canvas(250)
    observation = canvas.value(56, 112, 100, 34, "observation")
    critic = canvas.box(176, 44, 92, 50, "critic's\ntrunk", BLUE)
    actor = canvas.box(176, 168, 92, 50, "actor's\ntrunk", GREEN)
    canvas.arrow(observation.top(), (observation.x, critic.y), critic.left())
    canvas.arrow(observation.bottom(), (observation.x, actor.y), actor.left())
    canvas.line(actor.right(), (246, actor.y))
    heads = (
        (44, "common + own", "$Q(s, \\omega)$", "[O]", "chooses options,\nand judges", BLUE),
        (128, "common + own", "logits of $\\pi_\\omega$", "[O, A]", "chooses actions", GREEN),
        (208, "own, sigmoid", "$\\beta_\\omega(s)$", "[O]", "stops options", ORANGE),
    )
    for y, how, name, shape, use, colour in heads:
        head = canvas.box(338, y, 124, 50, "linear head", colour, how)
        canvas.chain(head, canvas.value(502, y, 144, 34, f"{name}  {shape}", colour))
        canvas.note(584, y, use, "left")
        if y == critic.y:
            canvas.chain(critic, head)
        else:
            canvas.arrow(canvas.fork(246, actor.y), (246, y), head.left())
    return canvas


DIAGRAMS = (time_line, backup, network)
