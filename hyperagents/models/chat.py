"""A server that speaks OpenAI's Chat Completions API, such as OpenAI, Azure, Ollama or vLLM, as a Messages model."""

from __future__ import annotations

import json
import re

import httpx2

from hyperagents.models import chat_format
from hyperagents.models.faults import Outage, Rejected, fault_of
from hyperagents.models.messages import Body, text_of
from hyperagents.models.names import is_openai_reasoner
from hyperagents.models.wire import Exchange
from hyperagents.system.process import ProcessManager

_OLD_LIMIT = "max_tokens"
_NEW_LIMIT = "max_completion_tokens"
_UNKNOWN_PARAMETER = re.compile(r"unsupported|not supported|unrecognized|unknown|unexpected|extra", re.IGNORECASE)


class ChatModel:
    """A Chat Completions server as a `Model`. It learns what the server refuses, and keeps to that in later calls."""

    def __init__(self, name: str, base_url: str, api_key: str | None, *, use_proxy: bool = True) -> None:
        self.name = name
        url = httpx2.URL(base_url)
        root = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url = url.copy_with(path=f"{root}/chat/completions")
        headers = {"content-type": "application/json"}
        if api_key:
            headers["authorization"] = f"Bearer {api_key}"
            if url.host.endswith(".azure.com") or "api-version" in url.params:
                headers["api-key"] = api_key
        self._client = httpx2.Client(headers=headers, limits=httpx2.Limits(max_connections=None), trust_env=use_proxy)
        self._limit_name = _NEW_LIMIT if url.host == "api.openai.com" or is_openai_reasoner(name) else _OLD_LIMIT
        self._tools_bar_reasoning = False
        self._thinks_untagged = False  # its template opens the thinking, so a reply has only the closing tag
        self._signatures: dict[str, object] = {}  # by tool call. Gemini refuses a history that lacks them.

    def prepare(self, processes: ProcessManager) -> None:
        pass

    def complete(self, request: Body, timeout: float) -> Body:
        return self.send(chat_format.to_chat(request), timeout)

    def send(self, body: Body, timeout: float) -> Body:
        """Send a Chat Completions request, and return a Messages reply."""
        tried: list[Body] = []
        while True:
            tried.append(self._adapted(body))
            try:
                reply = self._post(tried[-1], timeout)
                break
            except Rejected as rejection:
                self._learn_from(str(rejection), tried[-1])
                if self._adapted(body) in tried:
                    raise
        if tried[-1].get("reasoning_effort") != body.get("reasoning_effort"):
            reply["warning"] = f"{self.name} cannot reason and use tools in one call, so such calls had no reasoning."
        return reply

    def _adapted(self, body: Body) -> Body:
        """The request, changed to suit what has been learned of this server."""
        adapted = {"model": self.name, **body}
        adapted[self._limit_name] = adapted.pop(_OLD_LIMIT)
        if self._tools_bar_reasoning and body.get("tools"):
            adapted["reasoning_effort"] = "none"
        for turn in body["messages"]:
            for call in turn.get("tool_calls", ()):
                if call["id"] in self._signatures:
                    call["extra_content"] = self._signatures[call["id"]]
        return adapted

    def _learn_from(self, complaint: str, sent: Body) -> None:
        """Note which parameter a rejection complains of, so that the next request avoids it."""
        limit_name = _NEW_LIMIT if _NEW_LIMIT in sent else _OLD_LIMIT
        if limit_name in complaint and _UNKNOWN_PARAMETER.search(complaint):
            self._limit_name = _OLD_LIMIT if limit_name == _NEW_LIMIT else _NEW_LIMIT
        if sent.get("tools") and "reasoning_effort" in complaint and "tool" in complaint.lower():
            self._tools_bar_reasoning = True

    def _post(self, body: Body, timeout: float) -> Body:
        exchange = Exchange(self.name, self._url, timeout)
        try:
            with self._client.stream("POST", self._url, content=json.dumps(body), timeout=exchange.timeouts) as answer:
                exchange.read(answer)
        except httpx2.HTTPError as error:
            raise exchange.broken(error) from None
        completion = exchange.body()
        if not answer.is_success:
            raise fault_of(self.name, answer.status_code, completion, answer.headers)
        try:
            assert isinstance(completion, dict)
            self._require_no_error(completion, answer.headers)
            return self._reply(completion)
        except (AssertionError, LookupError, TypeError, AttributeError):
            raise exchange.garbled() from None

    def _require_no_error(self, completion: Body, headers: httpx2.Headers) -> None:
        """Raise the error that a completion holds, if any.

        A failure after the model has begun comes with a status of 200, and perhaps with the start of a text.
        """
        choice = (completion.get("choices") or [{}])[0]
        error = completion.get("error") or choice.get("error")
        if not error and choice.get("finish_reason") != "error":
            return
        fault = fault_of(self.name, 200, {"error": error or "it failed while writing"}, headers)
        fault.usage = chat_format.usage_of(completion)
        if isinstance(fault, Outage):
            fault.billed = bool(choice)
        raise fault

    def _reply(self, completion: Body) -> Body:
        """The completion as a Messages reply. Notes its tool calls' signatures, and how its thinking is marked."""
        reply: Body = chat_format.from_chat(completion) | {"model": self.name}
        message = completion["choices"][0]["message"]
        tool_uses: list[Body] = [block for block in reply["content"] if block["type"] == "tool_use"]
        for tool_use, call in zip(tool_uses, message.get("tool_calls") or [], strict=True):
            if "extra_content" in call:
                self._signatures[tool_use["id"]] = call["extra_content"]
        written = text_of(message.get("content"))
        if written != text_of(reply["content"]) and "</think>" in written and "<think>" not in written:
            self._thinks_untagged = True
        elif self._thinks_untagged and reply["stop_reason"] == "max_tokens" and "</think>" not in written:
            reply["content"] = [{"type": "text", "text": ""}]
        return reply
