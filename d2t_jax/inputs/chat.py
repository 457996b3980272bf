"""A language model's input, which is a conversation in the model's own chat template.

    system      the task, and the user's instruction    \\
    user        an example's facts                       |  the prompt, which all inputs share
    assistant   its text                                /
    user        the facts to describe                      the source
    assistant                                              the text, up to the end of the turn

The template only ever sees placeholders. Facts and texts are filled in after its control tokens
have been found, so they cannot add one.
"""

import copy
import dataclasses
import datetime
import itertools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import jinja2.sandbox
from tokenizers import decoders

from d2t_jax.errors import UserError, require
from d2t_jax.inputs.examples import Example, TextCodec
from d2t_jax.inputs.settings import TextSettings
from d2t_jax.inputs.tokenizer import Tokenizer

FILE = "prompt.json"

_TASK = "Write a fluent text that states every fact of the user's data, and nothing else."
# For a model that has no template, because it was never tuned on conversations.
_PLAIN_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "{{ {'system': '', 'user': 'Data:\\n', 'assistant': 'Text:\\n'}[message.role] }}"
    "{{ message.content }}{{ eos_token if message.role == 'assistant' else '' }}{{ '\\n' }}"
    "{% endfor %}{{ 'Text:\\n' if add_generation_prompt else '' }}"
)
# A prompt must not change from day to day. Llama 3's templates give this date without a clock.
_TODAY = datetime.datetime(2024, 7, 26)
_THINK, _THOUGHT = "<think>", "</think>"
_PLACEHOLDER = re.compile("\ue000([0-9]+)\ue001")


@dataclasses.dataclass(frozen=True)
class Chat:
    """The content of prompt.json. Its fields are part of the stored format."""

    template: str
    named_tokens: dict[str, str]
    """The `bos_token` and `eos_token` that the template may use."""
    stops: Sequence[int]
    """The ids at which the model's own settings end generation."""
    task: str = _TASK
    instruction: str = ""
    examples: Sequence[Sequence[str]] = ()
    """Pairs of a source and its text."""

    @classmethod
    def from_json(cls, text: str) -> "Chat":
        return cls(**json.loads(text))

    @classmethod
    def from_pretrained(cls, folder: Path) -> "Chat":
        def fields(name: str) -> dict[str, Any]:
            return json.loads((folder / name).read_bytes()) if (folder / name).exists() else {}

        if exported := fields(FILE):
            return cls(**exported)
        stored = fields("tokenizer_config.json")
        template = stored.get("chat_template")
        if (path := folder / "chat_template.jinja").exists():
            template = path.read_text(encoding="utf-8-sig")
        elif isinstance(template, list):
            template = {each["name"]: each["template"] for each in template}["default"]
        named = {name: stored.get(name) or "" for name in ("bos_token", "eos_token")}
        stops: list[int] = []
        for name in ("config.json", "generation_config.json"):
            ids = fields(name).get("eos_token_id")
            stops += [ids] if isinstance(ids, int) else ids or []
        chat = cls(
            template or _PLAIN_TEMPLATE,
            {name: x["content"] if isinstance(x, dict) else x for name, x in named.items()},
            stops,
        )
        return chat._without_thinking()

    def _without_thinking(self) -> "Chat":
        """Some models think whatever `enable_thinking` says. They get a thought that is over."""
        reply = self.render(["system", "user"]).rpartition("\ue001")[2]
        if _THOUGHT in reply or not (_THINK in reply or _THOUGHT in self.template):
            return self
        opening = "" if _THINK in reply else f"{_THINK}\n"
        thought = json.dumps(f"{opening}\n{_THOUGHT}\n\n")
        ending = "{% if add_generation_prompt %}{{ " + thought + " }}{% endif %}"
        # Jinja drops a template's last line break, which would now be inside it.
        return dataclasses.replace(self, template=self.template.removesuffix("\n") + ending)

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=1, ensure_ascii=False) + "\n"

    def messages(self) -> list[dict[str, str]]:
        """The prompt, in the form that transformers' `apply_chat_template` takes."""
        system = {"role": "system", "content": f"{self.task} {self.instruction}".strip()}
        turns = [x for pair in self.examples for x in zip(("user", "assistant"), pair, strict=True)]
        return [system, *({"role": role, "content": content} for role, content in turns)]

    def render(self, roles: Sequence[str]) -> str:
        """Writes turns whose contents are numbered placeholders, and opens the model's turn."""

        def refuse(message: str) -> NoReturn:
            raise jinja2.TemplateError(message)

        # A template comes from the hub, so it runs in a sandbox, set up as transformers' is.
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        # transformers' own tag marks the model's turns for a loss, and writes its content.
        template = re.sub(r"(\{%-?\s*(?:end)?)generation\b", r"\1with", self.template)
        messages = [{"role": x, "content": f"\ue000{i}\ue001"} for i, x in enumerate(roles)]
        try:
            rendered = sandbox.from_string(template).render(
                messages=messages,
                add_generation_prompt=roles[-1] == "user",
                enable_thinking=False,
                raise_exception=refuse,
                strftime_now=_TODAY.strftime,
                tools=None,
                **self.named_tokens,
            )
            if _PLACEHOLDER.findall(rendered) != list(map(str, range(len(roles)))):
                refuse("it does not write each message once")
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise UserError(
                f"The model's chat template fails on a system message and plain turns: {error}. "
                "Choose another model, or mend its chat_template."
            ) from error
        return rendered


