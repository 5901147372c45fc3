"""From an order to hosts that answer, and back to nothing."""

import secrets
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.targets.aws.access import Access
from rpslab.measure.targets.aws.account import AwsAccount
from rpslab.measure.targets.aws.order import Order
from rpslab.measure.targets.aws.quote import quote
from rpslab.measure.targets.aws.stack import CloudStack, Say

Agree = Callable[[str], bool]


def up(order: Order, agree: Agree, say: Say) -> CloudStack:
    """Check, ask, create. If that fails or is interrupted, nothing is left."""
    account = AwsAccount(order.region)
    offer = quote(account, order)
    if not agree(str(offer)):
        raise LabError("Nothing was created.")
    stack = CloudStack(account, f"rpslab-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")
    access = Access(stack.name)
    public_key = access.create(account.region)
    try:
        with _signals_interrupt():
            stack.create(offer, public_key, say)
            say("Waiting for the instances to print their SSH host keys")
            access.describe(stack.instances())
    except BaseException as failure:
        if isinstance(failure, LabError):
            say(str(failure))  # or a failed deletion would hide it
        down(stack, say)
        raise
    return stack


def down(stack: CloudStack, say: Say) -> None:
    say(f"Deleting {stack.name}")
    try:
        stack.delete()
    except KeyboardInterrupt:
        say(f"The deletion of {stack.name} is NOT confirmed. Check with: rpslab aws list")
        raise
    Access(stack.name).remove()
    say(f"Deleted {stack.name}; none of its instances is left.")


@contextmanager
def rented(order: Order, agree: Agree, say: Say) -> Iterator[list[Path]]:
    """A hosts file for each server of a new stack, which is deleted however the block ends."""
    stack = up(order, agree, say)
    try:
        with _signals_interrupt():
            yield Access(stack.name).hosts_files()
    finally:
        down(stack, say)


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    """Treat `kill` and a closed terminal like Ctrl-C, so that they delete the stack too."""
    caught = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]
    for each in caught:
        signal.signal(each, signal.default_int_handler)
    try:
        yield
    finally:
        for each in caught:
            signal.signal(each, signal.SIG_DFL)
