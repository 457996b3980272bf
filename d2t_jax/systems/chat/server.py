"""Asks a chat server: several requests at once, with retries, a cache and a count of tokens."""

import base64
import collections
import ipaddress
import json
import logging
import os
import re
import tempfile
import threading
import urllib.parse
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

from d2t_jax.data.cache import cache_folder, digest
from d2t_jax.errors import UserError, require
from d2t_jax.systems.chat.rows import listed, one_line

try:
    import openai
except ImportError:
    raise UserError(
        "A chat server needs the extra chat. Install it: pip install 'd2t_jax[chat]'"
    ) from None

_logger = logging.getLogger(__name__)
AT_ONCE = 8
_RETRIES = 4
_MOST_QUOTED = 300
_SHORTEST_KEY = 16
"""A shorter one, such as "ollama", is a stand-in that a true text may hold."""
_EXAMPLE = "such as http://localhost:8080/v1"
_THOUGHTS = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
_UNFINISHED = re.compile("length|max_tokens|filter|error|abort")
# OpenAI, vLLM, llama.cpp and Azure say so when the fault is with one request's content.
_UNFIT_CONTENT = re.compile(r"context.(?:length|size|window)|content.filter", re.IGNORECASE)


class Request(NamedTuple):
    turns: Sequence[str]
    """The system's message, and then those of the user and the assistant by turns."""
    options: Mapping[str, object] = {"temperature": 0}
    is_usable: Callable[[str], object] = bool
    """A reply that fails this is not cached, so that the next command asks again."""

    @property
    def messages(self) -> list[dict[str, str]]:
        roles = ["system", *["user", "assistant"] * len(self.turns)]
        return [{"role": x, "content": turn} for x, turn in zip(roles, self.turns, strict=False)]


class Reply(NamedTuple):
    text: str
    problem: str = ""
    """Why the text is unfinished or empty."""


