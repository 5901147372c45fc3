"""Making sure that a URL leads to the host that the user named, and to no other."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress

from rpslab.errors import LabError
from rpslab.measure.hosts.host import Host, quote


def address_for(name: str, server: Host, own: Collection[str], given: str | None) -> str | None:
    """Which of the server's own addresses a URL's host means; None if any will do.

    With an address `given`, a name is only the Host header, and is not looked up.
    """
    found = []
    with suppress(ValueError):
        found = [str(ipaddress.IPv4Address(name))]
    if given and not found:
        return given
    if not found:
        listed = server.execute(f"getent ahostsv4 {quote(name)}").output
        found = sorted({line.split()[0] for line in listed.splitlines()})
    if found and all(ipaddress.ip_address(each).is_loopback for each in found):
        return given
    if address := next((each for each in found if each in own and given in (None, each)), None):
        return address
    if given and found[0] in own:
        raise LabError("--url and --address name two addresses. Leave --address out.")
    raise LabError(
        f"The host in --url leads to {', '.join(found) or 'no IPv4 address'}, and {server.name} "
        f"has {', '.join(own) or 'none'}. Load goes only to the host that you name. Put one of its "
        "addresses in the URL, or keep a name there and add --address."
    )
