"""Refusing a parameter that only another command or chapter reads."""

from collections.abc import Collection, Sequence

from rpslab.chapters.round import Round
from rpslab.errors import LabError

_SEARCH = ("tune_from", "tune_try", "tune_rounds", "guard_light_load", "guard_p99")
_CHAPTERS = ("server", "server_cmd", "server_dir", "url", "variants", "replay", "continues")


def refuse_unused(given: Collection[str], rounds: Sequence[Round] | None) -> None:
    """`rounds` are those that will be measured; `compare` has None."""
    readers: dict[str, str] = {}
    if rounds is None:
        readers |= dict.fromkeys(_CHAPTERS, "`run` and `tune`")
    else:
        readers["fail_below"] = "`compare`"
    if not any(round.search for round in rounds or ()):
        readers |= dict.fromkeys(_SEARCH, "`tune`")
    if not any(round.articles for round in rounds or ()):
        readers["article"] = "the articles chapter"
    for name, reader in readers.items():
        if name in given:
            raise LabError(
                f"The parameter {name} would have no effect here: it is for {reader}. Leave it out."
            )
