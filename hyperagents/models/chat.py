"""A server that speaks OpenAI's Chat Completions API, such as OpenAI, Azure, Ollama or vLLM, as a Messages model."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

import httpx2

from hyperagents.models import chat_format, openai_replies
from hyperagents.models.faults import Outage, Rejected, fault_of
from hyperagents.models.messages import Body, OpenAiApi, Original, text_of, tool_calls_of
from hyperagents.models.names import is_openai_reasoner
from hyperagents.models.openai_requests import LIMIT_NAMES
from hyperagents.models.wire import Exchange
from hyperagents.system.process import ProcessManager

_OLD_LIMIT = "max_tokens"
_NEW_LIMIT = "max_completion_tokens"
_PATHS = {"chat": "chat/completions", "responses": "responses", "embeddings": "embeddings"}
_UNKNOWN_PARAMETER = re.compile(r"unsupported|not supported|unrecognized|unknown|unexpected|extra", re.IGNORECASE)


class ChatModel:
    """A Chat Completions server as a `Model`. It learns what the server refuses, and keeps to that in later calls."""

    def __init__(self, name: str, base_url: str, api_key: str | None, *, use_proxy: bool = True) -> None:
        self.name = name
        url = httpx2.URL(base_url)
        root = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._urls = {api: url.copy_with(path=f"{root}/{path}") for api, path in _PATHS.items()}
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
        if original := request.get("original"):
            return self._until_accepted(lambda: self._as_written(original, request), original.api, timeout)
        return self.send(chat_format.to_chat(request), timeout)

    def send(self, body: Body, timeout: float) -> Body:
        """Send a Chat Completions request, and return a Messages reply."""
        reply = self._until_accepted(lambda: self._adapted(body), "chat", timeout)
        del reply["original"]
        if reply["sent"].get("reasoning_effort") != body.get("reasoning_effort"):
            reply["warning"] = f"{self.name} cannot reason and use tools in one call, so such calls had no reasoning."
        return reply

    def _until_accepted(self, write: Callable[[], Body], api: OpenAiApi, timeout: float) -> Body:
        """Post what `write` gives, and again for as long as what a rejection teaches changes that."""
        tried: list[Body] = []
        while True:
            tried.append(write())
            try:
                return self._post(api, tried[-1], timeout) | {"sent": tried[-1]}
            except Rejected as rejection:
                self._learn_from(str(rejection), tried[-1])
                if write() in tried:
                    raise

    def _as_written(self, original: Original, request: Body) -> Body:
        """An application's request as it wrote it, but unstreamed, and with our model, effort and limit."""
        body = {name: value for name, value in original.body.items() if name not in ("stream", "stream_options")}
        body["model"] = self.name
        is_chat = original.api == "chat"
        usual_limit = self._limit_name if is_chat else "max_output_tokens"
        if original.is_limited:
            body[next((name for name in LIMIT_NAMES if body.get(name)), usual_limit)] = request["max_tokens"]
        effort = (request.get("output_config") or {}).get("effort")
        if effort and is_chat:
            body["reasoning_effort"] = effort
        elif effort:
            body["reasoning"] = (body.get("reasoning") or {}) | {"effort": effort}
        return body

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

    def _post(self, api: OpenAiApi, body: Body, timeout: float) -> Body:
        url = self._urls[api]
        exchange = Exchange(self.name, url, timeout)
        try:
            with self._client.stream("POST", url, content=json.dumps(body), timeout=exchange.timeouts) as answer:
                exchange.read(answer)
        except httpx2.HTTPError as error:
            raise exchange.broken(error) from None
        completion = exchange.body()
        if not answer.is_success:
            raise fault_of(self.name, answer.status_code, completion, answer.headers)
        try:
            assert isinstance(completion, dict)
            self._require_no_error(completion, answer.headers)
            readers = {"responses": openai_replies.from_response, "embeddings": openai_replies.from_embeddings}
            return readers.get(api, self._reply)(completion) | {"original": completion}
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
        for tool_use, call in zip(tool_calls_of(reply), message.get("tool_calls") or [], strict=True):
            if "extra_content" in call:
                self._signatures[tool_use["id"]] = call["extra_content"]
        written = text_of(message.get("content"))
        if written != text_of(reply["content"]) and "</think>" in written and "<think>" not in written:
            self._thinks_untagged = True
        elif self._thinks_untagged and reply["stop_reason"] == "max_tokens" and "</think>" not in written:
            reply["content"] = [{"type": "text", "text": ""}]
        return reply
