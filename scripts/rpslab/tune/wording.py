"""How a search describes its load."""

from rpslab.model.options import Options


def load(options: Options) -> str:
    asked = (
        f"a mix of {len(options.load.mix)} requests"
        if options.requests
        else f"{options.method} {options.path}"
    )
    parts = [
        f"{asked} on {options.connections} connections",
        f"a pipeline of {options.pipeline}" * (options.pipeline > 1),
        "a new connection for each request" * (not options.keep_alive),
        "TLS" * (options.scheme == "https"),
        _impairment(options),
    ]
    return ", ".join(filter(None, parts))


def _impairment(options: Options) -> str:
    if not (options.delay_ms or options.loss_percent):
        return "no added delay or loss"
    return f"{options.delay_ms:g} ms of delay and {options.loss_percent:g}% loss"
