"""What may be stored of a user's command, path or file: only the parts known to be safe."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

HIDDEN = "<hidden>"
SHORTEST_WORD = 4  # to look for in a log, where a shorter one is usually something else
CODE_FILE = r"\.(py|[cm]?js|ts|rb|php|pl|lua|sh|jar|dll|exs?)$"

_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;])+|;""", re.DOTALL)
_OPERATORS = {"&&", "||", "|", ";", "&"}
_WRAPPERS = {"env", "exec", "nice", "sh", "bash", "taskset", "timeout"}
_INTERPRETER = re.compile(r"(python|pypy|node|ruby|perl|php|java|bun|deno|dotnet)[\d.]*")
# A longer number may be a PIN or a key.
_PLAIN = r"\d{1,5}(\.\d{1,3})?([kmg]i?b?|m?s)?|on|off|true|false|yes|no|auto"
_ATOM = rf"(?i:{_PLAIN})|\{{[a-z][\w-]*\}}|0\.0\.0\.0|127\.0\.0\.1|localhost"
_SAFE = re.compile(rf""":?({_ATOM})([:,-]({_ATOM}))*|"?\$[A-Z_]+"?|/?""")
_FLAG = re.compile(r"--[a-z][a-z_.-]*\d?(?==|$)|-jar$|-[A-Za-z]")  # -pWORD may be a password
_VARIABLE = re.compile(r"[A-Za-z_]\w*(?==)")
_SECRET_NAME = re.compile(r"(?i)pass|pwd|secret|token|key|auth|pin\b|^-a$")
_SETTING = re.compile(r"\s*([A-Za-z_][A-Za-z_.-]*)(?:\s*[=:]\s*|\s+)(\S.*?)[;,]?\s*")
_LABELLED = re.compile(
    r"(?i)((?:authorization|cookie)\W{0,3}[:=,] ?).+"
    r"|((?:password|secret|token|key)\W{0,3}[:=] ?)\S+|(://)\S+(?=@)"
)


def _value(text: str, name: str = "") -> str:
    """After a name such as --password, even a number is hidden."""
    is_secret = _SECRET_NAME.search(name) and re.match(r"\d", text)
    return text if _SAFE.fullmatch(text) and not is_secret else HIDDEN


def _words(command: str) -> Iterator[tuple[str, str, str]]:
    """Each word, what may be stored of it, and the program or script that it names, if any."""
    wants_program, program, before = True, "", ""
    for word in _WORD.findall(command):
        path = word.strip("'\"")
        is_path = re.fullmatch(r"(/[\w./+ -]*/|[\w./+{}~$-]*/)?\w[\w.+-]*", path)
        is_script = _INTERPRETER.fullmatch(program) and (
            before == "-m" or (re.search(CODE_FILE, path) and not _SECRET_NAME.search(before))
        )
        named = ""
        if word in _OPERATORS:
            shown, wants_program = word, True
        elif name := _FLAG.match(word) or (wants_program and _VARIABLE.match(word)):
            equals, value = re.findall(r"(?s)^(=?)(.*)", word[name.end() :])[0]
            shown = name[0] + equals + _value(value, name[0])
        elif is_path and (wants_program or is_script) and not _SAFE.fullmatch(word):
            named, program = path, PurePosixPath(path).name
            shown = f"{HIDDEN}/{program}" if "/" in path else program
            wants_program = program in _WRAPPERS
        else:
            shown = _value(word, before)
            wants_program = wants_program and shown != HIDDEN
        before = word
        yield word, shown, named


def programs_in(command: str) -> list[str]:
    """The programs and scripts that a command names, as they are written."""
    return [named for _, _, named in _words(command) if named]


def program_in(command: str) -> str:
    """A short name for what a command starts."""
    names = [PurePosixPath(each).name for each in programs_in(command)]
    proper = [name for name in names if name not in _WRAPPERS] or names or ["custom"]
    is_module = len(proper) > 1 and f" -m {proper[1]}" in command
    return proper[1 if is_module else 0][:40]


def masked_command(command: str) -> str:
    """The names of programs, flags and variables, small numbers, and the lab's {fields}."""
    shown = (each for _, each, _ in _words(command))
    return _WORD.sub(lambda _: next(shown), command)


def hidden_in(command: str) -> list[str]:
    """The arguments that `masked_command` hides, less file names and its own messages."""
    command = re.sub(r"\becho [^;|>&]*;", "", command)
    hidden = (
        word.removeprefix(shown.removesuffix(HIDDEN))
        for word, shown, named in _words(command)
        if word != shown and not named
    )
    return [word for word in hidden if not re.fullmatch(r"/[\w./-]*\.\w+", word)]


def _masked_query(query: str) -> str:
    def pair(text: str) -> str:
        parts = re.fullmatch(r"([A-Za-z_.-]+)=([^=].*)", text)
        return f"{parts[1]}={_value(parts[2], parts[1])}" if parts else _value(text)

    return "&".join(map(pair, query.split("&")))


def masked_path(path: str) -> str:
    """Its small numbers, and the names in its query. A token can be a segment, as in a webhook."""
    route, mark, query = path.partition("?")
    segments = (each if each == "json" else _value(each) for each in route.split("/"))
    return "/".join(segments) + mark + _masked_query(query)


def masked_file(text: str) -> str:
    """The lines that set a name to a small number or a switch."""

    def line(said: str) -> str:
        parts = _SETTING.fullmatch(said)
        is_safe = parts and all(_value(word, parts[1]) == word for word in parts[2].split())
        return said if is_safe or not said.strip("{}[]; \t") else HIDDEN

    return "".join(f"{line(each)}\n" for each in text.splitlines())


def masked_log(log: str, private: Iterable[str]) -> str:
    """Without any word of the private texts, or whatever else is labelled as a credential."""
    words = {word for text in private for word in re.findall(r"[^\s'\"/:@?&=,;{}]+", text)}
    for word in sorted(words, key=len, reverse=True):
        if len(word) >= SHORTEST_WORD:
            log = re.sub(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", HIDDEN, log)
    return _LABELLED.sub(rf"\1\2\3{HIDDEN}", log)
