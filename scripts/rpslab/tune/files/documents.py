"""YAML and TOML as plain lists, dicts and text that knows its line. An error quotes nothing."""

import re
import tomllib
from typing import Any

import yaml

from rpslab.errors import LabError

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FIXES = {"\t": "Indent it with spaces, not tabs", "`": "Take off the ``` lines around it"}
_DEEPEST = 50
_NODE_SIZE, _LARGEST = 20, 3_000_000  # in characters, with every alias written out


class Text(str):
    line = 1


def text_at(line: int, value: object) -> Text:
    text = Text(value)
    text.line = line
    return text


def yaml_documents(text: str) -> list[Any]:
    try:
        _check_size(text)
        return [_plain(node) for node in yaml.compose_all(text, _LOADER)]
    except yaml.YAMLError as error:
        number = getattr(getattr(error, "problem_mark", None), "line", 0)
        line = "".join(text.split("\n")[number : number + 1]).lstrip(" ")
        fix = _FIXES.get(line[:1], "If it is a template, render it first")
        raise LabError(f"it is not valid YAML (see line {number + 1}). {fix}.") from None


def _check_size(text: str) -> None:
    """From the parser's events, before anything is built."""
    size = 0
    anchors: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            anchors[event.anchor] = _LARGEST  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchors[anchor] = size - before
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = len(event.value)
            size += len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            size += anchors.get(event.anchor, 0)
        size += _NODE_SIZE
        if len(opened) > _DEEPEST:
            raise LabError(f"its YAML is nested over {_DEEPEST} deep. Give only the sysctls' part.")
        if size > _LARGEST:
            raise LabError("its YAML, with aliases written out, is too large. Give a part of it.")


def _plain(node: yaml.Node) -> Any:
    if isinstance(node, yaml.ScalarNode):
        starts_below = node.style in ("|", ">")
        return text_at(node.start_mark.line + 1 + starts_below, node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each) for each in node.value]
    own = {_plain(k): _plain(v) for k, v in node.value if isinstance(k, yaml.ScalarNode)}
    merged = own.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        own = other | own if isinstance(other, dict) else own
    return own


def toml_document(text: str) -> Any:
    if any(line.count(".") > 500 for line in text.split("\n")):  # tomllib is quadratic in these
        raise LabError("its TOML is nested too deeply. Give only the sysctls' part.")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        where = re.search(r"at (line \d+), column \d+\)$", str(error))
        raise LabError(f"it is not valid TOML (see {where[1] if where else 'its end'}).") from None
