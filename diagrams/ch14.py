"""Chapter 14: Never Give Up."""

import numpy as np

from diagrams.ch11 import recurrent_network
from diagrams.style import BLUE, GREEN, GREY, ORANGE, PINK, Canvas, Point, tint


def reward() -> Canvas:
    canvas = Canvas(424)
    canvas.panel(112, 8, 596, 112, "inverse model")
    classifier = canvas.box(400, 68, 90, 64, "classifier")
    embedding = canvas.box(232, 68, 100, 64, "embedding\n$e$")
    for along, state in ((-17, "s"), (17, "s'")):
        start = canvas.value(141, 68 + along, 36, 27, f"${state}$")
        canvas.arrow(start.right(), embedding.left(along))
        canvas.arrow(embedding.right(along), classifier.left(along))
        canvas.note(317, 57 + along, f"$e({state})$")
    canvas.chain(classifier, canvas.value(534, 68, 100, 32, "action $a$"))

    canvas.panel(112, 140, 596, 290, "episodic")
    same_embedding = canvas.box(176, 254, 100, 48, "embedding\n$e$")
    neighbours = canvas.box(308, 254, 100, 48, "$k$ nearest\nneighbours", GREY)
    kernel = canvas.box(421, 254, 66, 48, "kernel", GREY)
    episodic = canvas.value(534, 254, 100, 44, "episodic\nreward", ORANGE)
    memory = canvas.box(208, 194, 164, 44, "episodic memory", GREEN, "emptied each episode")
    remembered = canvas.box(362, 182, 100, 48, "embedding\n$e$")
    canvas.chain(same_embedding, neighbours, kernel, episodic)
    canvas.arrow(memory.right(), remembered.left(memory.y - remembered.y))
    canvas.arrow(remembered.bottom(-26), neighbours.top(28))
    canvas.arrow(embedding.bottom(), (embedding.x, 126), (362, 126), remembered.top(), dashed=True)
    canvas.note(370, 126, "trains the one embedding", "left")

    canvas.panel(112, 300, 596, 416, "lifelong: RND")
    predictor = canvas.box(252, 346, 180, 30, "predictor")
    frozen = canvas.box(252, 388, 180, 30, "frozen random network", GREY)
    error = canvas.box(421, 367, 66, 72, "error", GREY)
    lifelong = canvas.value(534, 367, 100, 44, "multiplier,\n1 to 5", ORANGE)
    canvas.chain(error, lifelong)

    observation = canvas.value(55, 308, 96, 66, "next\nobservation\n$s'$")
    canvas.arrow(observation.top(), (observation.x, memory.y), memory.left())
    canvas.arrow(canvas.fork(observation.x, 254), same_embedding.left())
    canvas.line(observation.bottom(), (observation.x, 367), (134, 367))
    for each in (predictor, frozen):
        canvas.arrow(canvas.fork(134, 367), (134, each.y), each.left())
        canvas.arrow(each.right(), error.left(each.y - error.y))

    product = canvas.junction(622, 254, "×")
    canvas.chain(episodic, product)
    canvas.arrow(lifelong.right(), (product.x, lifelong.y), product.bottom())
    result = canvas.value(652, 180, 80, 66, "intrinsic\nreward\n$r^i$", ORANGE)
    canvas.arrow(product.right(), (result.x, product.y), result.bottom())
    return canvas


def network() -> Canvas:
    canvas = Canvas(358)
    new = ("$h$(last intrinsic reward)", "arm $j$, one-hot")
    recurrent_network(canvas, "$h(Q)$ of arm $j$", 132, new)
    words = "learns from $r + \\beta_j\\, r^i$\nwith discount $\\gamma_j$"
    canvas.text(624, 302, words)
    canvas.value(250, 325, 26, 16, "", ORANGE)
    canvas.note(270, 325, "new in this chapter", "left")
    return canvas


def retrace() -> Canvas:
    canvas = Canvas(292)
    places = (196, 338, 480, 622)
    colours = (GREEN, BLUE, ORANGE, PINK)
    traces = (1.0, 0.95, 0.07, 0.95)  # the first step's is never used
    thickness, floor, bend, end = 24.0, 216.0, 22.0, 122.0

    def kept(source: int, x: float) -> float:
        """The thickness at `x` of the stream from one step's error, after the hops so far."""
        share = 1.0
        for step in range(1, source + 1):
            passed = np.clip((places[step] - 48 - x) / 46, 0, 1)
            share *= 1 + (traces[step] - 1) * passed**2 * (3 - 2 * passed)
        return thickness * share

    def level(source: int, x: float) -> float:
        """Where the top of that stream is. The streams of later steps lie under it."""
        return floor - sum(kept(each, x) for each in range(source, len(places)))

    def corner(x: float, y: float, radius: float) -> list[Point]:
        angles = np.linspace(0, np.pi / 2, 20)
        return [(x + radius * np.cos(angle), y + radius * np.sin(angle)) for angle in angles]

    steps = []
    for step, (x, colour) in enumerate(zip(places, colours, strict=True)):
        start = x - thickness / 2 - bend
        centre = level(step, start) - bend
        along = np.linspace(start, end, 300)
        upper = corner(start, centre, bend) + [(at, level(step, at)) for at in along]
        lower = corner(start, centre, bend + thickness)
        lower += [(at, level(step + 1, at)) for at in along]
        outline = [(x - thickness / 2, 100), *upper, *lower[::-1], (x + thickness / 2, 100)]
        canvas.polygon(outline, tint(colour, 0.75))
        error = canvas.value(x, 100, 52, 30, f"$\\delta_{step}$", colour)

        is_random = traces[step] < 0.5
        kind = "random action" if is_random else "greedy action"
        words = f"$s_{step},\\ a_{step}$"
        steps.append(canvas.box(x, 36, 108, 50, words, colour if is_random else GREY, kind))
        canvas.arrow(steps[-1].bottom(), error.top())
        if step:
            canvas.arrow((x - 42, floor + 14), (x - 100, floor + 14))
            canvas.text(x - 71, floor + 33, f"× $\\gamma\\, c_{step}$")
            size = "is small" if is_random else f"≈ {traces[step]}"
            canvas.text(x - 71, floor + 56, f"$c_{step}$ {size}")
    canvas.chain(*steps)
    canvas.text(158, 100, "TD errors", align="right")

    top = level(0, end)
    middle = (top + floor) / 2
    canvas.polygon([(end + 0.5, top - 9), (end + 0.5, floor + 9), (end - 22, middle)], GREY)
    canvas.value(53, middle, 90, 62, "target for\n$Q(s_0, a_0)$")
    canvas.text(8, floor + 56, "$c = \\lambda\\, \\min(1,\\ \\pi / \\mu)$", align="left")
    return canvas


DIAGRAMS = (reward, network, retrace)
