import string

import pytest
import tokenizers

from d2t_jax.systems.felix.token_edits import Vocabulary
from tests import tiny

MORE_WORDS = [
    *("[unused1]", "[unused2]", "It", "which", "is", "in", "but", "the", "of"),
    *"abc123,'-()\"",
    *(f"##{letter}" for letter in string.ascii_lowercase + string.digits),
]


@pytest.fixture(scope="session")
def felix_bert(tmp_path_factory):
    return tiny.write_bert(tmp_path_factory.mktemp("felix_bert"), MORE_WORDS, width=32)


@pytest.fixture(scope="session")
def vocabulary(felix_bert):
    return Vocabulary(tokenizers.Tokenizer.from_file(str(felix_bert / "tokenizer.json")))
