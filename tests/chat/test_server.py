"""What leaves the machine, what is kept, and what a server's faults look like."""

import base64
import itertools
import stat
import sys
import threading
import traceback

import pytest

from d2t_jax.errors import UserError
from d2t_jax.systems import chat
from d2t_jax.systems.chat.server import ChatServer, Reply, Request
from tests.chat.fake_server import FakeServer, Raw, completion, error

KEY = "sk-0123456789abcdefghij"
HELLO = Request(["Be brief.", "Hello"])


def asked(server, answer):
    server.answer = lambda _: answer
    return ChatServer(server.url).ask(HELLO)


def failure(server, answer):
    """All that Python would print of the error."""
    with pytest.raises(UserError) as raised:
        asked(server, answer)
    assert "\n" not in str(raised.value)
    return "".join(traceback.format_exception(raised.value))


def test_the_only_model_is_taken_and_several_are_listed(server):
    assert ChatServer(server.url).model_name == "tiny"
    server.models = ["small", "large"]
    with pytest.raises(UserError, match=r"--model_name.*large, small"):
        ChatServer(server.url)


def test_a_key_is_sent_if_there_is_one(server, monkeypatch):
    asked(server, "")
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    asked(server, "")
    assert [each["authorization"] for each in server.headers] == [None, f"Bearer {KEY}"]


def test_a_password_in_the_url_is_sent_and_not_kept(server):
    server.answer = lambda _: error(400, "bad password p@ssword")
    own = ChatServer(server.url.replace("//", "//ada:p%40ssword@") + "/chat/completions")
    with pytest.raises(UserError, match=r"bad password \*\*\*"):
        own.ask(HELLO)
    assert own.url == server.url
    assert base64.b64decode(server.headers[0]["authorization"].split()[1]) == b"ada:p@ssword"


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:1/v1",
        "ada:hunter2@127.0.0.1:1/v1",
        "http://ada:hunter2/x@127.0.0.1:1/v1",
        "http://127.0.0.1:1/v1?key=hunter2",
        "http://[hunter2/v1",
        "http://",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(UserError, match="URL") as raised:
        chat.server_at(url, "tiny")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("answer", "cure"),
    [
        (error(401, f"Wrong key {KEY[:9]}***"), "Set OPENAI_API_KEY"),
        (error(404, f"No model for {KEY}"), "Check --model_name"),
        (error(429, f"{KEY} is over\nits quota"), "smaller --batch_size"),
        (error(500, f"\x1b[31m{KEY}"), "recovered"),
        (Raw(200, f"<html>{KEY}</html>"), "OpenAI-compatible"),
        (Raw(200, {"choices": []}), "OpenAI-compatible"),
        (error(402, f"No credit for {KEY[:14]}..."), "Check --model_name"),
        (Raw(200, KEY.replace("-", r"\u002d")[9:]), "OpenAI-compatible"),
        (Raw(0), "Is the server running"),
    ],
)
def test_an_error_is_one_message_without_the_key(server, monkeypatch, answer, cure):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("d2t_jax.systems.chat.server._RETRIES", 0)
    printed = failure(server, answer)
    assert cure in printed
    assert KEY[4:9] not in printed
    assert "\x1b" not in printed


def test_a_busy_server_is_asked_again(server):
    answers = iter([error(429, "slow down"), error(503, "loading"), "Hi"])
    server.answer = lambda _: next(answers)
    assert ChatServer(server.url).ask(HELLO) == Reply("Hi")


def test_an_option_that_the_model_refuses_is_left_out(server):
    refusal = error(400, "'temperature' does not support 0 with this model")
    server.answer = lambda request: refusal if "temperature" in request else "Hi"
    own = ChatServer(server.url)
    assert [own.ask(Request(["", turn])).text for turn in "ab"] == ["Hi", "Hi"]
    assert len(server.requests) == 3


def test_rows_follow_no_redirect_proxy_or_variable(server, monkeypatch):
    with FakeServer() as elsewhere:
        for name in ("OPENAI_BASE_URL", "http_proxy", "all_proxy"):
            monkeypatch.setenv(name, elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        moved = Raw(307, "", (("location", f"{elsewhere.url}/chat/completions"),))
        assert "redirects" in failure(server, moved)
    assert (len(server.requests), elsewhere.requests) == (1, [])


@pytest.mark.parametrize(
    ("answer", "text", "problem"),
    [
        (completion("It wei", "length"), "It wei", "cut short"),
        (completion("<think>Hm, the", "length"), "", "cut short"),
        (completion([{"type": "thinking"}, {"type": "text", "text": "It"}], "abort"), "It", "cut"),
        (completion(None), "", "empty"),
        (error(400, "the request exceeds the available context size"), "", "context size"),
    ],
)
def test_an_unfinished_reply_says_so_and_is_not_cached(server, answer, text, problem):
    reply = asked(server, answer)
    assert reply.text == text
    assert problem in reply.problem
    assert asked(server, "<think>Hm.</think>\nHi") == Reply("Hi")


def test_the_cache_is_private_and_tells_models_and_servers_apart(server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert asked(server, f"first {KEY}").text == "first ***"
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    assert asked(server, "second").text == "first ***"
    assert ChatServer(server.url, "other").ask(HELLO).text == "second"
    with FakeServer() as elsewhere:
        assert asked(elsewhere, "third").text == "third"
    files = list((folder := tmp_path / "cache/chat").iterdir())
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [folder, *files]} == {0}
    for path in files:
        assert KEY not in path.read_text()
        path.write_text("{damaged")
    assert asked(server, "fourth").text == "fourth"


def test_so_many_requests_run_at_once_and_replies_keep_their_order(server):
    together, running, most = threading.Barrier(3, timeout=60), set(), []

    def answer(request):
        running.add(turn := request["messages"][1]["content"])
        most.append(len(running))
        together.wait()
        running.remove(turn)
        return turn

    server.answer, turns = answer, list(map(str, range(9)))
    replies = ChatServer(server.url).ask_all([Request(["", turn]) for turn in turns], 3)
    assert [reply.text for reply in replies] == turns
    assert max(most) == 3


def test_no_request_is_begun_after_an_error(server):
    count = itertools.count()
    server.answer = lambda _: "Hi" if next(count) < 2 else error(401, "expired")
    with pytest.raises(UserError):
        list(ChatServer(server.url).ask_all([Request(["", str(n)]) for n in range(50)], 2))
    assert len(server.requests) <= 4


def test_without_the_extra_the_error_names_it(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    monkeypatch.delitem(sys.modules, "d2t_jax.systems.chat.server")
    with pytest.raises(UserError, match=r"d2t_jax\[chat\]"):
        chat.server_at(server.url, None)
