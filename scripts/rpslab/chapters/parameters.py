"""A notebook's parameters, as they stand once papermill has injected its own."""

import ast
from collections.abc import Mapping

from rpslab.model.options import Options, parse_options

_INJECTED = "# Parameters\n"  # how papermill begins its cell


def notebook_options(namespace: Mapping[str, object]) -> Options:
    """papermill only warns about a name that it does not know, so look at what it injected."""
    history = namespace.get("In")
    cells = history if isinstance(history, list) else []
    injected = {
        node.id
        for cell in cells
        if cell.startswith(_INJECTED)
        for node in ast.walk(ast.parse(cell))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    names = (injected | Options.model_fields.keys()) & namespace.keys()
    return parse_options({name: namespace[name] for name in names})
