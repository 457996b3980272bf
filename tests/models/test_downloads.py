"""Hub ids, against a hub on loopback."""

import hashlib
import http.server
import json
import os
import threading

import huggingface_hub
import pytest
from huggingface_hub import constants

import d2t_jax
from d2t_jax.checking import entailment
from d2t_jax.errors import UserError
from d2t_jax.models import hub
from d2t_jax.systems.registry import recipe_for
from d2t_jax.systems.seq2seq.system import load_model
from tests import tiny, tiny_llama

COMMIT = "b" * 40


class Mirror(http.server.BaseHTTPRequestHandler):
    """Serves one folder as every model of the user `some`. Like many mirrors, it has no trees."""

    def do_GET(self):
        server, file = self.server, self.path.rpartition("/")[2]
        server.asked.append(self.path)
        for part, (status, code) in server.faults.items():
            if part in self.path:
                return self.answer(status, b"", {"X-Error-Code": code})
        if "/some/" not in self.path or "/tree/" in self.path:
            return self.answer(404, b"", {})
        if self.path.startswith("/api/"):
            siblings = [{"rfilename": path.name} for path in server.folder.iterdir()]
            return self.answer(200, json.dumps({"id": "x", "siblings": siblings}).encode(), {})
        body = (server.folder / file).read_bytes()
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest()}
        is_cut = file == server.cut and self.command == "GET"
        self.answer(200, body[:99] if is_cut else body, headers)

    do_HEAD = do_GET

    def do_CONNECT(self):
        self.send_error(403)

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.folder = tiny.write_model(tmp_path / "served")
        server.asked, server.faults, server.cut = [], {}, None
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        template = f"http://{server.address}" + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", f"http://{server.address}")
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("time.sleep", lambda _: None)  # The client waits between its tries.
        huggingface_hub.close_session()
        yield server
        server.shutdown()
        huggingface_hub.close_session()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def edit_config(folder, **fields):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def shard(folder):
    index = {"weight_map": {"a": "part-1.safetensors", "b": "part-2.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "model.safetensors").rename(folder / "part-1.safetensors")
    (folder / "part-2.safetensors").write_bytes(b"0" * 200)


@pytest.mark.parametrize("is_sharded", [False, True])
def test_only_the_files_that_are_needed_are_downloaded(mirror, is_sharded):
    if is_sharded:
        shard(mirror.folder)
    needed = contents(mirror.folder)
    for name in ("model.onnx", "pytorch_model.bin"):
        (mirror.folder / name).write_text("large")
    files = hub.locate("some/t5")
    assert (files.revision, contents(files.folder)) == (COMMIT, needed)


def test_an_export_is_the_same_model_on_the_hub(mirror, trained_run, tmp_path):
    mirror.folder = tmp_path / "export"
    tiny.call("export", f"--model={trained_run}", "--with_data", f"--output={mirror.folder}")
    local, uploaded = load_model(str(mirror.folder)), load_model("some/t5")
    assert local.learned_tokens
    for field in ("learned_tokens", "profile", "decode", "columns"):
        assert getattr(uploaded, field) == getattr(local, field)
    rows = tiny.records(2)
    far, near = (d2t_jax.load(x).generate(rows, guard="strict") for x in ("some/t5", mirror.folder))
    assert far == near


@pytest.mark.parametrize(
    ("part", "status", "code", "message"),
    [
        ("/api/", 404, "", "Check the name"),
        ("/api/", 401, "RepoNotFound", "Check the name"),
        ("/api/", 404, "RevisionNotFound", "has no revision"),
        ("/resolve/", 401, "GatedRepo", "gated model. Accept its terms"),
        ("safetensors", 403, "GatedRepo", "gated model. Accept its terms"),
        ("/api/", 429, "", "too many requests"),
        ("safetensors", 429, "", "too many requests"),
        ("/api/", 403, "", "refuses access"),
        ("tokenizer", 503, "", "error 503. Try again later"),
    ],
)
def test_a_refusal_is_named_and_a_later_try_succeeds(mirror, part, status, code, message):
    mirror.faults = {part: (status, code)}
    with pytest.raises(UserError, match=message):
        hub.locate("some/t5")
    mirror.faults = {}
    assert contents(hub.locate("some/t5").folder) == contents(mirror.folder)


@pytest.mark.parametrize("file", ["tokenizer.json", "part-2.safetensors"])
def test_a_broken_download_is_never_taken_for_the_model(mirror, file):
    shard(mirror.folder)
    mirror.cut = file
    with pytest.raises(UserError, match="run the command again"):
        hub.locate("some/t5")
    mirror.cut, mirror.faults = None, {"/": (503, "")}
    with pytest.raises(UserError, match="Try again later"):
        hub.locate("some/t5")
    mirror.faults = {}
    assert contents(hub.locate("some/t5").folder) == contents(mirror.folder)


@pytest.mark.parametrize("network", ["closed", "silent", "proxy", "offline"])
def test_without_the_hub_a_cached_model_loads_and_another_is_named(mirror, monkeypatch, network):
    cached = hub.locate("some/t5")
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as unserved:
        monkeypatch.setattr(constants, "ENDPOINT", f"https://127.0.0.1:{unserved.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.1)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", network == "offline")
        if network == "closed":
            unserved.server_close()
        elif network == "proxy":
            monkeypatch.setenv("HTTPS_PROXY", f"http://{mirror.address}")
        huggingface_hub.close_session()  # A session reads the proxy when it opens.
        assert hub.locate("some/t5") == cached
        with pytest.raises(UserError, match=r"Cannot get 'other/t5' .* Check the network"):
            hub.locate("other/t5")


def test_a_cache_that_cannot_be_written_is_named(mirror, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(UserError, match=r"Cannot save some/t5 in .* HF_HOME"):
        hub.locate("some/t5")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model_type": "gemma3"}, "of type 'gemma3'"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
    ],
)
def test_an_unsupported_model_is_refused_before_its_weights(mirror, tmp_path, fields, message):
    mirror.folder = tiny_llama.write_model(tmp_path / "llama")
    edit_config(mirror.folder, **fields)
    with pytest.raises(UserError, match=message):
        d2t_jax.load("some/model")
    with pytest.raises(UserError, match=message):
        recipe_for(tiny.config(model__name="some/model")).prepare()
    assert not any("safetensors" in path for path in mirror.asked)


def test_a_model_in_another_format_is_named_as_such(mirror, tmp_path):
    (mirror.folder / "model.safetensors").rename(mirror.folder / "model.gguf")
    with pytest.raises(UserError, match=r"some/t5 has no model\.safetensors"):
        hub.locate("some/t5")
    for name in ("config.json", "tokenizer.json"):
        (mirror.folder / name).unlink()
    with pytest.raises(UserError, match="GGUF"):
        hub.locate("some/gguf")


@pytest.mark.parametrize("is_alone", [False, True])
def test_an_adapter_is_never_ignored(mirror, is_alone):
    (mirror.folder / "adapter_config.json").write_text("{}")
    if is_alone:
        (mirror.folder / "config.json").unlink()
    for name in ("some/t5", mirror.folder):
        with pytest.raises(UserError, match="no whole model" if is_alone else "beside its model"):
            d2t_jax.load(name)
    assert not any("safetensors" in path for path in mirror.asked)


def test_the_checker_asks_for_one_commit(mirror):
    with pytest.raises(UserError):
        entailment.load.__wrapped__(entailment.MODEL)
    [asked] = mirror.asked
    assert asked.endswith("/revision/b95119ce93d3e065de6214e38cd4a97b0f2f2c6d")


@pytest.mark.parity
def test_a_real_hub_id_writes_a_text():
    generator = d2t_jax.load("google-t5/t5-small", {"decode.beam_size": 1})
    [text] = generator.generate({"name": "Mug", "colour": "red"})
    assert "red" in text
