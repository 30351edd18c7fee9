"""From a user's options to everything that a run needs: a device, a tokenizer, a config and training settings."""

import dataclasses
import math
import os

from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from ...common.errors import UserError, did_you_mean
from ...common.notes import warn
from ...corpus import Corpus, ParallelCorpus
from ...corpus.sums import names_sums
from ...families import Family, NeuralFamily, Recipe, family_named
from ...families.size import size_of
from ...families.values import DEFAULT_SEQUENCE_LENGTH, resolve_values
from ...inference.capabilities import shape_of
from ...inference.loading import load_tokenizer
from ...inference.pair_ids import remember_pairs
from ...language import Message
from ...machine.devices import pick_device
from ...machine.launch import process_count
from ...machine.memory import require_memory
from ...options import TokenizerOptions, TrainOptions, assignments
from ...tokenization.build import KINDS, MASK, cutter_of_words, generic, wrap
from ...tokenization.folding import choose_folds
from ...tokenization.ids import boundaries, frame, frame_as_source, kind_of
from ...tokenization.learn import learn_tokenizer
from ...tokenization.sentinels import SENTINELS, add_sentinels
from ...training.settings import UNREAD_BY, TrainingSettings, Values, make_settings, typed

LONG_TEXT_BYTES = 8_000_000


def on_its_device(options: TrainOptions) -> TrainOptions:
    """The options with their device spelt out: the one where the family trains best, if the user named none."""
    family = family_named(options.model)
    known = {key: text for key, text in assignments(options.set).items() if key in family.settable_fields()}
    device = options.device or family.best_device(typed(known, family.settable_fields(), family.name))
    return dataclasses.replace(options, device=pick_device(device).type)


def reuse_tokenizer(options: TokenizerOptions, trust_remote_code: bool = False) -> PreTrainedTokenizerBase:
    name = str(options.tokenizer)
    could_be_a_model = "/" in name or os.path.exists(name)
    if not could_be_a_model and (hint := did_you_mean(name, KINDS)):
        raise UserError("There is no tokenizer {name!r}.{hint}", name=name, hint=hint)
    if options.vocab_size or options.normalize:
        raise UserError(
            "--vocab-size and --normalize shape a new tokenizer, and that of {name} is taken as it is.", name=name
        )
    return load_tokenizer(name, trust_remote_code)


def _borrowed_tokenizer(family: Family, options: TrainOptions) -> PreTrainedTokenizerBase:
    """Another model's tokenizer, made to frame a text as this family needs."""
    tokenizer = reuse_tokenizer(options, options.trust_remote_code)
    if kind_of(tokenizer):
        return wrap(tokenizer.backend_tokenizer, tokenizer.kind, family.sees_both_sides)
    if family.sees_both_sides and tokenizer.mask_token is None:
        tokenizer.add_special_tokens({"mask_token": MASK})
    tokenizer = generic(tokenizer)  # BERT's own class would put its own frame back on loading
    frame(tokenizer, closed=family.sees_both_sides)
    return tokenizer


def _less_the_sentinels(vocab_size: int, kind: str) -> int:
    reserved = len(KINDS[kind].reserved_tokens) + len(SENTINELS)
    if vocab_size <= reserved:
        raise UserError(
            "--vocab-size must be above {reserved}: a {kind} tokenizer with sentinels reserves that many.",
            reserved=reserved,
            kind=kind,
        )
    return vocab_size - len(SENTINELS)


def make_tokenizer(family: Family, corpus: Corpus, options: TrainOptions, values: Values) -> PreTrainedTokenizerBase:
    kind = options.tokenizer or family.default_tokenizer
    if kind not in KINDS:
        return _borrowed_tokenizer(family, options)
    default_sizes = {"bpe": values["bpe_size"], "word": family.most_words}
    vocab_size = options.vocab_size or default_sizes.get(kind)
    if vocab_size and family.fills_gaps(values):
        vocab_size = _less_the_sentinels(vocab_size, kind)
    return learn_tokenizer(
        corpus,
        kind,
        vocab_size,
        values.get("folds") or choose_folds(corpus, kind, options.normalize),
        min_count=getattr(family.make_config(values), "min_count", 1),
        least_pair_count=values.get("least_pair_count", 0),
        masked=family.sees_both_sides,
        cutter=cutter_of_words(values["joiners"]) if kind == "word" and "joiners" in values else None,
    )


