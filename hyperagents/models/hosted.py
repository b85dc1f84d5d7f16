"""Claude, or any server that speaks the Messages API, through the Anthropic SDK."""

from __future__ import annotations

import anthropic

from hyperagents.errors import Unscored
from hyperagents.models.messages import Body

_SPEND_LIMITS = ("usage limits", "credit balance", "enforced_spend_limit_reached")


class HostedModel:
    def __init__(self, name: str, base_url: str | None, api_key: str | None) -> None:
        self.name = name
        # The SDK's own retries obey any `retry-after`, even one of hours.
        self._client = anthropic.Anthropic(base_url=base_url, api_key=api_key, max_retries=0)

    def prepare(self) -> None:
        pass

    def complete(self, request: Body, timeout: float) -> Body:
        extra = {key: value for key, value in request.items() if key not in ("model", "max_tokens", "messages")}
        try:
            reply = self._client.messages.with_raw_response.create(
                model=self.name,
                max_tokens=request["max_tokens"],
                messages=request["messages"],
                extra_body=extra,
                timeout=anthropic.Timeout(timeout, connect=min(timeout, 10.0)),
            ).http_response.json()
        except anthropic.APIStatusError as error:
            raise self._classified(error) from None
        except anthropic.APIConnectionError as error:
            if type(error.__cause__).__name__ == "ReadTimeout":
                raise Unscored("timeout", f"{self.name} did not answer within {timeout:g} s") from None
            raise Unscored("outage", f"could not reach {self._client.base_url}: {error.__cause__}") from None
        except ValueError:
            reply = None
        if not isinstance(reply, dict) or not isinstance(reply.get("content"), list):
            raise Unscored("outage", f"{self._client.base_url} did not send a Messages reply")
        return reply

    def _classified(self, error: anthropic.APIStatusError) -> Unscored:
        status, body = error.status_code, str(error.body or error.message)
        message = f"{self.name} answered {status}: {(error.api_message or body)[:300]}"
        if self._client.api_key and len(self._client.api_key) > 8:
            message = message.replace(self._client.api_key, "[key]")
        if status in (401, 402, 403, 404) or any(words in body for words in _SPEND_LIMITS):
            return Unscored("blocked", message)
        if status in (408, 409, 429) or status >= 500:
            wait = error.response.headers.get("retry-after", "")
            return Unscored("outage", message, float(wait) if wait.isdecimal() else 0.0)
        return Unscored("crash", message)
