"""Draw the diagrams that notebooks cite, and embed them as attachments of the citing cells.

A markdown cell cites the function `network` of diagrams/ch11.py with
![alt text](attachment:11-network.png)
"""

import argparse
import base64
import hashlib
import importlib
import io
import json
import re
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from PIL import Image, PngImagePlugin

HERE = Path(__file__).resolve().parent
if __name__ == "__main__":
    sys.path[0] = str(HERE.parent)

from diagrams import style  # noqa: E402

CITATION = re.compile(r"\]\(attachment:([^)]*)\)")
STAMP = "rl_book source"  # the key under which a PNG holds its fingerprint


@cache
def catalogue() -> dict[str, Callable[[], style.Canvas]]:
    """Every diagram, by its file name."""
    return {
        f"{path.stem[2:]}-{function.__name__.replace('_', '-')}.png": function
        for path in sorted(HERE.glob("ch[0-9][0-9].py"))
        for function in importlib.import_module(f"diagrams.{path.stem}").DIAGRAMS
    }


def sources(module: str) -> dict[str, str]:
    """The text of a file of this folder, and of those that it imports from here."""
    found = {module: (HERE / f"{module}.py").read_text("utf-8")}
    for imported in re.findall(r"^from diagrams(?:\.| import )(\w+)", found[module], re.MULTILINE):
        found |= sources(imported)
    return found


def fingerprint(name: str) -> str:
    """A digest of what a diagram is drawn from. Its pixels differ a little among machines."""
    colours = {key: value for key, value in vars(style).items() if str(value).startswith("#")}
    text = json.dumps([name, sources(f"ch{name[:2]}"), colours], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def stamp(attachment: dict[str, Any]) -> str | None:
    """The fingerprint that an attachment was drawn with, if it was drawn here."""
    try:
        png = base64.b64decode("".join(attachment["image/png"]))
        return Image.open(io.BytesIO(png)).info.get(STAMP)
    except (KeyError, OSError, ValueError):
        return None


@cache
def draw(name: str) -> bytes:
    with matplotlib.style.context("default"):  # whatever the author's matplotlibrc says
        image = catalogue()[name]().image()
    info, file = PngImagePlugin.PngInfo(), io.BytesIO()
    info.add_text(STAMP, fingerprint(name))
    image.save(file, "png", optimize=True, pnginfo=info)
    return file.getvalue()


def embed(path: Path) -> bool:
    """Bring a notebook's diagrams up to date, and say whether that changed it."""
    # As plain JSON, since nbformat would also mend and reorder whatever else it found.
    try:
        text = path.read_text("utf-8")
        notebook = json.loads(text)
        cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "markdown"]
    except OSError as error:
        raise SystemExit(f"Cannot read {path}: {error.strerror}.") from None
    except (KeyError, TypeError, ValueError):
        raise SystemExit(f"{path} is not a notebook. Give the path of an .ipynb file.") from None

    for cell in cells:
        before = cell.get("attachments", {})
        after = {name: data for name, data in before.items() if stamp(data) is None}
        for name in CITATION.findall("".join(cell["source"])):
            if name not in catalogue():
                raise SystemExit(
                    f"{path} cites attachment:{name}, and no diagram has that name. Mend the name, "
                    "or draw it: NN-some-name.png is the function some_name, listed in DIAGRAMS "
                    f"in diagrams/chNN.py. There are: {', '.join(catalogue())}."
                )
            after[name] = {"image/png": base64.b64encode(draw(name)).decode()}
        if after != before:
            rest = {key: value for key, value in cell.items() if key != "attachments"}
            cell.clear()
            cell.update({"attachments": dict(sorted(after.items()))} if after else {}, **rest)

    if notebook == json.loads(text):
        return False
    draft = path.with_name(f".{path.name}.part")  # so that an interruption cannot cost a chapter
    draft.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", "utf-8", None, "\n")
    draft.replace(path)
    return True


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "notebooks", nargs="*", type=Path, metavar="NOTEBOOK", help="by default, every chapter"
    )
    parser.add_argument(
        "--png",
        type=Path,
        metavar="FOLDER",
        help="write every diagram there, and change no notebook unless it is named",
    )
    options = parser.parse_args(arguments)
    if options.png:
        try:
            options.png.mkdir(parents=True, exist_ok=True)
            for name in catalogue():
                (options.png / name).write_bytes(draw(name))
                print(f"wrote      {options.png / name}")
        except OSError as error:
            raise SystemExit(f"Cannot write to {options.png}: {error.strerror}.") from None
    chapters = [] if options.png else sorted((HERE.parent / "notebooks").glob("*.ipynb"))
    for path in options.notebooks or chapters:
        print(f"{'updated' if embed(path) else 'unchanged':10} {path}")


if __name__ == "__main__":
    main()
