"""The programs of FELIX's search. As a script, this compiles them for an H100."""

import jax
import numpy as np

from d2t_jax.models import bert, felix
from d2t_jax.models.transformer import block_config
from d2t_jax.nn.compute import Compute
from d2t_jax.studies.estimates import compiling, gpus, hlo
from d2t_jax.systems.felix import editor, tagging


def traced(devices):
    mesh = jax.sharding.Mesh(devices, "devices")

    def abstract(shape, dtype, *axes):
        return jax.ShapeDtypeStruct(shape, dtype, sharding=jax.NamedSharding(mesh, jax.P(*axes)))

    def bound(graphdef):
        return graphdef.bind(
            {name: abstract(x.shape, x.dtype) for name, x in graphdef.shapes.items()}
        )

    config = felix.FelixConfig(bert.BertConfig(256, block_config(32, 2, 64), 1, 128), 2, True, 1.0)
    tagger = bound(felix.graphdef(config, Compute("bfloat16")))
    inserter = bound(bert.graphdef(config.bert, Compute("bfloat16")))
    ids = [abstract((16, 128), np.int32, "devices")] * 4
    states, bias, logits = (abstract((16, 128, n), np.float32, "devices") for n in (32, 1, 5))
    return [
        tagging.encode.trace(tagger, *ids[:3]),
        tagging.retag.trace(tagger, ids[0], states, ids[0], bias, ids[0], logits),
        editor._best_tokens.trace(inserter, inserter, *ids),
    ]


if __name__ == "__main__":
    for program in traced(compiling.absent_devices(gpus.MACHINES["h100x8"])):
        compiled = compiling.compile_without_device(program.lower())
        print(sum(kernel.flops for kernel in hlo.kernels(compiled.as_text())))
