"""A chat server on loopback, whose answers a test decides."""

import http.server
import json
import threading
from typing import NamedTuple


class Raw(NamedTuple):
    """A whole HTTP response. A status of 0 closes the connection without one."""

    status: int
    body: object = ""
    headers: tuple = (("retry-after-ms", "1"),)


def completion(text, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 3}})


def error(status, message):
    return Raw(status, {"error": {"message": message}})


def describe(request):
    """A true text for the request's first row."""
    ((subject, values),) = data_in(request).items()
    return " ".join(f"The {name} of {subject} is {value}." for name, value in values.items())


def data_in(request):
    turns = [x["content"] for x in request["messages"] if x["role"] == "user"]
    return json.loads([turn for turn in turns if turn.startswith("{")][-1])


def is_judging(request):
    return request["messages"][0]["content"].startswith("You check texts")


def judging(find=lambda data, text: None):
    """Answers as a judge who notices the controls, and the false words that `find` returns."""

    def answer(request):
        faults = {}
        for case in map(json.loads, request["messages"][1]["content"].splitlines()):
            for number, text in case["texts"].items():
                words = text if text.endswith(("awards.", "admired.")) else find(case["data"], text)
                faults[number] = (
                    [{"kind": "relation", "words": words, "why": "no"}] if words else []
                )
        return json.dumps(faults)

    return answer


class FakeServer(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.models = describe, ["tiny"]
        self.requests, self.headers = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(Raw(200, {"data": [{"id": name} for name in self.server.models]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        answer = self.server.answer(request)
        self._send(answer if isinstance(answer, Raw) else completion(answer))

    def _send(self, raw):
        if not raw.status:
            return
        body = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        for header in [("content-type", "application/json"), *raw.headers]:
            self.send_header(*header)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
