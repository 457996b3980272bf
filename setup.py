"""Lists the packages, so that the top-level configs/ ships as d2t_jax/configs."""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["d2t_jax", "d2t_jax.*"]),
        "d2t_jax.configs",
        "d2t_jax.configs.sweeps",
    ],
    package_dir={"d2t_jax.configs": "configs"},
    package_data={
        "d2t_jax": [
            "py.typed",
            "checking/*.safetensors",
            "data/quickstart/*",
            "language/*.txt",
            "studies/report.*",
            "systems/*/*.md*",
            "systems/*/*.txt",
            "templates/english/*",
        ]
    },
)
