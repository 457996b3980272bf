"""A plugin whose linearisation is the built-in wording, so that a model only has to fuse it.

d2t train --config=t5_base_webnlg --plugin=examples/worded.py --workdir=runs/worded \
    --config.text.linearization=worded
"""

from collections.abc import Sequence

import d2t_jax
from d2t_jax.templates.wording import describe


@d2t_jax.register("linearization", "worded")
def worded(facts: Sequence[d2t_jax.Fact]) -> str:
    return describe(facts)
