"""Which preset suits a run: the largest that the corpus can feed and, under --minutes, that the machine can train."""

import functools
import time
from collections.abc import Callable
from typing import TypeVar

import torch
from accelerate.utils import broadcast_object_list

from ...common.notes import inform
from ...families import NeuralFamily, Preset, family_named, fitting
from ...families.values import resolve_values
from ...machine.devices import pick_device
from ...machine.launch import is_first_process, process_count
from ...machine.memory import total_memory
from ...options import TrainOptions, assignments
from ...training.engine import accelerating
from ...training.settings import make_settings
from .recipe import training_memory

Choice = TypeVar("Choice")
DEFAULT_PRESET = "small"
SHAPE = {"hidden_size", "embedding_size", "intermediate_size", "num_hidden_layers", "num_decoder_layers", "mlp"}
SHAPE |= {"num_attention_heads", "num_key_value_heads", "max_position_embeddings", "sequence_length"}
SHAPE |= {"gated_mlp", "hidden_act"}
GPU_USE = 0.2  # small models keep a GPU far less busy than one large product does
USABLE_MEMORY = 0.8  # the estimate leaves out the libraries' own


@functools.cache
def operations_per_second(device: torch.device) -> float:
    """Time a few matrix products, and keep the best. On a CPU they are torch's plain ones, in float32.

    It is measured once, so that the runs of a comparison get the same answer.
    """
    side = 512 if device.type == "cpu" else 4096
    has_bfloat16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    matrix = torch.ones(side, side, device=device, dtype=torch.bfloat16 if has_bfloat16 else torch.float32)
    seconds = []
    for _ in range(8):
        began = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - began)
    speed = 2 * side**3 / min(seconds)
    return speed if device.type == "cpu" else GPU_USE * speed


def _fits_in_memory(family: NeuralFamily, preset: str, options: TrainOptions, device: torch.device) -> bool:
    values = resolve_values(family, preset, options.set)
    config = family.make_config(values, vocab_size=options.vocab_size or values["bpe_size"])
    usable = USABLE_MEMORY * total_memory(str(device), options.memory_cap())
    return training_memory(family, config, make_settings(values)) <= usable


def _series_of(options: TrainOptions) -> dict[str, Preset]:
    """The presets among which to choose, smallest first. There are none if the user has named one in particular."""
    presets = family_named(options.model).presets
    timed = {name: preset for name, preset in presets.items() if preset.worth_it_from is not None}
    return {name: preset for name, preset in timed.items() if preset.series == options.preset}


def _shapes_the_network(options: TrainOptions) -> bool:
    """Such settings are changes to `small`, and might not go with the shape of another preset."""
    return not SHAPE.isdisjoint(assignments(options.set))


def has_only_minutes(options: TrainOptions) -> bool:
    return bool(options.minutes) and not (options.steps or options.epochs or options.tokens or options.words)


def choose_preset(options: TrainOptions, corpus_bytes: int) -> str:
    family = family_named(options.model)
    timed = _series_of(options)
    if not timed or not isinstance(family, NeuralFamily):
        return options.preset or DEFAULT_PRESET
    if not has_only_minutes(options):
        if options.preset or DEFAULT_PRESET not in timed or _shapes_the_network(options):
            return options.preset or DEFAULT_PRESET
        return fitting.fitted_preset({name: preset.needs_bytes for name, preset in timed.items()}, corpus_bytes)

    assert options.minutes is not None
    device = pick_device(options.device)
    operations = 60 * options.minutes * process_count() * operations_per_second(device)
    smallest, *larger = timed
    for name in reversed(larger):
        is_worth_it = operations >= (timed[name].worth_it_from or 0) and corpus_bytes >= timed[name].needs_bytes
        if is_worth_it and _fits_in_memory(family, name, options, device):
            return _announced(name, options)
    return _announced(smallest, options)


def _announced(preset: str, options: TrainOptions) -> str:
    if is_first_process():
        inform(
            "For --minutes {minutes:g}, a timing of this machine chose the preset {preset}.",
            minutes=options.minutes,
            preset=preset,
        )
    return preset


def agreed(options: TrainOptions, choose: Callable[[], Choice]) -> Choice:
    """Processes time their machines differently, so the first decides."""
    if process_count() == 1 or not options.minutes:
        return choose()
    with accelerating(pick_device(options.device)):  # which connects the processes
        return broadcast_object_list([choose()])[0]


def agreed_preset(options: TrainOptions, corpus_bytes: int, saved: str | None = None) -> str:
    """A run that resumes keeps its `saved` choice."""
    if saved and (options.preset is None or saved in _series_of(options)):
        return saved
    return agreed(options, lambda: choose_preset(options, corpus_bytes))