class ChatServer:
    """`url` has no credentials, so it may be shown and stored. Nothing else here may."""

    def __init__(self, url: str, model_name: str | None = None) -> None:
        parts = _parsed(url)
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")
        self._is_local = _is_loopback(parts.hostname or "")
        self._is_exposed = parts.scheme == "http" and not self._is_local
        authorization, self._secrets = _credentials(parts)
        self._headers: dict[str, Any] = {"Authorization": authorization or openai.Omit()}
        # A redirect would take the rows to another address, and a proxy would take local ones away.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not self._is_local)
        self._client = openai.OpenAI(
            base_url=self.url, api_key="in the headers", max_retries=_RETRIES, http_client=http
        )
        self._cache, self._lock = _ReplyCache(), threading.Lock()
        self._counts = collections.Counter[str]()
        self._refused_options: set[str] = set()
        self.model_name = model_name or self._only_model()

    def announce(self, what: str) -> None:
        """Says what is about to be sent. Python's logging shows a warning even if not set up."""
        way = ", unencrypted" if self._is_exposed else ""
        level = logging.INFO if self._is_local else logging.WARNING
        _logger.log(level, "Sending to %s at %s%s: %s.", self.model_name, self.url, way, what)

    def log_usage(self) -> None:
        """Logs the requests and tokens since the last call."""
        with self._lock:
            counts, self._counts = self._counts, collections.Counter()
        if not counts:
            return
        said = (
            f"Requests: {counts['sent']:,} sent, and {counts['cached']:,} answered from the cache. "
            f"Tokens: {counts['prompt_tokens']:,} in, and {counts['completion_tokens']:,} out."
        )
        if counts["uncounted"]:
            said += f" The server did not count those of {counts['uncounted']:,} requests."
        _logger.info("%s", said)

    def ask_all(self, requests: Sequence[Request], at_once: int | None = None) -> Iterator[Reply]:
        """The replies in order. After an error, no further request is begun."""
        errors: list[UserError] = []

        def ask(request: Request) -> Reply:
            if errors:
                raise errors[0]
            try:
                return self.ask(request)
            except UserError as error:
                errors.append(error)
                raise

        if len(requests) < 2:
            yield from map(self.ask, requests)
            return
        # Unlike those of concurrent.futures, these threads do not hold up Ctrl-C.
        with ThreadPool(min(at_once or AT_ONCE, len(requests))) as pool:
            yield from pool.imap(ask, requests)

    def ask(self, request: Request) -> Reply:
        key = digest([self.url, self.model_name, request.messages, request.options])
        if text := self._cache.get(key):
            self._count(cached=1)
            return Reply(text)
        try:
            reply = self._send(request)
        except UserError as error:
            kept = " The replies so far are kept, and are not asked for again."
            raise UserError(f"{error}{kept if self._counts['sent'] else ''}") from None
        if not reply.problem and request.is_usable(reply.text):
            self._cache.add(key, reply.text)
        return reply

    def _send(self, request: Request) -> Reply:
        options = {k: x for k, x in request.options.items() if k not in self._refused_options}
        messages: Any = request.messages
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self.model_name,
                messages=messages,
                extra_body=options,
                extra_headers=self._headers,
            )
        except openai.APIStatusError as error:
            is_refusal, body = error.status_code in (400, 413, 422), error.response.text
            # Reasoning models refuse a temperature, and older servers max_completion_tokens.
            if is_refusal and (named := {name for name in options if name in body}):
                for name in named - self._refused_options:
                    _logger.info("The server refuses %s, which is therefore left out.", name)
                self._refused_options |= named
                return self._send(request)
            if error.status_code == 413 or (is_refusal and _UNFIT_CONTENT.search(body)):
                return Reply("", f"the server refused the request ({self._message_of(error)})")
            raise self._explained(error) from None
        except openai.OpenAIError as error:
            raise self._explained(error) from None
        try:
            return self._reply(json.loads(response.text))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._not_a_chat_server(response.text) from None

    def _reply(self, body: Any) -> Reply:
        choice, usage = body["choices"][0], body.get("usage") or {}
        tokens = {
            name: int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens")
        }
        self._count(sent=1, uncounted=not usage, **tokens)
        content = choice["message"].get("content") or ""
        if isinstance(content, list):  # Some servers give thoughts and text as parts.
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        text = _THOUGHTS.sub("", content).strip().encode(errors="replace").decode()
        for secret in self._secrets:
            if len(secret) >= _SHORTEST_KEY:
                text = text.replace(secret, "***")
        if _UNFINISHED.search(reason := choice.get("finish_reason") or ""):
            return Reply(text, f"the reply was cut short ({self._quoted(reason)})")
        return Reply(text, "" if text else "the reply was empty")

    def _only_model(self) -> str:
        try:
            response = self._client.models.with_raw_response.list(extra_headers=self._headers)
            names = sorted(str(model["id"]) for model in json.loads(response.text)["data"])
        except openai.OpenAIError as error:
            raise self._explained(error) from None
        except (ValueError, LookupError, TypeError):
            raise self._not_a_chat_server(response.text) from None
        shown = listed(map(self._quoted, names)) or "none"
        require(len(names) == 1, f"Give a --model_name. {self.url} has these: {shown}.")
        return one_line(names[0])

    def _explained(self, error: openai.OpenAIError) -> UserError:
        if isinstance(error, openai.APITimeoutError):
            return UserError(f"{self.url} did not answer in time. Try again, or another server.")
        if not isinstance(error, openai.APIStatusError):
            cause = self._quoted(str(error.__cause__ or error))
            return UserError(f"Cannot reach {self.url} ({cause}). Is the server running there?")
        status = error.status_code
        if status in (401, 403):  # The server's own message may quote a part of the key.
            what = "refused the credentials" if self._secrets else "needs a key"
            return UserError(f"{self.url} {what} (HTTP {status}). Set OPENAI_API_KEY to its key.")
        if status < 400:
            return UserError(
                f"{self.url} redirects to another address (HTTP {status}), and rows go only where "
                "you send them. If you trust that address, give it as --model."
            )
        if status == 429:
            cure = "Try again later, or with a smaller --batch_size."
        elif status >= 500:
            cure = "Try again once the server has recovered."
        else:
            cure = "Check --model_name, and the URL, which mostly ends in /v1."
        return UserError(f"{self.url} answered HTTP {status} ({self._message_of(error)}). {cure}")

    def _not_a_chat_server(self, body: str) -> UserError:
        return UserError(
            f"{self.url} did not answer as an OpenAI-compatible server ({self._quoted(body)}). "
            f"Give the base of its API, {_EXAMPLE}."
        )

    def _message_of(self, error: openai.APIStatusError) -> str:
        own = error.body.get("message") if isinstance(error.body, dict) else None
        return self._quoted(str(own or error.response.text))

    def _quoted(self, words: str) -> str:
        """The server's words for a message. They may hold a secret in part, or with escapes."""
        for secret in self._secrets:
            words = words.replace(secret, "***") if len(secret) >= 4 else words
            for piece in set(re.findall(r"\w{6,}", words)):
                words = words.replace(piece, "***") if piece in secret else words
        return one_line(words, _MOST_QUOTED)

    def _count(self, **counts: int) -> None:
        with self._lock:
            self._counts.update(counts)


def _parsed(url: str) -> urllib.parse.SplitResult:
    """No error quotes the URL, since it may hold a password."""
    try:
        parts = urllib.parse.urlsplit(url.strip())
        is_whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_whole = False
    require(is_whole and "@" not in parts.path, f"--model is no valid URL. Give one {_EXAMPLE}.")
    require(
        not (parts.query or parts.fragment),
        "Give the server's URL without ? or #. A key belongs in OPENAI_API_KEY.",
    )
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions"))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _credentials(parts: urllib.parse.SplitResult) -> tuple[str, list[str]]:
    """The Authorization header, if any, and the secrets that it stands for."""
    if parts.username or parts.password:
        user, password = (urllib.parse.unquote(x or "") for x in (parts.username, parts.password))
        token = base64.b64encode(f"{user}:{password}".encode()).decode()
        return f"Basic {token}", [token, password or user]
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    require(
        key.isascii() and key.isprintable(),
        "OPENAI_API_KEY holds a character that no key has. Set it again.",
    )
    return (f"Bearer {key}", [key]) if key else ("", [])


class _ReplyCache:
    """One file for each reply. They hold the user's data, so only the user may read them."""

    def __init__(self) -> None:
        self._folder, self._has_warned = cache_folder("chat"), False

    def get(self, key: str) -> str | None:
        try:
            return json.loads((self._folder / f"{key}.json").read_bytes())["reply"]
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def add(self, key: str, text: str) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as file:
                json.dump({"reply": text}, file)
            Path(file.name).replace(self._folder / f"{key}.json")
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                _logger.warning(
                    "Cannot keep the replies in %s (%s). Set D2T_CACHE_DIR to another folder.",
                    self._folder,
                    error.strerror,
                )
