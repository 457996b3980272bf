"""Drafts a patterns file: from a table's examples, with a model's texts, or by a chat model."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from etils import epath

from d2t_jax.checking.verifier import Verifier
from d2t_jax.config import Config
from d2t_jax.data.readers import check_path
from d2t_jax.errors import UserError, require
from d2t_jax.files import write_whole
from d2t_jax.guard import guarded
from d2t_jax.guard.checks import Check
from d2t_jax.matching.profile import DataProfile
from d2t_jax.systems import chat
from d2t_jax.systems.patterns import SUFFIX, is_patterns_file
from d2t_jax.systems.patterns.drafting import reading
from d2t_jax.systems.patterns.drafting.draft import Draft, model_examples
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.saved_model import SavedModel

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class DraftJob:
    """Its fields are the flags of `d2t patterns`."""

    input: str
    output: str
    overwrite: bool
    examples: str | None
    model: str | None
    model_name: str | None
    instruction: str | None
    nli_model: str
    sample: int = 60

    def __post_init__(self) -> None:
        require("://" not in self.output, "Write --output locally, and copy it to the bucket.")
        require(is_patterns_file(self.path.name), f"Give an --output that ends in {SUFFIX}.")
        require(
            self.overwrite or not self.path.exists(),
            f"{self.path} exists, and may hold your edits. Choose another --output, or add "
            "--overwrite.",
        )
        require(self.sample > 0, "--sample must be at least 1.")
        require(
            not self.instruction or chat.is_url(self.model or ""),
            "--instruction is for a chat server. Give its URL as --model.",
        )
        check_path(Path(self.input).expanduser())

    @property
    def path(self) -> Path:
        return Path(self.output).expanduser()

    def run(self, keys: Mapping[str, object], start: Callable[[], object] = lambda: None) -> Path:
        """Writes the file. `keys` are of `data`, and `start` is called before JAX is needed."""
        server = chat.server_at(self.model, self.model_name)
        model = None
        if self.model and not server:
            start()
            model = SavedModel.open(self.model)
        options = model.file_options(keys) if model else Config().override(keys).data.file_options
        table = reading.read(self.input, self.examples, options)
        has_examples = bool(table.examples)
        make_check = functools.partial(self._check, start)
        if model:
            model = model.shown(list(map(table.to_state, table.examples)))
            system = guarded(model.load(), "verified", model.profile)
            table = table.with_examples(model_examples(table, system, self.sample))
        if server:
            from d2t_jax.systems.chat.drafting import ChatDraft  # It needs the extra.

            def reread(subject: str) -> ExampleTable:
                named = dataclasses.replace(options, subject_column=subject)
                return reading.read(self.input, self.examples, named)

            instruction = (self.instruction or "").strip()
            own = ChatDraft(
                table, server, instruction, make_check, None if options.subject_column else reread
            )
            table = own.table
            draft: Draft | ChatDraft = own
        else:
            draft = Draft(table, make_check)
        write_whole(epath.Path(self.path), draft.text(self._settings(table, has_examples)))
        _logger.info("%s", draft.summary(self.path))
        return self.path

    def _check(self, start: Callable[[], object], profile: DataProfile) -> Check | None:
        if self.nli_model.lower() == "none":
            return None
        start()
        try:
            return Verifier(profile, self.nli_model)
        except UserError as error:
            raise UserError(f"{error} --nli_model=none drafts without this model.") from error

    def _settings(self, table: ExampleTable, has_examples: bool) -> dict[str, str | None]:
        """The flags that go into the file."""
        examples = Path(self.examples or self.input).expanduser().resolve()
        folder = self.path.resolve().parent
        is_beside = has_examples and examples.is_relative_to(folder)
        return {
            "subject_column": table.options.subject_column,
            "text_column": table.options.text_column,
            "missing": ",".join(table.options.missing),
            "group_by": ",".join(table.options.group_by),
            "records": table.options.records,
            "data_path": str(examples.relative_to(folder)) if is_beside else None,
        }
