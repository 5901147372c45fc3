"""The load generators, by name. Unless one is named, the first that suits the traffic sends it."""

from rpslab.errors import LabError
from rpslab.measure.load.fixed_rate import FixedRate, WrkBesideSlow
from rpslab.measure.load.generator import Generator
from rpslab.measure.load.messages import Messages
from rpslab.measure.load.paced import Paced
from rpslab.measure.load.wrk import Wrk
from rpslab.model.traffic import Traffic

GENERATORS: dict[str, type[Generator]] = {
    "paced": Paced,
    "wrk": Wrk,
    "oha": FixedRate,
    "wrk-beside-oha": WrkBesideSlow,
    "messages": Messages,
}


def generator_name(traffic: Traffic) -> str:
    return next(name for name, generator in GENERATORS.items() if generator.suits(traffic))


def generator_for(name: str) -> Generator:
    if name not in GENERATORS:
        raise LabError(f"There is no load generator {name!r}. Use {', '.join(GENERATORS)}.")
    return GENERATORS[name]()
