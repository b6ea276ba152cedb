"""The chapters' diagrams, and the command that draws and embeds them."""

import base64
import copy
import io
import re
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image

from diagrams import build, style
from rl_book.classroom.course import make_assignment
from rl_book.exercises.handouts import make_handout
from tests.book.running import each_chapter, read
from website.build import detach

CAPTION = r"> \*\*Diagram (\d+\.\d+)\."
# Brackets and dollars in alt text are taken for links and mathematics by some viewers.
DIAGRAM = re.compile(
    rf"^!\[([^][$\n]*)\]\(attachment:[^)]+\)\n\n{CAPTION} [^\n]+?\*\* \S", re.MULTILINE
)
REBUILD = "Run python diagrams/build.py."


def faults(notebook, chapter):
    numbers = []
    for cell in notebook.cells:
        if cell.cell_type != "markdown":
            continue
        cited, attached = build.CITATION.findall(cell.source), cell.get("attachments", {})
        found = DIAGRAM.findall(cell.source)
        if not len(cited) == len(found) == len(re.findall(CAPTION, cell.source)):
            yield (
                f"Cell {cell.id} needs ![alt text without brackets or dollars](attachment:NAME.png)"
                ", a blank line, and then > **Diagram N.M. Title.** caption"
            )
        for alt, number in found:
            numbers.append(number)
            if len(alt.split()) <= 10:
                yield f"Diagram {number} needs more than ten words of alt text."
        for name in cited:
            if name not in build.catalogue():
                yield f"{name} has no source in diagrams/."
            elif name not in attached:
                yield f"{name} is not attached. {REBUILD}"
            elif build.stamp(attached[name]) != build.fingerprint(name):
                yield f"{name} is stale. {REBUILD}"
        for name in set(attached) - set(cited):
            yield f"{name} is attached to a cell that does not cite it."
    if numbers != [f"{chapter}.{number + 1}" for number in range(len(numbers))]:
        yield f"The diagrams are numbered {numbers}. Count from {chapter}.1."


def attachments(notebook):
    return [cell.attachments for cell in notebook.cells if cell.get("attachments")]


@each_chapter
def test_its_diagrams_are_described_numbered_attached_and_fresh(path):
    assert list(faults(read(path), int(path.name[:2]))) == []


@each_chapter
def test_its_diagrams_survive_in_a_handout_and_an_assignment(path):
    chapter = read(path)
    for derived in (make_handout(chapter), make_assignment(chapter)):
        assert attachments(derived) == attachments(chapter)
        assert list(faults(derived, int(path.name[:2]))) == []


@pytest.mark.parametrize("name", build.catalogue())
def test_a_diagram_is_small_opaque_and_inside_its_white_margin(name):
    png = build.draw(name)
    assert len(png) < 35_000
    image = Image.open(io.BytesIO(png)).convert("RGBA")
    assert image.width == style.WIDTH * style.SCALE
    assert image.getchannel("A").getextrema() == (255, 255)
    image.paste("white", (4, 4, image.width - 4, image.height - 4))
    assert image.getcolors() == [(image.width * image.height, (255, 255, 255, 255))]


NAME = "11-system.png"
ALT = "Actors send sequences to a replay, from which a learner draws its batches."
SOURCE = f"Naïve ε.\n\n![{ALT}](attachment:{NAME})\n\n> **Diagram 11.1. The system.** Its parts."


@pytest.fixture
def draft(tmp_path):
    """A notebook that cites a diagram, and does not hold it yet."""
    cells = [new_markdown_cell(SOURCE), new_code_cell("'](attachment:code.png)'")]
    nbformat.write(new_notebook(cells=cells), tmp_path / "draft.ipynb")
    return tmp_path / "draft.ipynb"


@pytest.fixture
def built(draft):
    build.embed(draft)
    return read(draft)


