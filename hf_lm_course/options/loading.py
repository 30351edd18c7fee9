"""Options of every function that runs a model."""

from dataclasses import dataclass

from .values import Count, Texts


@dataclass(kw_only=True)
class PluginOptions:
    plugin: Texts = ()
    """A Python file that defines parts of your own, to import first; repeat it for several."""


@dataclass(kw_only=True)
class LoadOptions(PluginOptions):
    device: str | None = None
    """cpu, cuda or mps; by default the best one present for the model."""
    threads: Count | None = None
    """How many threads compute on the CPU; by default one for each available core."""
    trust_remote_code: bool = False
    """Run the code that comes with a model: one of an unknown type, or one with its author's own parts."""
