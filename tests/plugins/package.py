"""The toy system and the toy family as an installed package."""

from tests.plugins import toy_family, toy_system


def install(folder):
    """Writes what pip would for this package. `folder` must then be put on Python's path."""
    metadata = folder / "toys-1.0.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toys\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(toy_family.ENTRY_POINTS + toy_system.ENTRY_POINTS)
    return folder
