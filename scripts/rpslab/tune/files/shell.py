"""The sysctls that a shell script sets, from its syntax tree. Nothing is run."""

import re
from collections.abc import Sequence
from dataclasses import replace

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from rpslab.errors import LabError
from rpslab.tune.files.directives import KERNELS_OWN, UNKNOWN, Directive, check_count, stated
from rpslab.tune.files.sysctl import SYSCTL_FILE, read_sysctl

Stream = list[tuple[int, str]]  # lines of text, each with the line of the script that it is from

_LONGEST_SCRIPT, _LONGEST_WORD = 200_000, 20_000
_MENTION = re.compile(r"sysctl|/proc/sys/")
_SETS = re.compile(rf"({KERNELS_OWN.pattern})[^=]{{1,200}}=")
_WRAPPER = re.compile(r"sudo|doas|env|exec|command|busybox|-\w+|\$")
_VARIABLE = re.compile(r"\\(.)|\$(?:(\w+)|\{(\w+)\}|[({])|`", re.DOTALL)
_BRANCHES = {"if_statement", "case_statement", "while_statement", "function_definition"}
_CAUTION = "it is in a branch or a function, which the lab takes to be run"


def read_script(text: str, first_line: int = 1) -> list[Directive]:
    if not _MENTION.search(text):
        return []
    if len(text) > _LONGEST_SCRIPT:
        raise LabError("its script is over 200 KB. Copy the sysctls to a file of their own.")
    script = _Script(first_line, len(text))
    script.visit(Parser(Language(tree_sitter_bash.language())).parse(text.encode()).root_node, [])
    return script.found


