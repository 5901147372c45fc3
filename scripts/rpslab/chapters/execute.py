"""Running a notebook under papermill, in IPython's shell, without the seconds that a kernel takes.

It takes over the process. So the lab imports everything once, and forks for each notebook.
"""

import gc
import importlib
import logging
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import papermill
import plotly.io
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat import NotebookNode
from papermill.engines import Engine, papermill_engines
from papermill.iorw import load_notebook_node
from traitlets.config import Config

from rpslab import charts
from rpslab.errors import LabError

Bundle = dict[str, Any]  # one output, by MIME type
ExecutedCell = tuple[str, list[Bundle]]
_INJECTED = "injected-parameters"


class _ThisProcess(Engine):  # type: ignore[misc]
    @classmethod
    def execute_managed_notebook(
        cls, nb_man: Any, kernel_name: str, run: Callable[[int, NotebookNode], None], **_: object
    ) -> None:
        number = 0  # as its author counts
        for cell in nb_man.nb.cells:
            number += _INJECTED not in cell.metadata.tags
            if cell.cell_type == "code":
                run(number, cell)


papermill_engines.register(__name__, _ThisProcess)


def warm_up(notebook: Path) -> None:
    """Do before forking what every notebook would otherwise do for the first time."""
    importlib.import_module("rpslab.chapters.chapter")
    load_notebook_node(str(notebook))
    row = pd.DataFrame([{"name": "", "ratio": 1.0, "low": 1.0, "high": 1.0, "verdict": ""}])
    for figure in (charts.forest(row, "name"), charts.bars(row, "ratio", "name")):
        figure.to_json()


def execute(
    notebook: Path, parameters: Mapping[str, object], live: bool = False
) -> list[ExecutedCell]:
    """The author's code cells, with their outputs. What a `live` one prints is not held back."""
    gc.freeze()  # or the collector would touch, and so copy, every page of the parent's
    logging.disable(logging.WARNING)
    plotly.io.renderers.default = "plotly_mimetype"
    executed: list[ExecutedCell] = []

    def run(number: int, cell: NotebookNode) -> None:
        # Standard error is dropped: warnings name the paths of the machine that built the site.
        with capture_output(stdout=not live) as captured:
            shell.display_trap.hook = sys.displayhook  # so that a cell's value is captured too
            result = shell.run_cell(cell.source, store_history=True)  # type: ignore[no-untyped-call]
        if error := result.error_before_exec or result.error_in_exec:
            where = f"{type(error).__name__} in cell {number} of {notebook.name}: "
            raise LabError(str(error) if isinstance(error, LabError) else f"{where}{error}")
        if _INJECTED not in cell.metadata.tags:
            printed = [{"text/plain": captured.stdout}] if captured.stdout.strip() else []
            executed.append((cell.source, printed + [o.data for o in captured.outputs if o.data]))

    with tempfile.TemporaryDirectory() as scratch:
        config = Config({"HistoryManager": {"enabled": False}})
        shell = InteractiveShell.instance(config=config, ipython_dir=scratch)
        # An empty traceback: the error that `run` raises says it all.
        shell.set_custom_exc((BaseException,), lambda *_, **__: [])  # type: ignore[no-untyped-call]
        papermill.execute_notebook(
            str(notebook).replace("{", "{{").replace("}", "}}"),  # papermill fills {names} in it
            None,
            dict(parameters),
            engine_name=__name__,
            kernel_name="python3",  # whatever the author's was called
            language="python",
            progress_bar=False,
            run=run,
        )
    return executed
