"""The `rpslab` command, which `scripts/lab` also runs."""

import ast
import gc
import importlib
import os
import signal
import sys
from pathlib import Path
from types import FrameType

import click

from rpslab.errors import LabError
from rpslab.startup import skip_unused_grammar

skip_unused_grammar()

# Imported on demand, since boto3, plotly and MkDocs each take a while.
_COMMANDS = {
    "run": "run:run",
    "tune": "tune:tune",
    "diagnose": "diagnose:diagnose",
    "site": "site:site",
    "results": "results:results",
    "diff": "diff:diff",
    "compare": "compare:compare",
    "doctor": "doctor:doctor",
    "plan": "plan:plan",
    "restore": "restore:restore",
    "verify": "results:verify",
    "export": "export:export",
    "new": "new:new",
    "check": "check:check",
    "figures": "figures:figures",
    "import": "importing:import_",
    "init": "init:init",
    "aws": "aws:aws",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, name = _COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{module}"), name)
        return _taking_yes(command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """click would import every command to list them, which takes seconds."""
        listed = [click.Command(name, help=_docstring(home)) for name, home in _COMMANDS.items()]
        width = formatter.width - 6 - max(map(len, _COMMANDS))
        with formatter.section("Commands"):
            formatter.write_dl([(str(c.name), c.get_short_help_str(width)) for c in listed])


def _docstring(home: str) -> str | None:
    module, name = home.split(":")
    source = ast.parse(Path(__file__).with_name(f"{module}.py").read_bytes())
    functions = {node.name: node for node in source.body if isinstance(node, ast.FunctionDef)}
    return ast.get_docstring(functions[name])


def _taking_yes(command: click.Command) -> click.Command:
    """`scripts/lab` reads --yes for its own set-up, and then passes it on to any command."""
    if not any("--yes" in parameter.opts for parameter in command.params):
        command.params.append(
            click.Option(["--yes"], is_flag=True, hidden=True, expose_value=False)
        )
    for below in getattr(command, "commands", {}).values():
        _taking_yes(below)
    return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rpslab")
def lab() -> None:
    """Measure which Linux HTTP tunings matter on your host, and publish the notebook."""


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt


def main() -> None:
    gc.set_threshold(100_000)  # stored runs are many small objects, and none is garbage
    signal.signal(signal.SIGTERM, _interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _interrupt)
    try:
        sys.exit(lab(prog_name=os.environ.get("RPSLAB_COMMAND", "rpslab"), standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Stopped.", err=True)
        sys.exit(130)
    except LabError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename or 'the system says'}: {error.strerror or error}")
