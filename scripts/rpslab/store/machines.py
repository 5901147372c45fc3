"""Telling one machine from another by what a run recorded of its server host."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from rpslab.store.records import Fingerprint

_PADDING = re.compile(r"\((R|TM)\)| (Processor|CPU)\b| @ [\d.]+GHz")
_IDENTIFYING = {
    *("processor", "architecture", "vendor", "family", "model", "instance_type"),
    *("cpus", "kernel", "mitigations"),
}
# By family and model, since a hypervisor may give every generation of a processor the same name.
_GENERATIONS = {
    ("6", "63"): "Intel Haswell",
    ("6", "79"): "Intel Broadwell",
    ("6", "85"): "Intel Skylake or Cascade Lake",
    ("6", "106"): "Intel Ice Lake",
    ("6", "143"): "Intel Sapphire Rapids",
    ("6", "173"): "Intel Granite Rapids",
    ("6", "207"): "Intel Emerald Rapids",
    ("23", "49"): "AMD Rome",
    ("25", "1"): "AMD Milan",
    ("25", "17"): "AMD Genoa",
    ("26", "2"): "AMD Turin",
}
_TARGETS = {"local": "on its own", "ssh": "over SSH", "aws": "on EC2"}


@dataclass(frozen=True)
class MachineIdentity:
    host: Fingerprint
    target: str

    @property
    def facts(self) -> dict[str, object]:
        """Only those that were recorded: format 1 has no vendor, family or model."""
        recorded = self.host.model_dump(include=_IDENTIFYING) | {"target": self.target}
        return {name: value for name, value in recorded.items() if value}

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.facts, sort_keys=True).encode()).hexdigest()[:6]

    def may_be(self, other: "MachineIdentity") -> bool:
        """Whether they agree in all that both recorded."""
        ours, theirs = self.facts, other.facts
        return all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())

    def name(self, beside: Iterable["MachineIdentity"] = ()) -> str:
        """As in "Intel Ice Lake, 2 vCPUs", then what tells it from its namesakes in `beside`."""
        name, said = self._plain_name, [*filter(None, [self.host.instance_type])]
        namesakes = [
            other
            for other in beside
            if (other._plain_name, other.host.instance_type) == (name, self.host.instance_type)
            and other.id != self.id
        ]
        for place, trait in enumerate(self._traits):
            alike = [other for other in namesakes if other._traits[place] == trait]
            if len(alike) < len(namesakes):
                said.append(trait)
            namesakes = alike
        return f"{name} ({', '.join(said)})" if said else name

    @property
    def _plain_name(self) -> str:
        host = self.host
        processor = _PADDING.sub("", host.processor)
        if re.search("Xeon|EPYC", processor):
            processor = _GENERATIONS.get((host.family, host.model), processor)
        cpus = f"{host.cpus} {'vCPU' if host.hypervisor else 'CPU'}{'' if host.cpus == 1 else 's'}"
        return f"{processor}, {cpus}"

    @property
    def _traits(self) -> list[str]:
        """The most telling first. The last tells any two machines apart."""
        host = self.host
        unmitigated = sum(state.startswith("Vulnerable") for state in host.mitigations.values())
        return [
            _TARGETS.get(self.target, self.target),
            f"family {host.family} model {host.model}" if host.family else "model not recorded",
            f"Linux {host.kernel}",
            f"{unmitigated} CPU flaw{'' if unmitigated == 1 else 's'} unpatched"
            if unmitigated
            else "CPU flaws patched",
            f"machine {self.id}",
        ]
