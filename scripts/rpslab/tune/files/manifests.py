"""Where Kubernetes, Compose, cloud-init, Ansible and Bottlerocket keep their sysctls."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from rpslab.errors import LabError
from rpslab.tune.files.directives import (
    KERNELS_OWN,
    MOST_CANDIDATES,
    UNKNOWN,
    Directive,
    check_count,
    stated,
)
from rpslab.tune.files.documents import Text, text_at, toml_document, yaml_documents
from rpslab.tune.files.shell import read_script
from rpslab.tune.files.sysctl import SYSCTL_FILE, read_sysctl

_MODULE = re.compile(r"ansible\.(posix|builtin|legacy)\.")
_TEMPLATE = re.compile(r"\{\{ *([\w.]{1,200}) *(\| *dict2items *)?\}\}|\{[{%]|\$\{?\w")
_BOOT_ORDER = {"bootcmd": -1, "runcmd": 1}  # cloud-init writes its files between the two


class _Container(list[Directive]):
    """The sysctls of one service or pod, which do not override another's."""


def read_yaml(text: str) -> list[Directive]:
    entries: list[Directive] = []
    containers: dict[str, Directive] = {}
    for group in (group for each in yaml_documents(text) for group in _groups(each, {})):
        if isinstance(group, _Container):
            for each in group:
                if (other := containers.get(each.path)) and other.value != each.value:
                    raise LabError(
                        f"lines {other.line} and {each.line} give one sysctl different values in "
                        "two services or pods. Give a file with only the one that you mean to tune."
                    )
            containers |= {each.path: each for each in group if each.path}
        entries += group
        check_count(len(entries))
    return entries


def read_toml(text: str) -> list[Directive]:
    """tomllib keeps no line numbers, so a key's line is the first that sets such a name."""
    table = toml_document(text)
    for name in ("settings", "kernel", "sysctl"):
        table = table.get(name, {}) if isinstance(table, dict) else {}
    settings = list(_flattened(table)) if isinstance(table, dict) else []
    check_count(len(settings))
    lines = [re.sub(r"[\"' \t]|#.*", "", line) for line in text.split("\n")]
    return [
        stated(next((n for n, line in enumerate(lines, 1) if f"{key}=" in line), 1), key, value)
        for key, value in settings
    ]


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value)


def _groups(node: Any, variables: dict[str, Any]) -> Iterator[list[Directive]]:
    for each in node if isinstance(node, list) else []:
        yield from _groups(each, variables)
    if not isinstance(node, dict):
        return
    if isinstance(node.get("vars"), dict):
        variables = variables | node["vars"]
    yield _written_file(node, variables)
    if "command" in node or "args" in node:
        yield _commands([_listed(node.get("command")) + _listed(node.get("args"))], variables)
    for key in sorted(node, key=lambda key: _BOOT_ORDER.get(key, 0)):
        name, value = _MODULE.sub("", key), node[key]
        if name == "sysctl" and (arguments := _arguments(value)):
            yield _task(node, arguments, variables)
        elif name.lower() in ("sysctl", "sysctls"):
            yield _Container(_setting(*pair, variables) for pair in _pairs(value))
        elif name in ("runcmd", "bootcmd"):
            yield _commands(_listed(value), variables)
        elif name in ("shell", "cmd", "entrypoint") or (name == "command" and name != key):
            yield _commands([value], variables)
        if name not in ("vars", "environment", "env") and not name.startswith("x-"):
            yield from _groups(value, variables)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _pairs(value: Any) -> Iterator[tuple[Text, Any]]:
    """From a mapping, a list of key=value, or a list of names with values."""
    for each in _listed(value):
        if isinstance(each, Text) and ("=" in each or "{{" in each):
            key, _, rest = each.partition("=")
            yield text_at(each.line, key), rest
        elif isinstance(each, dict) and isinstance(each.get("name"), Text):
            yield each["name"], each.get("value")
        elif isinstance(each, dict):
            yield from (pair for pair in each.items() if KERNELS_OWN.match(pair[0]))


def _setting(key: Text, value: Any, variables: dict[str, Any]) -> Directive:
    return stated(key.line, _filled(key, variables), _filled(value, variables))


def _looked_up(name: str | None, variables: Any) -> Any:
    for part in (name or "").split("."):
        variables = variables.get(part) if isinstance(variables, dict) else None
    return variables


def _filled(text: Any, variables: dict[str, Any], in_shell: bool = False) -> str:
    def value(use: re.Match[str]) -> str:
        if in_shell and use[0].startswith("$"):
            return use[0]
        found = _looked_up(use[1], variables)
        is_plain = isinstance(found, str) and len(found) < 200 and "{" not in found
        return found if is_plain else UNKNOWN

    return _TEMPLATE.sub(value, text) if isinstance(text, str) else UNKNOWN


def _arguments(value: Any) -> dict[str, Any]:
    """Of Ansible's module, as a mapping or as `name=… value=…`. Nothing if it is not that."""
    if isinstance(value, Text) and len(value) < 1000:
        words = re.findall(r"""(\w+)=("[^"]*"|'[^']*'|\{\{.*?\}\}|\S+)""", value)
        value = {name: text_at(value.line, word.strip("\"'")) for name, word in words}
    if not isinstance(value, dict):
        return {}
    value = {"name": value.get("key"), "value": value.get("val")} | value
    return value if isinstance(value["name"], Text) else {}


def _task(
    task: dict[str, Any], given: dict[str, Any], variables: dict[str, Any]
) -> list[Directive]:
    if given.get("state") == "absent":
        return []
    items = task.get("loop") or task.get("with_items") or task.get("with_dict")
    if isinstance(items, str) and (use := _TEMPLATE.fullmatch(items)):
        items = _looked_up(use[1], variables)
    if isinstance(items, dict):
        items = [{"key": key, "value": value} for key, value in items.items()]
    entries = []
    for item in islice(_listed(items) or [None], MOST_CANDIDATES + 1):
        entry = _setting(given["name"], given["value"], variables | {"item": item})
        first = next(iter(item.values()), None) if isinstance(item, dict) else item
        line = getattr(first, "line", entry.line)
        caution = "its task has a condition, which the lab takes to hold" if "when" in task else ""
        entries.append(replace(entry, line=line, last_line=line, remark=entry.remark or caution))
    return entries


def _written_file(node: dict[str, Any], variables: dict[str, Any]) -> list[Directive]:
    """One of cloud-init's write_files, or Ansible's copy, lineinfile or blockinfile."""
    path = node.get("path") or node.get("dest")
    if not (isinstance(path, Text) and SYSCTL_FILE.search(path)) or node.get("state") == "absent":
        return []
    content = node.get("content") or node.get("line") or node.get("block")
    if node.get("encoding", "text/plain") != "text/plain" or "src" in node:
        why = "the file that it writes is encoded or kept elsewhere. Give that file itself"
        return [Directive(path.line, path.line, "", "").unresolved(why)]
    if not isinstance(content, Text):
        return []
    return read_sysctl(list(enumerate(_filled(content, variables).split("\n"), content.line)))


def _commands(commands: list[Any], variables: dict[str, Any]) -> list[Directive]:
    """Each is a line of shell, or a program and its arguments."""
    entries = []
    for command in commands:
        if words := [word for word in _listed(command) if isinstance(word, Text)]:
            filled = [_filled(word, variables, in_shell=True) for word in words]
            script = shlex.join(filled) if words[1:] else filled[0]
            entries += read_script(script, words[-1].line)
            check_count(len(entries))
    return entries
