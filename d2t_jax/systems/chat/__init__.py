"""The user's own chat model, behind any server that speaks OpenAI's protocol.

`server` is all that touches the network. `system` has the model write each text, and `judge` has it
check texts. `drafting` has it write patterns, from what `briefing` shows it, `trial` fills
them, and `review` judges the rows that `sampling` chooses.
"""

import re
from typing import TYPE_CHECKING

from d2t_jax.errors import UserError, require
from d2t_jax.systems.base import System
from d2t_jax.systems.registry import Recipe

if TYPE_CHECKING:
    from d2t_jax.checking.registered import Check
    from d2t_jax.systems.chat.server import ChatServer
    from d2t_jax.systems.saved_model import SavedModel
    from d2t_jax.systems.training_run import TrainingRun

NOT_FROM_A_FILE = (
    "A chat server is asked only if you give its URL yourself, as the model of generate, check or "
    "patterns. A config or a stored run cannot name one."
)
LENGTH_MARGIN = 2000
"""The default of `decode.length_margin`. A reasoning model's thoughts count too."""
_URL = re.compile(r"\s*(?:https?://|(?:\S+@)?[\w.-]+:\d+(?:/|$))", re.IGNORECASE)


def is_url(name: str) -> bool:
    """Whether --model names a server. HOST:PORT counts too, so that its error is a helpful one."""
    return bool(_URL.match(name))


def check_model_name(model: str | None, model_name: str | None) -> None:
    require(
        not model_name or is_url(model or ""),
        "--model_name is for a chat server. Give its URL as --model.",
    )


def open_server(url: str, model_name: str | None) -> "ChatServer":
    """Pass only a URL that the user has typed, and none from a file."""
    from d2t_jax.systems.chat.server import ChatServer  # It needs the extra.

    return ChatServer(url, model_name)


def server_at(model: str | None, model_name: str | None) -> "ChatServer | None":
    """The server that the flags --model and --model_name give, if any."""
    check_model_name(model, model_name)
    return open_server(model, model_name) if model and is_url(model) else None


def with_second_judge(check: "Check", server: "ChatServer | None") -> "Check":
    if server is None:
        return check
    from d2t_jax.systems.chat.judge import SecondJudge

    return SecondJudge(server, check)


class ChatRecipe(Recipe):
    reads = (
        "model.name",
        "prompt.",
        "decode.guard",
        "decode.temperature",
        "decode.top_p",
        "decode.seed",
        "decode.length_margin",
        "decode.batch_size",
    )

    def prepare(self) -> None:
        raise UserError(NOT_FROM_A_FILE)

    def train(self, run: "TrainingRun") -> None:
        raise UserError(NOT_FROM_A_FILE)

    def load(self, model: "SavedModel") -> System:
        from d2t_jax.systems.chat.system import ChatSystem

        if model.server is None:
            raise UserError(NOT_FROM_A_FILE)
        return ChatSystem(model.server, model.config, model.examples)
