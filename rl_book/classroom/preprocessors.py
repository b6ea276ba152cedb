"""The steps that this book adds to nbgrader's releasing and autograding."""

from pathlib import Path
from typing import Any

import nbformat
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import ClearSolutions, Execute, NbGraderPreprocessor

from rl_book.classroom.submissions import rebuilt
from rl_book.exercises.handouts import is_answer, unmended


class OpenExercises(ClearSolutions):
    """Take the solutions out, and leave a repair with its planted bug in place of a blank."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        repairs = unmended(nb)
        nb, resources = super().preprocess(nb, resources)
        for index, source in repairs.items():
            nb.cells[index].source = source
        return nb, resources


class Rebuild(NbGraderPreprocessor):
    """Replace a submission by the released notebook with the student's answers in it."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        course, names = CourseDirectory(parent=self), resources["nbgrader"]
        folder = course.format_path(course.release_directory, ".", names["assignment"])
        path = Path(folder, f"{names['notebook']}.ipynb")
        if not path.exists():
            raise FileNotFoundError(
                f"Grading starts from {path}, which is gone. "
                f"Run: nbgrader generate_assignment {names['assignment']} --force"
            )
        return rebuilt(nbformat.read(path, as_version=4), nb), resources


class Run(Execute):
    """Execute, so that neither a warning nor an answer that wrecks the kernel costs other marks."""

    def preprocess(self, nb: NotebookNode, resources: Any = None, km: Any = None) -> Any:
        sources = [cell.source for cell in nb.cells]
        while True:
            try:
                super().preprocess(nb, resources)
                break
            except (DeadKernelError, CellTimeoutError):
                # Start again without the latest answer that had been reached.
                reached = reversed(nb.cells[: self._index + 1])
                theirs = (c for c in reached if c.cell_type == "code" and c.source and is_answer(c))
                if (culprit := next(theirs, None)) is None:
                    raise
                self.log.warning("The kernel died or hung. Leaving out:\n%s", culprit.source)
                culprit.source = ""
        for cell, source in zip(nb.cells, sources, strict=True):
            cell.source = source
            for output in cell.get("outputs", ()):
                if output.get("name") == "stderr":  # for which nbgrader gives no marks
                    output.name = "stdout"
        return nb, resources

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> Any:
        self._index = index
        return super().preprocess_cell(cell, resources, index)
