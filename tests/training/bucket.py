"""A folder on disk that stands in for Cloud Storage. Nothing here opens a connection.

gcsfs's own code lists, caches and deletes. Only its requests are replaced. As a script,
`bucket.py ROOT python -m MODULE FLAG...` runs a command with gs://NAME in ROOT/NAME.
"""

import contextlib
import io
import os
import runpy
import sys
import uuid
from pathlib import Path

import fsspec
import google.auth
import pytest
from etils.epath import backend
from gcsfs.core import GCSFileSystem
from orbax.checkpoint._src.path import gcs_utils
from tensorboardX import record_writer

PLACEHOLDER = "_placeholder"
"""A file of this name stands for the empty object that is named as its folder, with a slash."""


class _Upload(io.BytesIO):
    """An object appears whole, once its upload ends."""

    def __init__(self, bucket, name):
        self._bucket, self._name = bucket, name

    def close(self):
        if not self.closed:
            path, partial = self._bucket.root / self._name, self._bucket.root / uuid.uuid4().hex
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(self.getvalue())
            partial.replace(path)
            self._bucket.invalidate_cache(self._name)
        super().close()


class _Bucket(GCSFileSystem):
    root = None

    def __init__(self, **options):
        super().__init__(token="anon", project="none", **options)

    async def _call(self, method, path, *_, **__):
        assert (method, path.count("/")) == ("GET", 1), f"Unexpected request: {method} {path}"
        return {"name": path.removeprefix("b/")}

    async def _get_object(self, path, **_):
        if not (self.root / path).is_file():
            raise FileNotFoundError(path)
        return self._describe(path)

    async def _do_list_objects(self, path, delimiter="/", prefix="", **_):
        start = f"{path.rstrip('/')}/{prefix}"
        folders = os.walk(self.root / path)
        names = [os.path.relpath(f"{x}/{y}", self.root) for x, _, files in folders for y in files]
        rests = [name.removeprefix(start) for name in names if name.startswith(start)]
        deeper = {rest for rest in rests if delimiter and "/" in rest}
        prefixes = {f"{start.partition('/')[2]}{rest.partition('/')[0]}/" for rest in deeper}
        return [self._describe(start + rest) for rest in rests if rest not in deeper], [*prefixes]

    async def _delete_files(self, files, *_, **__):
        for name in files:
            if (self.root / name).is_file():
                (self.root / name).unlink()
            self.invalidate_cache(name)
        return files

    def _open(self, path, mode="rb", **_):
        assert mode in ("rb", "wb"), "A bucket takes no appends."
        return _Upload(self, path) if mode == "wb" else (self.root / path).open("rb")

    def _describe(self, name):
        size = 0 if name.endswith(PLACEHOLDER) else 1
        bucket, name = name.partition("/")[0], name.removesuffix(PLACEHOLDER)
        return {"bucket": bucket, "name": name, "size": size, "type": "file"}


class _NoEvents:
    """tensorboardX would upload through Google's own client. Here its events go nowhere."""

    def open(self, path):
        return self

    directory_check = write = flush = close = lambda *_: None


@contextlib.contextmanager
def mounted(root):
    def on_disk(path):
        return {"driver": "file", "path": f"{root}/{str(path).removeprefix('gs://')}"}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(google.auth, "default", lambda *_, **__: pytest.fail("It asked for a login."))
        patch.setenv("EPATH_USE_TF", "false")
        patch.setattr(_Bucket, "root", Path(root))
        for scheme in ("gs", "gcs"):
            patch.setitem(sys.modules["fsspec.registry"]._registry, scheme, _Bucket)
        patch.setattr(gcs_utils, "get_kvstore_for_gcs", on_disk)
        patch.setattr(gcs_utils, "_get_bucket_info", lambda _: gcs_utils._BucketInfo())
        patch.setitem(record_writer.REGISTERED_FACTORIES, "gs", _NoEvents())
        assert fsspec.get_filesystem_class("gcs") is _Bucket
        try:
            yield
        finally:
            backend.fsspec_backend._get_filesystem.cache_clear()
            _Bucket.clear_instance_cache()


if __name__ == "__main__":
    _, root, _, _, *sys.argv = sys.argv
    with mounted(root):
        runpy.run_module(sys.argv[0], run_name="__main__")
