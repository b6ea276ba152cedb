"""Chapter 12: curiosity and random network distillation."""

from diagrams.style import BLUE, GREY, ORANGE, Canvas


def returns() -> Canvas:
    canvas = Canvas(268)
    canvas.panel(8, 8, 392, 160, "one episode")
    canvas.panel(402, 8, 692, 160, "the next")
    first = [canvas.value(48 + 96 * t, 84, 48, 32, f"$s_{t}$") for t in range(3)]
    after = canvas.value(344, 84, 68, 32, "after", BLUE)
    onward = canvas.value(456, 84, 80, 32, "onward", ORANGE)
    second = [
        onward,
        *(canvas.value(x, 84, 48, 32, name) for x, name in ((568, "$s_4$"), (660, "$s_5$"))),
    ]
    canvas.chain(*first, after)
    canvas.chain(*second)
    canvas.note(onward.x, 116, "is $s_3$")
    canvas.note(after.x, 116, "is the last")
    for t, x in enumerate((96, 192, 287, 520, 614)):
        canvas.text(x, 58, f"$r_{t}$")
        canvas.text(x, 138, f"$r^i_{t}$")

    canvas.arrow((48, 196), (after.x, 196), colour=BLUE)
    canvas.line((after.x, 186), (after.x, 206), colour=BLUE)
    canvas.note(48, 181, "extrinsic return, with $\\gamma$: stops", "left")
    canvas.arrow((48, 246), (684, 246), colour=ORANGE)
    canvas.note(48, 231, "intrinsic return, with $\\gamma_i$: runs on", "left")
    return canvas


def distillation() -> Canvas:
    canvas = Canvas(196)
    middle = 120
    observation = canvas.value(28, middle, 44, 32, "$s'$")
    whiten = canvas.box(118, middle, 92, 56, "whiten", GREY, "and clip")
    predictor = canvas.box(282, 76, 156, 52, "predictor $\\hat g$", BLUE, "learns")
    frozen = canvas.box(282, 164, 156, 52, "random network $g$", GREY, "frozen")
    error = canvas.box(436, middle, 104, 140, "mean\nsquared\ndifference", GREY)
    scale = canvas.box(566, middle, 112, 70, "scale", GREY, "by the spread\nof past sums")
    canvas.chain(observation, whiten)
    canvas.line(whiten.right(), (182, middle))
    for network in (predictor, frozen):
        canvas.arrow(canvas.fork(182, middle), (182, network.y), network.left())
        canvas.arrow(network.right(), error.left(network.y - middle))
    canvas.chain(error, scale, canvas.value(671, middle, 46, 34, "$r^i$", ORANGE))
    canvas.arrow(error.top(), (error.x, 24), (predictor.x, 24), predictor.top(), dashed=True)
    canvas.note(359, 12, "trains")
    return canvas


DIAGRAMS = (returns, distillation)
