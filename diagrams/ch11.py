"""Chapter 11: DRQN and R2D2."""

from collections.abc import Sequence

from diagrams.style import BLUE, GREEN, GREY, INK, ORANGE, Box, Canvas, tint

EXTRAS = ("last action, one-hot", "$h$(last reward)")


def recurrent_network(
    canvas: Canvas, output: str, width: int, new_extras: Sequence[str] = ()
) -> None:
    """R2D2's network. Chapter 14 draws it again, with more extras."""
    y = 135
    observation = canvas.value(57, 58, 98, 46, "observation\n$o_t$")
    encoder = canvas.box(57, y, 78, 52, "encoder", note="dense")
    first_join = canvas.junction(211, y, "join")
    lstm = canvas.box(282, y, 64, 52, "LSTM")
    second_join = canvas.junction(354, y, "join")
    mixer = canvas.box(425, y, 62, 52, "mixer", note="dense")
    canvas.arrow(observation.bottom(), encoder.top())
    canvas.chain(encoder, first_join, lstm, second_join, mixer)
    canvas.note(130, y - 12, "features")
    canvas.arrow(canvas.fork(166, y), (166, 28), (second_join.x, 28), second_join.top())
    canvas.note(260, 16, "the features also skip the LSTM")

    canvas.arrow(canvas.value(lstm.x, 66, 62, 30, "$m_{t-1}$").bottom(), lstm.top())
    canvas.arrow(lstm.bottom(), canvas.value(lstm.x, 204, 62, 30, "$m_t$").top())
    canvas.note(lstm.x, 233, "recurrent state")

    extras = [*EXTRAS, *new_extras]
    canvas.panel(8, 184, 198, 216 + 33 * len(extras), "extras")
    for index, words in enumerate(extras):
        colour = ORANGE if words in new_extras else GREY
        extra = canvas.value(103, 226 + 33 * index, 176, 27, words, colour)
        canvas.line(extra.right(), (first_join.x, extra.y), (first_join.x, 190))
    canvas.arrow((first_join.x, 190), first_join.bottom())

    canvas.panel(470, 28, 692, 222, "dueling head")
    value = canvas.box(560, y - 56, 116, 36, "value $V$")
    advantages = canvas.box(560, y + 56, 116, 36, "advantages $A$")
    total = canvas.box(614, y, 136, 36, "$V + A$ − mean $A$", GREY)
    canvas.line(mixer.right(), (483, y))
    for stream, entry in ((value, total.top(22)), (advantages, total.bottom(22))):
        canvas.arrow(canvas.fork(483, y), (483, stream.y), stream.left())
        canvas.arrow(stream.right(), (entry[0], stream.y), entry)
    result = canvas.value(692 - width / 2, 259, width, 32, output, GREEN)
    canvas.arrow(total.bottom(50), result.top(total.x + 50 - result.x))


def network() -> Canvas:
    canvas = Canvas(292)
    recurrent_network(canvas, "$h(Q)$", 56)
    return canvas


def sequences() -> Canvas:
    last_row, trained, overlap, burn_in = 11, 4, 2, 2
    looks = {
        "burn-in": (tint(BLUE, 0.16), BLUE, INK),
        "trained": (BLUE, BLUE, "white"),
        "successor": (tint(GREEN, 0.3), GREEN, INK),
        "padding": ("white", tint(GREY, 0.7), INK),
        "episode": (tint(GREY, 0.1), GREY, INK),
    }
    canvas = Canvas(330)

    def across(row: float) -> float:
        return 192 + 40 * row

    def cell(box: Box, role: str, words: str = "") -> None:
        fill, edge, ink = looks[role]
        canvas.shape(box, fill, edge, radius=4, dashed=role == "padding")
        canvas.text(box.x, box.y, words, ink)

    def stored_state(x: float, y: float) -> None:
        canvas.polygon([(x - 8, y), (x, y - 10), (x + 8, y), (x, y + 10)], ORANGE, INK)

    canvas.text(8, 44, "the episode's rows", align="left")
    canvas.note(across(0), 17, "reset")
    canvas.note(across(last_row), 17, "end")
    for row in range(last_row + 1):
        cell(Box(across(row), 44, 35, 28), "episode", str(row))

    for index, first in enumerate(range(0, last_row - overlap, trained - overlap)):
        y = 96 + 38 * index
        successor = min(first + trained, last_row)
        canvas.text(8, y, f"sequence {index + 1}", align="left")
        for row in range(first - burn_in, first + trained + 1):
            box = Box(across(row), y, 35, 28)
            if not 0 <= row <= successor:
                cell(box, "padding")
            elif row == successor:
                cell(box, "successor", str(row))
            else:
                cell(box, "burn-in" if row < first else "trained", str(row))
        stored_state(across(max(first - burn_in, 0) - 0.5), y)

    canvas.line((8, 278), (692, 278), colour=tint(GREY, 0.3))
    for x, role in ((20, "burn-in"), (116, "trained"), (212, "successor"), (378, "padding")):
        cell(Box(x, 303, 22, 18), role)
        words = "successor: only\nfor the target" if role == "successor" else role
        canvas.note(x + 18, 303, words, "left")
    stored_state(486, 303)
    canvas.note(502, 303, "stored recurrent state, from\njust before the first real row", "left")
    return canvas


def system() -> Canvas:
    canvas = Canvas(290)
    actors = canvas.panel(8, 22, 168, 236, "$N$ actors", copies=3)
    env = canvas.box(88, 70, 136, 34, "environment", GREY)
    policy = canvas.box(88, 134, 136, 46, "network", note="with its own ε")
    builder = canvas.box(88, 203, 136, 38, "sequence builder", GREY)
    canvas.arrow(env.bottom(-22), policy.top(-22))
    canvas.arrow(policy.top(22), env.bottom(22))
    canvas.note(58, 99, "$o, r$", "right")
    canvas.note(119, 99, "$a$", "left")
    canvas.arrow(policy.bottom(), builder.top())

    replay = canvas.box(348, 134, 104, 110, "prioritised\nreplay", GREEN)
    canvas.arrow(builder.right(), (200, builder.y), (200, replay.y), replay.left())
    canvas.note(240, 105, "sequences,\nwith first\npriorities")

    learner = canvas.panel(532, 22, 692, 236, "learner")
    online = canvas.box(612, 88, 136, 46, "online network")
    target = canvas.box(612, 182, 136, 46, "target network")
    canvas.arrow(online.bottom(), target.top(), dashed=True)
    canvas.note(620, 133, "copy", "left")
    canvas.arrow(replay.right(-28), (learner.left()[0], 106))
    canvas.note(466, 77, "batches, with\nimportance\nweights")
    canvas.arrow((learner.left()[0], 162), replay.right(28), dashed=True)
    canvas.note(466, 176, "new priorities")
    canvas.arrow(learner.bottom(), (learner.x, 274), (actors.x, 274), actors.bottom(), dashed=True)
    canvas.note(350, 261, "the online network's weights")
    return canvas


DIAGRAMS = (network, sequences, system)
