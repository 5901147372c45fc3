"""A traffic by its name, or from a TOML file. The built-in kinds are such files too."""

import difflib
import re
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from rpslab.errors import LabError
from rpslab.model.traffic import Traffic, TrafficParameters
from rpslab.root import lab_root
from rpslab.user_text import read_toml

_KINDS = Path(__file__).with_name("traffic_kinds")
_KEYS = ["about", *TrafficParameters.model_fields]


@cache
def built_in_traffic() -> dict[str, Traffic]:
    return {path.stem: _read(path, path.stem) for path in sorted(_KINDS.glob("*.toml"))}


def read_traffic(name: str) -> Traffic:
    """Only the keys that the file has count as given."""
    kinds, path = built_in_traffic(), lab_root() / Path(name).expanduser()
    if name in kinds:
        return kinds[name]
    if not path.is_file():
        near = difflib.get_close_matches(name, kinds, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The lab has {', '.join(kinds)}."
        raise LabError(f"There is no traffic {name!r}, and no such file. {hint}")
    own = re.sub(r"[^a-z0-9]+", "-", path.stem.lower()).strip("-")[:30]
    return _read(path, own if own and own not in kinds else f"own-{own}".strip("-"))


def _read(path: Path, name: str) -> Traffic:
    try:
        given = read_toml(path)
        for key in sorted(given.keys() - _KEYS):
            near = difflib.get_close_matches(key.lower(), _KEYS, 1)
            hint = f"Did you mean {near[0]}?" if near else f"Use {', '.join(_KEYS)}."
            raise LabError(f"{key[:40]!r} is not a key. {hint}")
        TrafficParameters.model_validate({k: v for k, v in given.items() if k != "about"}).check()
        return Traffic.model_validate({"about": f"under the traffic {name}", **given, "name": name})
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{fault['loc'][0]} is wrong. {fault['msg'].removeprefix('Value error, ')}."
    except ValueError as error:
        cause = f"{error}."
    except LabError as error:
        cause = str(error)
    raise LabError(f"Cannot use the traffic in {path}: {cause}")
