"""A copy of this host's firewall that costs a packet the same walk, and lets every packet pass.

Rules name addresses, so they stay in memory: never in a run, a journal or an error.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from rpslab.measure.hosts.host import Host, quote

MARKER = "rpslab_host"  # a table with no hook, by which the netfilter knob knows the copy
_KINDS = ("table", "chain", "set", "map", "rule")  # in the order that they must be loaded
# What ends a packet's walk becomes `accept`. What is in neither list, such as `log`, is left out.
_HARMLESS = {"match", "accept", "return", "continue", "jump", "goto", "vmap", "notrack", "limit"}
_ENDS = {
    *("drop", "reject", "queue", "nfqueue", "fwd", "synproxy", "tproxy"),
    *("snat", "dnat", "masquerade", "redirect", "netmap"),
}
_TRACKS = re.compile(
    r'(?i)(\{"|"name": "|-[mj] )(ct|ct count|conn(track|limit|mark)|state|[sd]nat|masquerade'
    r'|redirect|netmap)[" \n]'
)
_QUOTED = r'"(?:\\.|[^"\\])*"'
_IPTABLES_RULE = re.compile(rf'(-A (?:{_QUOTED}|[^"])*?)(?: -([jg]) (\S+)(.*))?')
# A namespace has none of the host's interface numbers.
_BY_NAME = {"iif": "iifname", "oif": "oifname", "iface_index": "ifname"}
Item = dict[str, Any]


def _fed(program: str, text: str) -> str:
    return f"printf '%s\\n' {quote(text)} | {program}\n"


def _rewritten(node: Any, names: dict[str, str]) -> Any:
    if isinstance(node, list):
        return [_rewritten(each, names) for each in node]
    if node == {"drop": None}:  # in a verdict map
        return {"accept": None}
    if isinstance(node, dict):
        return {k: _rewritten(v, names) for k, v in node.items() if k not in ("handle", "comment")}
    return names.get(node, node)


def _statements(given: list[Item]) -> list[Item]:
    kept: list[Item] = []
    for statement in given:
        (kind,) = statement
        if kind in _ENDS:
            return [*kept, {"accept": None}]
        if kind == "counter":
            kept.append({"counter": None})
        elif kind in _HARMLESS and not isinstance(statement[kind], str):  # that names an object
            kept.append(statement)
    return kept


def _nft(items: list[Item], kinds: tuple[str, ...], device: str, nic: str) -> str:
    loaded = []
    for kind in kinds:
        for item in (_rewritten(i[kind], _BY_NAME | {device: nic}) for i in items if kind in i):
            if kind == "table":
                item.pop("flags", None)  # an owned table would go when nft exits
            elif kind == "rule":
                item["expr"] = _statements(item["expr"])
            elif "hook" in item:
                item["policy"] = "accept"
                if "dev" in item and nic not in item["dev"]:
                    item = {key: item[key] for key in ("family", "table", "name")}
                elif item["family"] == "netdev" or item["hook"] == "ingress":
                    item["dev"] = nic
            loaded.append({"add": {kind: item}})
    return _fed("nft -j -f -", json.dumps({"nftables": loaded}))


def _iptables(saved: str, chains: set[str], device: str, nic: str) -> str:
    lines = []
    for line in saved.splitlines():
        if line.startswith(":"):
            if line[1:].split()[0] in chains:  # it names absent ones too, and each would add a hook
                lines.append(line.replace(" DROP ", " ACCEPT "))
        elif line.startswith(("*", "COMMIT")):
            lines.append(line)
        elif (rule := _IPTABLES_RULE.fullmatch(line)) and " -m set " not in line:  # no ipsets here
            matches, how, target, rest = rule.groups("")
            matches = re.sub(rf"( -[io]) {re.escape(device)}(?!\S)", rf"\1 {nic}", matches)
            if target in (*chains, "ACCEPT", "RETURN", "NOTRACK") or rest == " --notrack":
                matches += f" -{how} {target}{rest}"
            elif target.lower() in _ENDS:
                matches += " -j ACCEPT"
            lines.append(matches)
    return "\n".join(lines)


def copy_rules(
    host: Host, device: str, nic: str, loads: Callable[[str], bool]
) -> tuple[str | None, list[str]]:
    """Shell that loads the copy, and notes on what it lacks. The shell is empty if the host has
    no hook, and None if its rules cannot be had."""
    listed = host.execute("nft -j list ruleset")
    if host.succeeds("grep -qs . /proc/net/ip_tables_names /proc/net/ip6_tables_names"):
        return None, ["The baseline lacks this host's firewall rules: it uses legacy iptables."]
    try:
        items: list[Item] = json.loads(listed.output)["nftables"]
    except ValueError:
        return None, ["The baseline lacks this host's firewall, if any: that takes root and nft."]
    tables: dict[tuple[str, str], list[Item]] = {}
    for item in items:
        for kind in item.keys() & _KINDS:
            name = item[kind]["name" if kind == "table" else "table"]
            tables.setdefault((item[kind]["family"], name), []).append(item)

    script, tracks, notes = "", False, []
    for (family, name), own in tables.items():
        chains = [item["chain"] for item in own if "chain" in item]
        if "dormant" in own[0]["table"].get("flags", "") or not any("hook" in c for c in chains):
            continue
        text = json.dumps(own)
        whole = _nft(own, _KINDS, device, nic)
        if '{"xt":' in text:  # nft cannot load what it prints for iptables's extensions
            saved = host.execute(f"{family}tables-nft-save -t {quote(name)}").output
            rules = _iptables(saved, {chain["name"] for chain in chains}, device, nic)
            whole = _fed(f"{family}tables-nft-restore", rules) if "\n-A " in rules else "false"
            text += saved
        if not loads(whole):
            whole = _nft(own, ("table", "chain"), device, nic)
            notes = [
                "The baseline has the hooks of one of this host's firewall tables, not its rules."
            ]
        script += whole
        tracks = tracks or bool(_TRACKS.search(text))
    if not script:
        return "", []
    # A rule that is never reached turns on connection tracking, as the NAT rules did.
    tracking = "chain tracking { ct state new; }\n" if tracks else ""
    script += _fed("nft -f -", f"table inet {MARKER} {{\n{tracking}}}")
    if not loads(script):
        return None, ["The baseline lacks this host's firewall rules: a namespace refuses them."]
    return script, notes