class ChatTokenizer(Tokenizer):
    """A language model's own tokenizer. A text ends with the token that ends the model's turn."""

    prompt: list[int]
    """The tokens before each source."""
    reply: list[int]
    """The tokens between a source and its text."""

    def __init__(self, serialized: str, chat: Chat) -> None:
        super().__init__(serialized)
        backend = self._backend
        backend.no_truncation()
        backend.no_padding()
        # A prompt is put together from parts, so a part must keep its own start, and all bytes.
        keeps_bytes = isinstance(backend.decoder, decoders.ByteLevel) or (
            getattr(backend.model, "byte_fallback", False)
            and backend.encode("a", add_special_tokens=False).tokens == ["a"]
        )
        require(
            keeps_bytes,
            "The model's tokenizer is not a byte-level one. Llama 2 and models like it are not "
            "supported. Choose a Llama 3, a SmolLM2, a Qwen2.5, a Qwen3 or a Gemma 3.",
        )
        # Qwen does not mark <think> and <tool_call> as special, so a cell could spell them.
        added = backend.get_added_tokens_decoder().items()
        self._controls = {
            token.content: index
            for index, token in added
            if token.special or re.fullmatch(r"<.+>|\[.+\]", token.content)
        }
        require(bool(self._controls), "The model's tokenizer has no special tokens. Add its own.")
        backend.add_special_tokens(list(self._controls))
        self._frame(chat)

    @classmethod
    def from_pretrained(cls, folder: Path) -> "ChatTokenizer":
        path = folder / "tokenizer.json"
        require(path.exists(), f"{folder} has no tokenizer. Add the model's tokenizer.json.")
        try:
            return cls(path.read_text(encoding="utf-8-sig"), Chat.from_pretrained(folder))
        except UserError:
            raise
        except Exception as error:  # The tokenizers library raises bare Exceptions.
            raise UserError(f"Cannot read the tokenizer's files in {folder}: {error!r}") from error

    def with_chat(self, chat: Chat) -> "ChatTokenizer":
        other = copy.copy(self)
        other._frame(chat)
        return other

    def for_sources(self) -> "ChatTokenizer":
        """Ends a text with the reply's header. The model feeds its last token to the first step."""
        other = copy.copy(self)
        other._end, other.end_length = self.reply[:-1], len(self.reply) - 1
        return other

    def encode(self, text: str) -> list[int]:
        return self._plain(text) + self._end

    def after_thinking(self, tokens: list[int]) -> list[int]:
        """The tokens of a model's answer, without any reasoning before it or left unfinished."""
        opening, closing = self._controls.get(_THINK), self._controls.get(_THOUGHT)
        start = max((i + 1 for i, token in enumerate(tokens) if token == closing), default=0)
        return list(itertools.takewhile(lambda token: token != opening, tokens[start:]))

    def _plain(self, text: str) -> list[int]:
        return self._backend.encode(text, add_special_tokens=False).ids

    def _frame(self, chat: Chat) -> None:
        roles, contents = ([x[key] for x in chat.messages()] for key in ("role", "content"))
        before, after = chat.render([*roles, "user"]).split(f"\ue000{len(roles)}\ue001")
        self.chat, self.prompt, self.reply = chat, self._fill(before, contents), self._fill(after)
        require(bool(self.reply), "The model's chat template does not open its turn. Mend that.")
        closing = self._fill(chat.render(["system", "user", "assistant"]).rpartition("\ue001")[2])
        ends = [x for x in closing[:1] if x in self._controls.values()] + list(chat.stops)
        require(bool(ends), "The model names no token that ends a text. Give it an eos_token_id.")
        self._end = ends[:1]

    def _fill(self, rendered: str, contents: Sequence[str] = ()) -> list[int]:
        controls = "|".join(map(re.escape, sorted(self._controls, key=len, reverse=True)))
        tokens = []
        for index, part in enumerate(re.split(f"({controls})", rendered)):
            text = _PLACEHOLDER.sub(lambda found: contents[int(found[1])], part)
            tokens += [self._controls[part]] if index % 2 else self._plain(text)
        return tokens


class ChatCodec(TextCodec):
    tokenizer: ChatTokenizer

    def __init__(self, tokenizer: ChatTokenizer, settings: TextSettings) -> None:
        super().__init__(tokenizer, settings, tokenizer.for_sources())

    def files(self) -> dict[str, str]:
        return {"tokenizer.json": self.tokenizer.serialized, FILE: self.tokenizer.chat.to_json()}

    def text(self, tokens: list[int], example: Example) -> str:
        answer = self.tokenizer.after_thinking(tokens)
        return " ".join(self.tokenizer.decode(answer).split())
