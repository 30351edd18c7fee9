"""Which preset suits a budget in minutes: the largest that the machine can train well, and that the corpus can feed."""

import time

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from ..common.devices import pick_device
from ..common.memory import total_memory
from ..common.options import TrainOptions
from ..common.terminal import is_first_process, log, process_count
from ..families import NeuralFamily, Preset, family_named
from ..training.settings import make_settings
from .recipe import resolve_values, training_memory

DEFAULT_PRESET = "small"
GPU_USE = 0.2  # small models keep a GPU far less busy than one large product does
USABLE_MEMORY = 0.8  # the estimate leaves out the libraries' own


def operations_per_second(device: torch.device) -> float:
    """Time a few matrix products, in the precision that training will take, and keep the best."""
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


def choose_preset(options: TrainOptions, corpus_bytes: int) -> str:
    family = family_named(options.model)
    timed = _series_of(options)
    if not options.minutes or options.steps or options.epochs or options.tokens or options.words:
        return options.preset or DEFAULT_PRESET
    if not timed or not isinstance(family, NeuralFamily):
        return options.preset or DEFAULT_PRESET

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
        log.info(
            "For --minutes %g, a timing of this machine chose the preset %s. To fix that choice, add --preset %s.",
            options.minutes,
            preset,
            preset,
        )
    return preset


def agreed_preset(options: TrainOptions, corpus_bytes: int, saved: str | None = None) -> str:
    """A run that resumes keeps its `saved` choice. Processes time their machines differently, so the first decides."""
    series = _series_of(options)
    if saved and (options.preset is None or saved in series):
        return saved
    if process_count() == 1 or not series:
        return choose_preset(options, corpus_bytes)
    PartialState(cpu=pick_device(options.device).type == "cpu")  # which connects the processes
    return broadcast_object_list([choose_preset(options, corpus_bytes)])[0]
