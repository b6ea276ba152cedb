"""Recorded runs come from the code that the chapters show today."""

import json

import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from rl_book import cli, lab
from rl_book.authoring import code, recording
from rl_book.exercises.handouts import book
from rl_book.lab import records
from tests.book.running import each_chapter, read

CHAPTER = '''
import numpy as np
from functools import partial
from rl_book import lab
from rl_book.parts.ch14 import arm_scales, mlp
SEED = 0
raise SystemExit("only the definitions that a run needs are executed")

def score(height, seed):
    """A planted bug."""
    return -1

def score(height, seed):
    return height + seed % 10 + arm_scales(2, 0.5)[1]

toy = lab.Experiment("toy", {"low": partial(score, 0), "high": partial(score, 100)})
'''


def variants(source=CHAPTER):
    return list(recording.variants(new_notebook(cells=[new_code_cell(source)])))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "FOLDER", tmp_path)
    return tmp_path


@each_chapter
def test_its_reference_runs_are_of_its_present_code(path):
    stale = [each.label for each in recording.variants(read(path)) if not each.is_recorded()]
    assert stale == [], f"Run: rl-book record {int(path.name[:2])}"


def test_a_variant_is_recorded_from_the_last_definitions_on_seeds_of_its_own(folder):
    low, high = variants()
    recording.record(high, 10, "the command", jobs=1)
    assert high.is_recorded() and not high.is_recorded(11) and not low.is_recorded()
    assert lab.recorded("toy")["high"].tolist() == (100.5 + np.arange(10)).tolist()
    entry = json.loads((folder / "toy.json").read_text())["high"]
    assert entry["command"] == "the command" and min(entry["seeds"]) == recording.FIRST_SEED


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("seed % 10", "seed % 9", [True, True]),
        ("score, 100", "score, 200", [False, True]),
        ("[1]", "[1]  # a remark", [False, False]),
        ("return -1", "return -2", [False, False]),
        (", mlp", "", [False, False]),
    ],
)
def test_a_record_goes_stale_only_when_code_that_it_ran_changes(old, new, changed):
    pairs = zip(variants(), variants(CHAPTER.replace(old, new)), strict=True)
    assert [before.fingerprint != after.fingerprint for before, after in pairs] == changed


def test_a_record_goes_stale_when_an_imported_part_changes(monkeypatch):
    before, bare = variants()[0].fingerprint, code.bare

    def renamed(statement):
        statement = bare(statement)
        if getattr(statement, "name", "") == "arm_scales":
            statement.args.args[0].arg = "number"
        return statement

    monkeypatch.setattr(code, "bare", renamed)
    assert variants()[0].fingerprint != before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("seed % 10", "SEED", "reads SEED"), ('"toy"', "str(1)", "Write out an Experiment's name")],
)
def test_an_experiment_that_cannot_be_recorded_is_refused(old, new, message):
    with pytest.raises(ValueError, match=message):
        variants(CHAPTER.replace(old, new))


WITH_SETTINGS = "SETTINGS = {'height': 0}\n" + CHAPTER.replace("score, 0", "score, SETTINGS")


@pytest.mark.parametrize(
    "change",
    [
        "SETTINGS |= {'height': 1}",
        "SETTINGS['height'] = 1",
        "SETTINGS['height'] += 1",
        "SETTINGS.update(height=1)",
        "old = SETTINGS.pop('height')",
        "del SETTINGS['height']",
        "score.scale = 2",
        "if SEED:\n    SETTINGS = {}",
        "for SETTINGS in [{}]:\n    pass",
    ],
)
def test_a_change_that_a_recording_would_leave_out_is_refused(change):
    with pytest.raises(ValueError, match=r"toy needs (SETTINGS|score), which `.*` changes"):
        variants(WITH_SETTINGS + change)


@pytest.mark.parametrize(
    "line",
    [
        "other = {}\nother |= SETTINGS",
        "print(SETTINGS['height'], SETTINGS.items())",
        "[0 for SETTINGS in ()]",
        "def unused():\n    SETTINGS.clear()",
    ],
)
def test_code_that_changes_nothing_of_an_experiments_is_let_be(line):
    assert variants(WITH_SETTINGS + line)[0].fingerprint == variants(WITH_SETTINGS)[0].fingerprint


def test_the_command_keeps_what_is_up_to_date(capsys):
    cli.main(["record", "11"])
    (path,) = [path for path in book() if path.name.startswith("11")]
    assert capsys.readouterr().out.count("kept") == len(list(recording.variants(read(path)))) > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["99"], r"no reference runs\. Choose from \[.*11"), (["11", "--seeds", "3"], "10 or more")],
)
def test_the_command_explains_what_it_cannot_do(arguments, message):
    with pytest.raises(SystemExit, match=message):
        cli.main(["record", *arguments])
