"""An AWS account in one region, with boto3's failures turned into advice."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from rpslab.errors import LabError

SIGN_IN = "Run `aws configure` or `aws sso login`, or set AWS_PROFILE."
_BAD_CREDENTIALS = ("ExpiredToken", "InvalidClientTokenId", "AuthFailure", "SignatureDoesNotMatch")
_PATIENT = Config(retries={"mode": "standard", "max_attempts": 6}, connect_timeout=10)


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except NoCredentialsError:
        raise LabError(f"Cannot {doing}: there are no AWS credentials. {SIGN_IN}") from None
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        advice = ""
        if code.startswith(_BAD_CREDENTIALS):
            advice = SIGN_IN
        elif code.startswith(("AccessDenied", "Unauthorized")):
            advice = "docs/aws.md lists the permissions that the lab needs."
        raise LabError(f"Cannot {doing}: {error} {advice}".strip()) from None
    except BotoCoreError as error:
        raise LabError(f"Cannot {doing}: {error}") from None


class AwsAccount:
    def __init__(self, region: str | None = None, fallback: str | None = None) -> None:
        with explained("read your AWS settings"):
            self._session = boto3.Session(region_name=region)
        chosen = self._session.region_name or fallback
        if not chosen:
            raise LabError("No AWS region is set. Give --region, or set AWS_DEFAULT_REGION.")
        self.region: str = chosen
        self._clients: dict[tuple[str, str], Any] = {}

    def client(self, service: Any, region: str | None = None) -> Any:
        key = (service, region or self.region)
        if key not in self._clients:
            self._clients[key] = self._session.client(service, region_name=key[1], config=_PATIENT)
        return self._clients[key]

    def every(self, service: str, operation: str, path: str, **arguments: Any) -> list[Any]:
        """The items at a JMESPath, over all pages of a reply."""
        pages = self.client(service).get_paginator(operation).paginate(**arguments)
        return [item for item in pages.search(path) if item is not None]
