"""The traffic of a search, in words for its files, the terminal and its page."""

from rpslab.model.traffic import Traffic


def load(traffic: Traffic) -> str:
    asked = f"{traffic.method} {traffic.path}"
    if traffic.mix:
        asked = f"a mix of {len(traffic.mix)} requests"
    rate = f"{traffic.rate} of the peak rate" if traffic.share else f"{traffic.rate} a second"
    parts = {
        f"{asked} on {traffic.burst or traffic.connections} connections": True,
        "all opened at once": traffic.burst,
        f"at {rate}": traffic.rate,
        f"pauses of {traffic.pause_ms:g} ms": traffic.pause_ms,
        f"a pipeline of {traffic.pipeline}": traffic.pipeline > 1,
        "a new connection for each request": not traffic.keep_alive,
        "TLS": traffic.scheme == "https",
        f"{traffic.delay_ms:g} ms of delay and {traffic.loss_percent:g}% loss": traffic.has_path,
        f"{traffic.mbit:g} Mbit/s": traffic.mbit,
        "no added delay or loss": not traffic.has_path,
    }
    return ", ".join(text for text, applies in parts.items() if applies)