def test_the_command_adds_the_attachment_and_nothing_else(draft, capsys):
    before = draft.read_text("utf-8")
    assert list(faults(read(draft), 11)) == [f"{NAME} is not attached. {REBUILD}"]
    build.main([str(draft), str(draft)])
    assert capsys.readouterr().out.split()[::2] == ["updated", "unchanged"]
    notebook = read(draft)
    assert list(faults(notebook, 11)) == []
    assert draft.read_text("utf-8") == nbformat.writes(notebook) + "\n"
    del notebook.cells[0]["attachments"]
    assert nbformat.writes(notebook) + "\n" == before
    assert list(draft.parent.iterdir()) == [draft]


def test_the_command_drops_its_own_uncited_picture_and_keeps_another(draft, built):
    built.cells[0].source = "No diagram."
    built.cells[0].attachments["photo.png"] = {"image/png": "AAAA"}
    nbformat.write(built, draft)
    build.embed(draft)
    assert list(read(draft).cells[0].attachments) == ["photo.png"]


def test_the_command_explains_an_unknown_name_and_writes_nothing(draft):
    text = draft.read_text("utf-8").replace(NAME, "11-sistem.png")
    draft.write_text(text, "utf-8")
    with pytest.raises(SystemExit, match=rf"draft.ipynb cites attachment:11-sistem.png.*{NAME}"):
        build.main([str(draft)])
    assert draft.read_text("utf-8") == text


def test_the_command_explains_a_path_that_it_cannot_use(draft):
    with pytest.raises(SystemExit, match="Cannot read"):
        build.main([str(draft.with_name("missing.ipynb"))])
    with pytest.raises(SystemExit, match="is not a notebook"):
        build.main([__file__])
    with pytest.raises(SystemExit, match="Cannot write"):
        build.main(["--png", str(draft)])


def test_the_command_writes_a_folder_of_pictures(tmp_path, capsys):
    build.main(["--png", str(tmp_path / "new")])
    assert {path.name for path in (tmp_path / "new").iterdir()} == set(build.catalogue())
    assert ".ipynb" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("11.1", "11.2", "numbered ['11.2']"),
        ("11.1", "12.1", "numbered ['12.1']"),
        (ALT, "The system.", "more than ten words"),
        ("Actors", "$N$ actors", "without brackets or dollars"),
        ("\n\n>", "\n>", "a blank line"),
        ("> **Diagram", "> **Figure", "a blank line"),
        (NAME, "11-sistem.png", "has no source"),
        (NAME, "11-network.png", "is not attached"),
        (NAME, "11-network.png", "does not cite it"),
    ],
)
def test_each_fault_is_found(built, old, new, fault):
    built.cells[0].source = SOURCE.replace(old, new)
    assert fault in " ".join(faults(built, 11))


@pytest.mark.parametrize(
    ("edited", "stale"),
    [("ch11.py", {"11", "14"}), ("ch15.py", {"15"}), ("style.py", {"11", "14", "15"})],
)
def test_an_edit_makes_stale_the_diagrams_that_it_could_change(
    built, edited, stale, tmp_path, monkeypatch
):
    before = {name: build.fingerprint(name) for name in (NAME, "14-network.png", "15-system.png")}
    monkeypatch.setattr(build, "HERE", shutil.copytree(build.HERE, tmp_path / "diagrams"))
    with (build.HERE / edited).open("a") as file:
        file.write("EDITED = True\n")
    assert {name[:2] for name in before if build.fingerprint(name) != before[name]} == stale
    assert list(faults(built, 11)) == [f"{NAME} is stale. {REBUILD}"] * ("11" in stale)


def test_a_change_of_palette_makes_a_diagram_stale(built, monkeypatch):
    monkeypatch.setattr(style, "BLUE", "#0000FF")
    assert list(faults(built, 11)) == [f"{NAME} is stale. {REBUILD}"]


@pytest.mark.parametrize("derive", [make_handout, make_assignment])
def test_a_derived_notebook_keeps_the_picture(built, derive):
    assert attachments(derive(copy.deepcopy(built))) == attachments(built) != []


def test_the_site_gets_the_picture_as_a_file_with_its_alt_text(built, tmp_path):
    png = base64.b64decode(built.cells[0].attachments[NAME]["image/png"])
    detach(built, tmp_path)
    assert f"![{ALT}](diagram-{NAME})" in built.cells[0].source
    assert (tmp_path / f"diagram-{NAME}").read_bytes() == png
