"""The package, installed from a wheel and from a git URL, and used away from this folder."""

import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import nbformat
import pytest

from rl_book.exercises.handouts import appendix, book

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]
WHERE = "import importlib.util; print(importlib.util.find_spec('rl_book').origin)"


def wheel(folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("rl_book-*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("This copy of the book is not a git repository")
    return f"git+{ROOT.as_uri()}"


def installed(source, tmp_path):
    """Install it, see that it has the whole book, and give a way to run its programs."""
    # The new environment borrows our dependencies, and not our editable copy of the package.
    venv.create(home := tmp_path / "venv", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    scripts = Path(paths["scripts"])
    install = ["install", "--no-deps", source(tmp_path)]
    subprocess.run([*PIP, "--python", scripts / "python", *install], check=True)
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    def run(program, *arguments):
        result = subprocess.run(
            [scripts / program, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    assert str(home) in run("python", "-c", WHERE)
    run("rl-book", "notebooks", "book")
    assert {path.name for path in (tmp_path / "book").iterdir()} == {
        path.name for path in [*book(), appendix()]
    }
    return run


def test_a_wheel_gives_a_book_that_runs(tmp_path):
    run = installed(wheel, tmp_path)
    preface = nbformat.read(path := tmp_path / "book" / "00_preface.ipynb", as_version=4)
    preface.cells = [c for c in preface.cells if "training" not in c.metadata.get("tags", [])]
    nbformat.write(preface, path)
    nbval = ["--nbval", "--nbval-current-env", path]
    assert " passed" in run("python", "-m", "pytest", *nbval)


def test_a_git_url_gives_a_command_that_trains(tmp_path):
    run = installed(git_url, tmp_path)
    run("rl-book", "train", "ppo", "CartPole-v1", "--steps", "10000", "--seed", "0", "--out", "run")
    assert float(run("rl-book", "evaluate", "run/agent.pt").split("return ")[1].split()[0]) > 100
