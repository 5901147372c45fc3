"""A replay: papermill's parameters and IPython's shell, without the seconds that a kernel takes."""

import gc
import importlib
import json
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.io
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook
from plotly.utils import PlotlyJSONEncoder
from traitlets.config import Config

from rpslab import charts
from rpslab.errors import LabError

Bundle = dict[str, Any]  # one output, by MIME type
ExecutedCell = tuple[str, list[Bundle]]


def warm_up(notebook: Path) -> None:
    """Do before forking what every replay would otherwise do for the first time."""
    importlib.import_module("rpslab.chapters.chapter")
    load_notebook_node(str(notebook))
    row = pd.DataFrame([{"name": "", "ratio": 1.0, "low": 1.0, "high": 1.0, "verdict": ""}])
    for figure in (charts.forest(row, "name"), charts.bars(row, "ratio", "name")):
        figure.to_json()


def execute(notebook: Path, parameters: Mapping[str, object], scratch: Path) -> list[ExecutedCell]:
    """The author's code cells, with their outputs. It takes over the process's IPython shell."""
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(scratch))
    plotly.io.renderers.default = "plotly_mimetype"
    loaded = load_notebook_node(str(notebook))
    authors = [cell for cell in loaded.cells if "injected-parameters" not in cell.metadata.tags]
    ready = parameterize_notebook(loaded, parameters, kernel_name="python3", language="python")
    executed: list[ExecutedCell] = []
    for cell in (cell for cell in ready.cells if cell.cell_type == "code"):
        # Standard error is dropped: warnings name the paths of the machine that built the site.
        with capture_output() as captured:
            shell.display_trap.hook = sys.displayhook  # so that a cell's value is captured too
            result = shell.run_cell(cell.source, store_history=True)  # type: ignore[no-untyped-call]
        if error := result.error_before_exec or result.error_in_exec:
            number = next((n for n, own in enumerate(authors, 1) if own.source == cell.source), 0)
            where = f"{type(error).__name__} in cell {number} of {notebook.name}: "
            raise LabError(str(error) if isinstance(error, LabError) else f"{where}{error}")
        if "injected-parameters" not in cell.metadata.tags:
            printed = [{"text/plain": captured.stdout}] if captured.stdout.strip() else []
            executed.append((cell.source, printed + [o.data for o in captured.outputs if o.data]))
    return executed


def execute_to_file(notebook: Path, parameters: Mapping[str, object], out: Path) -> None:
    """For a process of its own. `out` gets the cells as JSON, or else why it failed."""
    gc.freeze()  # or the collector would touch, and so copy, every page of the parent's
    logging.disable(logging.WARNING)
    try:
        outcome: object = execute(notebook, parameters, out.parent)
    except LabError as error:
        outcome = str(error)
    except KeyboardInterrupt:
        return
    out.write_text(json.dumps(outcome, cls=PlotlyJSONEncoder), encoding="utf-8")
