"""On-demand prices, in US dollars an hour."""

import json
from contextlib import suppress

from botocore.exceptions import BotoCoreError, ClientError

from rpslab.measure.targets.aws.account import AwsAccount
from rpslab.measure.targets.aws.order import Order
from rpslab.store.price_list import prices

LISTED_IN = "the us-east-1 list prices in data/published/prices.csv"
# A public address is $0.005 an hour, and 30 GB of gp3 about $0.003.
DISK_AND_ADDRESS = 0.01


def hourly_prices(account: AwsAccount, types: set[str]) -> tuple[dict[str, float], str]:
    """The prices that could be found, and where they come from."""
    with suppress(BotoCoreError, ClientError, LookupError):
        return {kind: _current(account, kind) for kind in sorted(types)}, "today's prices"
    return {kind: price for kind, price in prices().items() if kind in types}, LISTED_IN


def listed_cost(order: Order) -> float | None:
    """With no account. None if a type has no price in the list."""
    listed = prices()
    if not listed.keys() >= set(order.types):
        return None
    return round(
        sum(listed[kind] + DISK_AND_ADDRESS for kind in order.types) * order.minutes / 60, 2
    )


def _current(account: AwsAccount, kind: str) -> float:
    wanted = {
        "instanceType": kind,
        "regionCode": account.region,
        "operation": "RunInstances",  # plain Linux
        "tenancy": "Shared",
        "capacitystatus": "Used",
    }
    reply = account.client("pricing", "us-east-1").get_products(
        ServiceCode="AmazonEC2",
        Filters=[{"Type": "TERM_MATCH", "Field": k, "Value": v} for k, v in wanted.items()],
    )
    for product in reply["PriceList"]:
        for term in json.loads(product)["terms"]["OnDemand"].values():
            for dimension in term["priceDimensions"].values():
                if price := float(dimension["pricePerUnit"]["USD"]):
                    return price
    raise LookupError(kind)
