"""Downloads a model's files into the Hugging Face cache, and says why when that fails."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import HfApi, constants, errors, hf_hub_download, try_to_load_from_cache, utils

from d2t_jax.errors import UserError


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """One commit of a model on the hub, and its folder in the cache."""

    name: str
    folder: Path
    listed: Sequence[str] = ()
    """The files that the hub offers."""
    failure: UserError | None = None
    """Why the hub offers none, so that only the cached files are to be had."""

    @classmethod
    def open(cls, name: str, revision: str | None, wanted: Sequence[str]) -> "Snapshot":
        """Downloads those of the `wanted` files that the model has. Takes the cache's copy if the
        hub does not answer, or refuses."""
        if not sys.stderr.isatty():
            utils.disable_progress_bars()
        try:
            with _explained(name, revision):
                timeout = constants.HF_HUB_ETAG_TIMEOUT
                info = HfApi().model_info(name, revision=revision, timeout=timeout)
        except UserError as failure:
            with _explained(name, revision):
                cached = try_to_load_from_cache(name, "config.json", revision=revision)
            if not isinstance(cached, str):
                raise
            return cls(name, Path(cached).parent, failure=failure)
        listed = [file.rfilename for file in info.siblings or ()]
        if not (offered := [file for file in wanted if file in listed]):
            raise UserError(
                f"{name} has no config.json, so it is no model that transformers saved. For a GGUF "
                "or ONNX copy, give the model that it was made from."
            )
        # Only a download by the branch's name tells the cache which commit the branch has.
        with _explained(name, revision):
            first = hf_hub_download(name, offered[0], revision=revision)
        snapshot = cls(name, Path(first).parent, listed)
        snapshot.download(offered)
        return snapshot

    def download(self, files: Iterable[str]) -> None:
        """Goes file by file, as transformers does. Not every mirror serves a repository's tree."""
        with _explained(self.name):
            for file in files:
                if file in self.listed:
                    hf_hub_download(self.name, file, revision=self.folder.name)


@contextlib.contextmanager
def _explained(name: str, revision: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client, its HTTP library and its Xet plugin share no base.
        raise UserError(_explanation(name, revision, error)) from error


def _explanation(name: str, revision: str | None, error: BaseException) -> str:
    if isinstance(error, errors.LocalEntryNotFoundError):  # It wraps what the hub answered.
        error = error.__cause__ or error
    cannot = f"Cannot get {name!r} from the Hugging Face hub"
    if isinstance(error, errors.GatedRepoError):
        return (
            f"{name} is a gated model. Accept its terms at https://huggingface.co/{name}, and set "
            "HF_TOKEN to a token of that account."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{name} has no revision {revision!r} on the hub. Give one of its commits or tags."
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return _unknown(name)
    if isinstance(error, errors.HfHubHTTPError):
        match status := error.response.status_code:
            case HTTPStatus.NOT_FOUND:
                return _unknown(name)
            case HTTPStatus.TOO_MANY_REQUESTS:
                return (
                    f"{cannot}, which has had too many requests from you ({status}). Try again in "
                    "a few minutes. With HF_TOKEN set, the limit is higher."
                )
            case HTTPStatus.UNAUTHORIZED | HTTPStatus.FORBIDDEN:
                return (
                    f"{cannot}, which refuses access ({status}). Check that HF_TOKEN is valid and "
                    "may read this model, and that no proxy blocks it."
                )
        return f"{cannot}, which answers with error {status}. Try again later."
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
        return (
            f"Cannot save {name} in {constants.HF_HUB_CACHE}: {error.strerror}. Mend that, or set "
            "HF_HOME to another folder."
        )
    reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    return (
        f"{cannot}, and the cache does not hold all of it: {reason}. Check the network and any "
        "proxy and run the command again, run `prepare` on a machine that has a network, or give "
        "a local folder."
    )


def _unknown(name: str) -> str:
    return (
        f"{name!r} is neither a folder nor a model that the hub gives us. Check the name, which "
        "looks like google-t5/t5-small, and for a private model set HF_TOKEN."
    )