def training_memory(family: NeuralFamily, config: PreTrainedConfig, settings: TrainingSettings) -> int:
    """An estimate of the bytes that one process needs."""
    shares = settings.gradient_accumulation_steps * process_count()
    rows = math.ceil(settings.batch_size / shares)
    length = settings.sequence_length or DEFAULT_SEQUENCE_LENGTH
    memory = size_of(family, config, rows, length, settings.optimizer).memory
    if settings.gradient_checkpointing:
        memory["activations"] //= config.num_hidden_layers
    return sum(memory.values())


def refuse_what_cannot_train(settings: TrainingSettings, device: str, needed_bytes: int, cap: int | None) -> None:
    if settings.gradient_accumulation_steps > settings.batch_size:
        raise UserError("gradient_accumulation_steps splits a batch, so it cannot exceed batch_size.")
    if os.environ.get("ACCELERATE_USE_FSDP") != "true":  # which shares the weights out
        remedy = Message("Choose a smaller model or batch_size, or raise gradient_accumulation_steps.")
        require_memory(needed_bytes, Message("Training this model"), remedy, device, cap)


def _for_sums(options: TrainOptions) -> TrainOptions:
    """BPE would join digits at random. Label smoothing would leave a wrong digit in most sampled answers."""
    tokenizer = options.tokenizer or (None if options.vocab_size else "char")
    changes = {"label_smoothing": "0"} | assignments(options.set)
    return dataclasses.replace(options, tokenizer=tokenizer, set=tuple(map("=".join, changes.items())))


def make_recipe(
    family: Family,
    corpus: Corpus | ParallelCorpus,
    options: TrainOptions,
    preset: str,
    saved: Values | None,
    fitted: Values | None = None,
) -> Recipe:
    if names_sums(corpus.name):
        options = _for_sums(options)
    on_pairs = isinstance(corpus, ParallelCorpus)
    device = pick_device(options.device).type
    alone_on_cpu = device == "cpu" and process_count() == 1
    values = resolve_values(family, preset, options.set, alone_on_cpu, saved, on_pairs, fitted)
    settings = make_settings(values)
    if unread := sorted(assignments(options.set).keys() & UNREAD_BY[settings.optimizer]):
        warn(
            "With optimizer={optimizer}, these settings do nothing: {unread}.",
            optimizer=settings.optimizer,
            unread=", ".join(unread),
        )

    text = corpus.both_sides() if isinstance(corpus, ParallelCorpus) else corpus
    if text.bytes >= LONG_TEXT_BYTES and not saved and not on_pairs:
        values["bpe_size"] = family.preset(preset).bpe_size_for_a_long_text or values["bpe_size"]
    tokenizer = make_tokenizer(family, text, options, values)
    if family.fills_gaps(values):
        add_sentinels(tokenizer)
    bos, eos = boundaries(tokenizer)
    config = family.make_config(
        values, vocab_size=len(tokenizer), bos_token_id=bos, eos_token_id=eos, pad_token_id=tokenizer.pad_token_id
    )
    if on_pairs and not config.is_encoder_decoder:  # it is used as if it came from `finetune --task complete`
        config.finetuned_for = "complete"
        frame_as_source(tokenizer)
    if isinstance(corpus, ParallelCorpus):
        remember_pairs(config, corpus.sources, corpus.direction)
    if shape_of(config).positions:
        if settings.sequence_length != config.max_position_embeddings:
            config.trained_positions = settings.sequence_length
        tokenizer.model_max_length = settings.sequence_length  # so that other tools know where to cut

    recipe = Recipe(preset, values, tokenizer, config, settings, options.seed)
    if isinstance(family, NeuralFamily):
        refuse_what_cannot_train(settings, device, training_memory(family, config, settings), options.memory_cap())
    return recipe
