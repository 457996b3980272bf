# From the root of the checkout:
#   docker build --file launch/Dockerfile --build-arg ACCELERATOR=cuda --tag d2t_jax:cuda .
# One base serves cpu, cuda and tpu, as JAX's wheels bring the CUDA and TPU libraries.
# CUDA 12 runs on more drivers than 13, and the image has no PyTorch to agree with.
FROM python:3.12-slim

ARG ACCELERATOR=cpu
COPY . /source
# gcsfs reads gs:// paths.
RUN case "$ACCELERATOR" in \
      cpu) extra="" ;; \
      cuda) extra="[cuda12]" ;; \
      tpu) extra="[tpu]" ;; \
      *) echo "ACCELERATOR must be cpu, cuda or tpu." >&2; exit 2 ;; \
    esac \
    && pip install --no-cache-dir "/source$extra" gcsfs \
    && install -d -m 1777 /cache /work

# PYTHONSAFEPATH keeps a checkout mounted at /work from hiding the installed package.
ENV HOME=/cache D2T_CACHE_DIR=/cache PYTHONSAFEPATH=1 PYTHONUNBUFFERED=1
WORKDIR /work
ENTRYPOINT ["python", "-m", "d2t_jax.train"]
