import dataclasses
import http.server
import io
import socket
import threading
import zipfile

import pytest

from d2t_jax.data.corpora import CORPORA, download
from d2t_jax.data.settings import DataSettings
from d2t_jax.data.sources import find_source
from d2t_jax.data.splits import load_split
from d2t_jax.errors import UserError

SETTINGS = DataSettings(name="e2e")
TABLE = "mr,ref\nname[Mill],The Mill.\nname[Mill],It is the Mill.\n"
FILES = dict.fromkeys(["trainset.csv", "devset.csv", "testset_w_refs.csv"], TABLE)


def archive(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as zipped:
        zipped.writestr("top/README.md", "Outside the data set's folder.")
        for name, text in files.items():
            zipped.writestr(f"top/data/v1/{name}", text)
    return content.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(404 if self.server.body is None else 200)
        self.end_headers()
        self.wfile.write(self.server.body or b"")


@pytest.fixture
def publish_at(monkeypatch, cache):
    def publish_at(port):
        url = f"http://127.0.0.1:{port}/e2e.zip"
        corpus = dataclasses.replace(
            CORPORA["e2e"], url=url, folder="data/v1", counts={"train": (1, 2)}
        )
        monkeypatch.setitem(CORPORA, "e2e", corpus)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return publish_at


@pytest.fixture
def server(publish_at):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.body = 0, archive(FILES)
        publish_at(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_data_set_is_downloaded_once(server, cache):
    assert find_source(SETTINGS).split_names() == ["train", "dev", "test"]
    assert load_split(SETTINGS, "train")[0].references == ("The Mill.", "It is the Mill.")
    assert server.requests == 1
    assert {path.name for path in (cache / "downloads/e2e").iterdir()} == set(FILES)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (None, "Not Found"),
        (b"<html>Please sign in</html>", "not a whole zip"),
        (archive(FILES)[:-40], "not a whole zip"),
        (archive({"trainset.csv": TABLE}), "no dev split"),
        (archive(FILES | {"trainset.csv": TABLE + "name[Forge],A.\n"}), "train has 2 inputs"),
        (archive(FILES | {"devset.csv": "mr\nMill\n"}), "damaged"),
    ],
    ids=["absent", "page", "cut", "incomplete", "counts", "damaged"],
)
def test_a_bad_download_is_refused_and_not_kept(server, body, cause):
    server.body = body
    with pytest.raises(UserError, match=cause):
        find_source(SETTINGS).split_names()
    server.body = archive(FILES)
    assert find_source(SETTINGS).split_names() == ["train", "dev", "test"]
    assert server.requests == 2


@pytest.mark.parametrize("silent", [False, True], ids=["refused", "silent"])
def test_no_network_names_the_address_and_the_way_around(publish_at, monkeypatch, silent):
    monkeypatch.setattr(download, "_SILENCE_SECONDS", 0.1)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if silent:
            own.listen()
        publish_at(own.getsockname()[1])
        with pytest.raises(UserError, match=r"127\.0\.0\.1:\d+/e2e\.zip.*--config\.data\.path"):
            load_split(SETTINGS, "train")


def test_published_templates_are_downloaded_once(server, monkeypatch):
    url = f"http://127.0.0.1:{server.server_port}/t.zip"
    monkeypatch.setitem(download._TEMPLATES, "kasner", ("templates", url, "data"))
    with pytest.raises(UserError, match="the archive lacks them"):
        download.published_templates("kasner", ["v1/webnlg.json"])
    server.body = archive({"webnlg.json": "{}"})
    for _ in range(2):
        [path] = download.published_templates("kasner", ["v1/webnlg.json"])
        assert path.read_text() == "{}"
    assert server.requests == 2
