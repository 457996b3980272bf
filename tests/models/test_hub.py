import dataclasses
import hashlib
import http.server
import json
import os
import threading

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

from d2t_jax.errors import UserError
from d2t_jax.models import hub
from d2t_jax.systems.seq2seq.initial_checkpoint import from_hub
from tests import tiny


def load(folder):
    start = from_hub(tiny.config(model__name=folder))
    return start.model_config, start.weights()


@pytest.mark.parametrize("config", [tiny.SHAPE, tiny.SHAPE_V11])
def test_sharded_bfloat16_weights_load(tmp_path, config):
    whole = tiny.write_model(tmp_path, config) / "model.safetensors"
    tensors = safetensors.numpy.load_file(whole)
    whole.unlink()
    index = {key: f"model-{number % 2}.safetensors" for number, key in enumerate(tensors)}
    for name in set(index.values()):
        shard = {
            key: x.astype(ml_dtypes.bfloat16) for key, x in tensors.items() if index[key] == name
        }
        safetensors.numpy.save_file(shard, tmp_path / name)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    loaded, weights = load(tmp_path)
    assert loaded == config
    for name, expected in config.graphdef().random_weights(0).items():
        np.testing.assert_array_equal(weights[name], expected.astype("bfloat16").astype("float32"))


def test_tables_grow_to_hold_the_byte_tokens(tmp_path):
    small = dataclasses.replace(tiny.SHAPE_V11, vocabulary=len(tiny.PIECES))
    config, weights = load(tiny.write_model(tmp_path, small))
    assert config == tiny.SHAPE_V11
    for name in ("embedding", "untied_head"):
        assert len(np.unique(weights[name], axis=0)) == config.vocabulary
        np.testing.assert_array_equal(
            weights[name][: small.vocabulary], small.graphdef().random_weights(0)[name]
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", "{", "Cannot read the model's config.json"),
        ("config.json", '{"model_type": "bert"}', "of type 'bert'"),
        ("config.json", {"d_ff": 8}, "the size that"),
        ("config.json", {"num_layers": 2}, "lack"),
        ("config.json", '{"model_type": "t5"}', "config.json lacks 'd_model'"),
        ("model.safetensors", "cut off", "damaged"),
        ("tokenizer.json", "[]", "not a tokenizer of T5 or BART"),
    ],
    ids=range(7),
)
def test_a_bad_model_folder_names_its_fault(tmp_path, name, content, message):
    path = tiny.write_model(tmp_path) / name
    if isinstance(content, dict):
        content = json.dumps(json.loads(path.read_text()) | content)
    path.write_text(content)
    with pytest.raises(UserError, match=message):
        load(tmp_path)


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """The folder of some/t5 in an otherwise empty cache of the hub."""
    repository, commit = tmp_path / "models--some--t5", "a" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    return tiny.write_model(repository / "snapshots" / commit)


class RefusingProxy(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_error(403)


@pytest.fixture(params=["closed", "silent", "proxy"])
def broken_network(request, monkeypatch):
    """The hub is a port on loopback that is closed, never answers, or has a refusing proxy."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with http.server.HTTPServer(("127.0.0.1", 0), RefusingProxy) as server:
        address = f"127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", f"https://{address}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        if request.param == "closed":
            server.server_close()
        elif request.param == "silent":
            monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.1)
        else:
            monkeypatch.setenv("HTTPS_PROXY", f"http://{address}")
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        huggingface_hub.close_session()  # A session reads the proxy when it opens.
        yield
        huggingface_hub.close_session()
        if request.param == "proxy":
            server.shutdown()


def test_without_the_hub_a_cached_model_loads_and_another_is_named(cached, broken_network):
    assert hub.locate("some/t5") == hub.ModelFiles(cached, cached.name)
    with pytest.raises(UserError, match="Cannot get 'other/t5' from the Hugging Face hub"):
        hub.locate("other/t5")


def test_a_mirror_that_serves_no_tree_gives_the_files_that_are_needed(tmp_path, monkeypatch):
    served = tiny.write_model(tmp_path / "served")
    (served / "unwanted.onnx").write_text("large")
    commit = "b" * 40
    listing = {"id": "some/t5", "siblings": [{"rfilename": x.name} for x in served.iterdir()]}

    class Mirror(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/some/t5/resolve/"):
                body = (served / self.path.rpartition("/")[2]).read_bytes()
            elif self.path == "/api/models/some/t5":
                body = json.dumps(listing).encode()
            else:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        huggingface_hub.close_session()
        try:
            files = hub.locate("some/t5")
            with pytest.raises(UserError, match="neither a folder nor a model"):
                hub.locate("other/t5")
        finally:
            server.shutdown()
            huggingface_hub.close_session()
    assert files.revision == commit
    wanted = {x.name: x.read_bytes() for x in served.iterdir() if x.suffix != ".onnx"}
    assert {x.name: x.read_bytes() for x in files.folder.iterdir()} == wanted
