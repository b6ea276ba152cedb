"""Reading and running notebooks."""

import nbformat
import pytest
from nbclient import NotebookClient
from nbval.kernel import CURRENT_ENV_KERNEL_NAME, NbvalKernelspecManager

from rl_book.exercises.handouts import book

each_chapter = pytest.mark.parametrize("path", book(), ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def printed(notebook):
    return "".join(output.text for output in outputs(notebook) if output.output_type == "stream")


def run(notebook, folder):
    """Execute a notebook in `folder`, with the interpreter that runs the tests."""
    client = NotebookClient(
        notebook,
        kernel_name=CURRENT_ENV_KERNEL_NAME,
        timeout=1500,
        resources={"metadata": {"path": str(folder)}},
    )
    client.create_kernel_manager().kernel_spec_manager = NbvalKernelspecManager()
    client.execute(cleanup_kc=True)
    assert [output.text for output in outputs(notebook) if output.get("name") == "stderr"] == []
    return notebook