def _source(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


class _Script:
    """Follows text from echo, printf and here-documents, through pipes, to where it is written."""

    def __init__(self, first_line: int, length: int) -> None:
        self.first_line = first_line
        self.length = length  # the scripts within it must be shorter, or reading might never end
        self.found: list[Directive] = []
        self.variables: dict[str, str] = {}
        self.branches = 0

    def visit(self, node: Node, given: Stream, redirects: Sequence[Node] = ()) -> Stream:
        """What the node prints, given its input."""
        parts = node.named_children
        if node.is_error and _MENTION.search(_source(node)):
            raise LabError(f"line {self._line(node)} is shell that the lab cannot parse.")
        if node.type in ("list", "pipeline"):  # a redirect belongs to the last command alone
            for part in parts[:-1]:
                printed = self.visit(part, given)
                given = printed if node.type == "pipeline" else []
            return self.visit(parts[-1], given, redirects)
        redirects = [*(part for part in parts if part.type.endswith("_redirect")), *redirects]
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            return self.visit(body, given, redirects)
        for redirect in redirects:
            given = self._input(redirect) or given
        printed = self._command(node, given) if node.type == "command" else self._block(node)
        return self._redirected(printed, redirects)

    def _block(self, node: Node) -> Stream:
        if node.type in ("variable_assignment", "for_statement"):
            name = node.child_by_field_name("name") or node.child_by_field_name("variable")
            values = [self._word(each) for each in node.children_by_field_name("value")]
            unsure = len(values) > 1 or (self.branches and node.type == "variable_assignment")
            self.variables[_source(name)] = "".join(values[:1]) + (UNKNOWN if unsure else "")
        is_branch = node.type in _BRANCHES
        self.branches += is_branch
        printed = [line for part in node.named_children for line in self.visit(part, [])]
        self.branches -= is_branch
        return printed

    def _input(self, redirect: Node) -> Stream:
        parts = {part.type: part for part in redirect.named_children}
        if redirect.type == "herestring_redirect":
            return [(self._line(redirect), self._word(redirect.named_children[-1]))]
        if not (body := parts.get("heredoc_body")):
            return []
        is_quoted = re.search(r"['\"\\]", _source(parts.get("heredoc_start")))
        lines = enumerate(_source(body).split("\n"), self._line(body))
        return [(number, text if is_quoted else self._expanded(text)) for number, text in lines]

    def _redirected(self, printed: Stream, redirects: Sequence[Node]) -> Stream:
        for each in redirects:
            if each.type == "heredoc_redirect":  # the rest of its line is parsed as part of it
                printed = self._redirected(printed, each.children_by_field_name("redirect"))
                for part in each.named_children:
                    if part.type == "pipeline" or part == each.child_by_field_name("right"):
                        printed = self.visit(part, printed)
            elif re.match(r"[1&]?>(?!&)", _source(each)):
                self._write(self._word(each.child_by_field_name("destination")), printed)
                printed = []
        return printed

    def _command(self, node: Node, given: Stream) -> Stream:
        parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
        words = [(self._line(part), self._word(part)) for part in parts if part]
        while words[1:] and _WRAPPER.fullmatch(words[0][1]):
            del words[0]
        line, program = words[0][0], words[0][1].rpartition("/")[2]
        operands = [(n, word) for n, word in words[1:] if not re.match(r"--?[a-zA-Z]|-$", word)]
        texts = [word for _, word in operands]
        if program in ("echo", "printf"):
            text = " ".join(texts) if program == "echo" else _formatted(texts)
            return [(line, each) for each in re.split(r"\n|\\n", text.replace("\\t", " "))]
        if program in ("tee", "cat"):
            for path in texts if program == "tee" else []:
                self._write(path, given or [(line, UNKNOWN)])
            return given or [(line, UNKNOWN)]
        if program in ("sh", "bash", "dash", "ash"):
            script = "\n".join(text for _, text in operands[:1] or given)
            self.length -= len(script)
            if self.length > 0:
                self._add(read_script(script, (operands or given or words)[0][0]))
        elif program == "sysctl":
            self._write("/etc/sysctl.conf", given)  # as `sysctl -p -` reads it
            sets = any(re.fullmatch(r"-\w*w\w*|--write", word) for _, word in words)
            for number, word in operands:
                key, equals, value = word.partition("=")
                if equals or (sets and UNKNOWN in word):
                    self._add([stated(number, key, value)] if key else [])
                elif sets and KERNELS_OWN.match(word):
                    why = "sysctl -w takes key=value as one word, with no space around the ="
                    self._add([stated(number, word, "").reject(why)])
        elif program != "grep" and _MENTION.search(_source(node)) and any(map(_SETS.search, texts)):
            why = "the lab does not follow what this command does to a sysctl"
            self._add([Directive(line, line, "", "").unresolved(why)])
        return [(line, UNKNOWN)]

    def _write(self, path: str, printed: Stream) -> None:
        if path.startswith("/proc/sys/") and printed:
            key = path.removeprefix("/proc/sys/")
            self._add([stated(printed[0][0], key, " ".join(text for _, text in printed))])
        elif SYSCTL_FILE.search(path):
            self._add(read_sysctl(printed))

    def _add(self, entries: list[Directive]) -> None:
        caution = _CAUTION if self.branches else ""
        self.found += [replace(each, remark=each.remark or caution) for each in entries]
        check_count(len(self.found))

    def _line(self, node: Node) -> int:
        return self.first_line + node.start_point[0]

    def _word(self, node: Node | None) -> str:
        text = _source(node)
        if node and node.type in ("concatenation", "command_name"):
            return "".join(map(self._word, node.children))[:_LONGEST_WORD]
        if node and node.type == "raw_string":
            return text[1:-1]
        return self._expanded(text[1:-1] if node and node.type == "string" else text)

    def _expanded(self, text: str) -> str:
        def value(use: re.Match[str]) -> str:
            if use[1]:
                return use[0] if use[1].isalpha() else use[1].strip("\n")
            return self.variables.get(use[2] or use[3], UNKNOWN)

        if text.count("$") > 100 or len(text := _VARIABLE.sub(value, text)) > _LONGEST_WORD:
            return UNKNOWN
        return text


def _formatted(words: list[str]) -> str:
    """As printf, which uses its format again until no argument is left."""
    form, *rest = words or [""]
    places = len(re.findall(r"%[sd]", form))
    if not places or len(form) * len(rest) > _LONGEST_SCRIPT:
        return UNKNOWN if places else form
    left = iter(rest)
    return re.sub(r"%[sd]", lambda _: next(left, ""), form * max(1, -(-len(rest) // places)))
