"""Greedy search by llama.cpp's server, which has no beam search. It needs the `gguf` package."""

import atexit
import concurrent.futures
import contextlib
import functools
import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.engines import SourceBatch, Tokens
from d2t_jax.errors import require
from d2t_jax.inputs.chat import ChatTokenizer
from d2t_jax.models import hub, llama, registry

_HOST = "127.0.0.1"
_SLOT_TOKENS = 1024


class LlamaCpp:
    """The weights are in Q8_0. Each of the server's slots keeps the prompt that it has read."""

    def __init__(self, folder: Path, slots: int, threads: int, tokenizer: ChatTokenizer) -> None:
        self._tokenizer, self._slots = tokenizer, slots
        self._scratch = tempfile.TemporaryDirectory()
        write_gguf(folder, model := Path(self._scratch.name) / "model.gguf")
        flags = {"threads": threads, "parallel": slots, "ctx-size": slots * _SLOT_TOKENS}
        running = contextlib.ExitStack()
        atexit.register(running.close)
        self._ask = functools.partial(_ask, running.enter_context(serving(model, flags)))
        for slot in range(slots):
            self._ask("/completion", {"prompt": tokenizer.prompt, "n_predict": 1, "id_slot": slot})

    def search(self, batches: Sequence[SourceBatch]) -> Iterator[Tokens]:
        def write(source: Tokens, limit: int) -> Tokens:
            prompt = [*self._tokenizer.prompt, *source, self._tokenizer.reply[-1]]
            asked = {"prompt": prompt, "n_predict": limit, "temperature": 0, "return_tokens": True}
            return self._ask("/completion", asked)["tokens"]

        jobs = [(source, limit) for sources, limit in batches for source in sources]
        with concurrent.futures.ThreadPoolExecutor(self._slots) as threads:
            yield from threads.map(lambda job: write(*job), jobs)


@contextlib.contextmanager
def serving(model: Path, flags: Mapping[str, object]) -> Iterator[int]:
    """Runs llama-server on loopback, and gives its port once it is ready."""
    with socket.create_server((_HOST, 0)) as free:
        port = free.getsockname()[1]
    flags = {"model": model, "host": _HOST, "port": port, **flags}
    given = [word for name, x in flags.items() for word in (f"--{name}", str(x))]
    with subprocess.Popen(["llama-server", "--offline", "--log-disable", *given]) as server:
        try:
            while not _is_ready(port):
                require(server.poll() is None, "llama-server ended before it was ready.")
                time.sleep(0.2)
            yield port
        finally:
            server.terminate()


def _is_ready(port: int) -> bool:
    try:
        return _ask(port, "/health").get("status") == "ok"
    except ConnectionError:
        return False


def _ask(port: int, path: str, body: object = None) -> Any:
    connection = http.client.HTTPConnection(_HOST, port)
    connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
    return json.load(connection.getresponse())


def write_gguf(folder: Path, path: Path) -> None:
    import gguf

    config, tokenizer, read = registry.read_pretrained(hub.locate(str(folder)))
    assert isinstance(config, llama.LlamaConfig)
    require(
        config.family == "llama" and not config.rope_scaling,
        "Only a model of SmolLM2's kind is converted for llama.cpp.",
    )
    block, writer = config.block, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.context)
    writer.add_block_count(config.layers)
    writer.add_embedding_length(block.width)
    writer.add_feed_forward_length(block.hidden_width)
    writer.add_head_count(block.heads)
    writer.add_head_count_kv(block.key_heads)
    writer.add_layer_norm_rms_eps(block.norm_epsilon)
    writer.add_rope_freq_base(config.rope_base)
    merges = json.loads(tokenizer.serialized)["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(tokenizer.vocabulary, key=tokenizer.vocabulary.__getitem__))
    writer.add_token_merges([x if isinstance(x, str) else " ".join(x) for x in merges])
    writer.add_eos_token_id(tokenizer.eos_id)
    writer.add_add_bos_token(False)
    names, q8 = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.layers), "Q8_0"
    for name, tensor in hub.write_weights(read(), config.hub_name).items():
        tensor = np.asarray(tensor, np.float32)
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # It turns neighbouring features.
            halves = tensor.reshape(-1, 2, block.head_width // 2, block.width)
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType[q8 if tensor.ndim > 1 else "F32"]
        own_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(own_name, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
