"""Placeholders for what must not be published with a run."""

import re
from collections.abc import Iterable, Mapping

from pydantic import JsonValue

from rpslab.masking import masked_path
from rpslab.model.options import SHORTEST_SECRET
from rpslab.model.traffic import Traffic
from rpslab.store.records import StoredTraffic

_COMMON_ACCOUNTS = {"root", "nobody"}
_PATTERNS = {
    r"(?<![\w.])(?!127\.0\.0\.1\b|0\.0\.0\.0)\d{1,3}(\.\d{1,3}){3}(?!\w|\.\d|-[a-z])": "<address>",
    r"(?i)(?<![\w:])([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}(?![\w:])": "<address>",
    r"(?i)(?<![\w:])[23f][0-9a-f]{3}(:[0-9a-f]{1,4})*::[0-9a-f:]*(?!\w)": "<address>",
    r"(?<=:)\d{12}(?=:)": "<account>",
    r"(?<![\w>])/(home|Users)/[^/\s'\"]+": "<home>",
    r"(?<=://)[^/\s:@]+:[^/\s@]+(?=@)": "<credentials>",
    r"(?<=rpslab-)\d+(?=/)": "<uid>",
}


def _literal(text: str, placeholder: str) -> str:
    if placeholder == "<host>":  # a whole name only: a host may well be called client-1
        return rf"(?<![\w-]){re.escape(text)}(?![\w-])"
    return re.escape(text) + (r"(?![\w-])" if text[0] == "/" else "")


class Scrubber:
    def __init__(
        self, secrets: Mapping[str, str], users: set[str], paths: Iterable[str] = ()
    ) -> None:
        """`secrets` maps literal text to its placeholder. `paths` are those of private requests."""
        literals = sorted(secrets, key=len, reverse=True)
        rules = {
            # Alone or after a port: /sec may be a path, and is also in wrk's "Requests/sec".
            rf"(?<![A-Za-z_/.>-]){re.escape(written)}(?![\w/-])": masked_path(path)
            for path in sorted(paths, key=len, reverse=True)
            for written in (path, path.replace("'", "'\"'\"'"))  # as a shell command has it
        }
        rules |= {
            _literal(text, secrets[text]): secrets[text]
            for text in literals
            if len(text) >= SHORTEST_SECRET or (text.startswith("/") and len(text) > 1)
        }
        rules |= _PATTERNS
        for user in map(re.escape, users - _COMMON_ACCOUNTS - {""}):
            # Only where a user name can stand: `test` is also a word in wrk's report.
            before = r"(?<=[/=~])|(?<=user )|(?<=-u )"
            rules[rf"(?:{before}){user}(?![\w-])|(?<![\w-]){user}(?=@)"] = "<user>"
        self._rules = [(re.compile(pattern), placeholder) for pattern, placeholder in rules.items()]

    def text(self, text: str) -> str:
        for pattern, placeholder in self._rules:
            text = pattern.sub(placeholder, text)
        return text

    def json(self, value: JsonValue) -> JsonValue:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.json(item) for item in value]
        if isinstance(value, dict):
            return {key: self.json(item) for key, item in value.items()}
        return value


def request_secrets(load: Traffic, *others: Traffic) -> dict[str, str]:
    """Header values whole, the token after a scheme such as `Bearer`, and each body."""
    secrets = {each.body: "<body>" for each in (load, *others)}
    for name, value in load.headers.items():
        placeholder = "<host>" if name.lower() == "host" else "<header>"
        secrets |= dict.fromkeys([value, value.rpartition(" ")[2]], placeholder)
    return secrets


def without_secrets(load: Traffic) -> StoredTraffic:
    hidden = {
        "headers": dict.fromkeys(load.headers, "<header>"),
        "body": "<body>" if load.body else "",
        "expect_body": "<body>" if load.expect_body else "",
    }
    return StoredTraffic.model_validate(load.model_dump() | hidden)
