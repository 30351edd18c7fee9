"""The runs of a comparison: training each, measuring it, and writing both down so that the comparison can resume."""

import json
import math
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from ..common.errors import HOW_TO_RESUME, Diverged, Interrupted, UserError
from ..common.json_values import Json, to_json
from ..common.notes import inform
from ..corpus import ParallelCorpus
from ..evaluation.likelihood import evaluate_likelihood, excerpt
from ..evaluation.pair_likelihood import evaluate_pairs
from ..inference.decoding import continue_ids
from ..inference.language_model import LanguageModel
from ..inference.loading import load, load_tokenizer
from ..inference.prompts import prompt_ids
from ..inference.translation import translate_texts
from ..language import Message, joined, say
from ..models.base import FORMAT_VERSION
from ..options import (
    CompareOptions,
    DecodingOptions,
    EvalOptions,
    LoadOptions,
    TrainOptions,
    TranslationOptions,
    assignments,
    only,
    parse,
)
from ..storage.outputs import discard_unfinished, model_file_names
from ..storage.ownership import COMPARISON_RECORD, NETWORK_FILES, RUN_FILES, TOKENIZER_FILES, file_hash, own_files
from ..storage.swap import declare_files, refuse_users_files
from ..storage.writing import write_text
from ..tasks.earlier_runs import defaults_of
from ..tasks.pretraining.documents import Documents, Given
from ..tasks.pretraining.preset_choice import choose_preset
from ..tasks.pretraining.task import PSEUDO_LIKELIHOOD_BYTES, Request
from ..tasks.train import pretrain
from ..tokenization.build import KINDS
from ..training.identity import fingerprint, model_identity, tokenizer_fingerprint
from ..training.run import read_metrics
from ..training.workspace import Workspace, read_record
from .plan import VARIABLE_OPTIONS, Entry

DIVERGED = Message("diverged")
TRAINING_FACTS = ("train_seconds", "tokens_per_second", "curve", "valid_bits_per_byte")


@dataclass
class Texts:
    training: Documents
    held_out: Documents | None
    judged_on: Documents


def reused_tokenizers(options: CompareOptions) -> list[str]:
    """The folders and Hub ids from which some run takes its tokenizer."""
    varied = assignments(options.vary, "--vary").get("tokenizer", "")
    names = [name.strip() for name in varied.split(",")] if varied else [options.tokenizer]
    return [name for name in names if name and name not in KINDS]


class Comparison:
    """comparison.json holds the runs that have `started`, the results of those that have `ended`, and the `presets`.

    Each result has a hash of the model that gave it, and stands only as long as the model is the same.
    """

    def __init__(self, workspace: Workspace, options: CompareOptions, texts: Texts, saved: Json) -> None:
        self.workspace = workspace
        self.options = options
        self.texts = texts
        self.identity = self._identity()
        workspace.refuse_changes(saved.get("identity", {}), self.identity)
        self.resuming = bool(saved)
        self.defaults = defaults_of(saved)
        self.started: list[str] = saved.get("started", [])
        self.ended: dict[str, Json] = saved.get("runs", {})
        self.presets: dict[str, str] = saved.get("presets", {})

    def _identity(self) -> Json:
        held_out = self.texts.held_out
        identity: Json = {
            "corpus": self.texts.training.description,
            "validation": held_out.description if held_out else None,
            "test": self.texts.judged_on.description,
        }
        for name in ("set", "seed", *VARIABLE_OPTIONS):
            identity[name] = getattr(self.options, name)
        identity["hashes of the tokenizers"] = {
            name: tokenizer_fingerprint(load_tokenizer(name, self.options.trust_remote_code))
            for name in reused_tokenizers(self.options)
        }
        return identity

    def begin(self, entries: list[Entry]) -> None:
        """Refuse now what would stop the comparison half-way, then write its record."""
        keys = [key for entry in entries for key in self._runs_of(entry)]
        names = [f"{key}/{name}" for key in keys for name in [*RUN_FILES, *model_file_names()]]
        for key in keys:
            self._refuse_a_replaced_model(key)
        refuse_users_files(self.workspace.out, names, own_files(self.workspace.out, keys))
        if not self.resuming:
            discard_unfinished(self.workspace.out)
        declare_files(self.workspace.folder, [COMPARISON_RECORD])
        self._write()

    def _refuse_a_replaced_model(self, key: str) -> None:
        result = self.ended.get(key)
        folder = self.workspace.folder / key
        if result is None or result.get("note") == DIVERGED:
            return
        if not folder.exists():
            del self.ended[key]  # so it is trained again
            return
        if "hash" in result:
            is_same = result["hash"] == _saved_model_hash(folder)
        else:  # a record may hold no hash, but no two runs take the same time to the microsecond
            is_same = read_record(folder).get("result", {}).get("train_seconds") == result.get("train_seconds")
        if not is_same:
            raise UserError(
                "Cannot resume {out}: {folder} no longer holds the model that this comparison trained. Move that "
                "folder away to have it trained again, or choose another --out.",
                out=self.workspace.out,
                folder=folder,
            )

    def _write(self) -> None:
        record = {
            "format_version": FORMAT_VERSION,
            "defaults": self.defaults,
            "identity": self.identity,
            "runs": self.ended,
            "started": self.started,
            "presets": self.presets,
        }
        write_text(self.workspace.folder / COMPARISON_RECORD, to_json(record))

    def _runs_of(self, entry: Entry) -> dict[str, Json]:
        """The options of each run, by the name of its folder."""
        slug = re.sub(r"[^\w.=-]+", "_", entry.name)
        if self.options.seeds == 1 and entry.runs:
            return {slug: entry.runs[0]}
        return {f"{slug}_seed={run['seed']}": run for run in entry.runs}

    def results(self, entry: Entry) -> list[Json]:
        """One for each seed, or just one for a model that was already trained."""
        if not entry.runs:
            return [self._baseline_result(entry.name) | {"path": entry.name}]
        return [
            self._trained_result(key, run) | {"path": str(self.workspace.out / key)}
            for key, run in self._runs_of(entry).items()
        ]

    def _baseline_result(self, name: str) -> Json:
        loaded = self._load(name)
        content = fingerprint(json.dumps(model_identity(loaded), sort_keys=True))
        if self.ended.get(name, {}).get("hash") != content:
            inform("== {name}", name=name)
            self._end(name, measure(loaded, self.texts.judged_on, self.options.seed) | {"hash": content})
        return self.ended[name]

    def _trained_result(self, key: str, run: Json) -> Json:
        earlier = self.ended.get(key)
        if earlier and ("hash" in earlier or earlier.get("note") == DIVERGED):
            return earlier
        inform("== {key}", key=key)
        if earlier:  # its record holds no hash: it is trained, but nothing shows that its figures still hold
            result = {name: earlier[name] for name in TRAINING_FACTS if name in earlier}
        else:
            result = self._train(key, run)
        if result.get("note") != DIVERGED:
            folder = self.workspace.folder / key
            result |= measure(self._load(str(folder)), self.texts.judged_on, self.options.seed)
            result["hash"] = _saved_model_hash(folder)
        self._end(key, result)
        return self.ended[key]

    def _load(self, name: str) -> LanguageModel:
        return load(name, **only(LoadOptions, self.options))

    def _end(self, key: str, result: Json) -> None:
        self.ended[key] = json.loads(to_json(result))  # as it will be read back on resuming
        self._write()

    def _train(self, key: str, run: Json) -> Json:
        resume = key in self.started
        if not resume:
            self.started.append(key)
        preset = run["preset"] or self._preset_for(run)
        options = parse(TrainOptions, run | {"resume": resume, "overwrite": not resume})
        if self.defaults == 1:  # which took a preset as it is
            options.preset = preset
        self._write()
        folder = self.workspace.folder / key
        try:
            request = Request(Given(self.texts.training), Given(self.texts.held_out or "none"), preset=preset)
            result = pretrain(request, folder, options)
        except Diverged:
            return {"note": DIVERGED}
        except Interrupted:
            stopped = Message("Stopped, and saved in {folder}.", folder=self.workspace.folder)
            raise Interrupted(say(joined([stopped, HOW_TO_RESUME]))) from None
        facts: Json = {"train_seconds": result.train_seconds, "tokens_per_second": result.tokens / result.train_seconds}
        facts["trained_tokens"] = result.tokens
        facts["flops"] = result.flops
        facts["settings"] = {"preset": preset} | read_record(folder)["values"]
        if result.valid and result.valid.bits_per_byte and result.valid.loss:
            scale = result.valid.bits_per_byte / result.valid.loss  # from nats a token to bits a byte
            validations = [entry for entry in read_metrics(folder) if "valid_loss" in entry]
            facts["curve"] = [(entry["seconds"], entry["valid_loss"] * scale) for entry in validations]
            facts["valid_bits_per_byte"] = result.valid.bits_per_byte
        return facts

    def _preset_for(self, run: Json) -> str:
        """Chosen once, so that a family's variants have one size."""
        family_and_budget = f"{run['model']} {run['minutes']}"
        if family_and_budget not in self.presets:
            self.presets[family_and_budget] = choose_preset(parse(TrainOptions, run), self.texts.training.bytes)
        return self.presets[family_and_budget]


def _saved_model_hash(folder: Path) -> str:
    files = [folder / name for name in [*NETWORK_FILES, *TOKENIZER_FILES]]
    return fingerprint(" ".join(file_hash(file) for file in files if file.is_file()))


def _measure_on_pairs(loaded: LanguageModel, pairs: ParallelCorpus) -> Json:
    result = evaluate_pairs(loaded, pairs, EvalOptions())
    source, _ = next(iter(pairs))
    [translation] = translate_texts(loaded, [source], TranslationOptions()).texts
    note = Message("has unknown tokens") if result.bits_per_byte is None else ""
    if result.partly_scored:  # its loss, which is of another task, must rank it no more than its bits would
        note = Message("scored some pairs only in part: raise max_position_embeddings")
        result.loss = result.perplexity = None
    return asdict(result) | {
        "bleu_by_length": {group.name: group.bleu for group in result.bleu_by_length},
        "sample": f"{source} -> {translation}",
        "note": note,
    }


def measure(loaded: LanguageModel, judged_on: Documents, seed: int) -> Json:
    """The cells of a model's row. A `note` says why it is unranked, if it is."""
    model = loaded.model
    cells: Json = {"parameters": len(model.keys) if loaded.capabilities.is_counted else model.num_parameters()}
    if isinstance(judged_on, ParallelCorpus):
        return cells | _measure_on_pairs(loaded, judged_on)
    if loaded.is_masked:
        result = evaluate_likelihood(loaded, excerpt(judged_on, PSEUDO_LIKELIHOOD_BYTES))
        return cells | asdict(result) | {"note": Message("pseudo-likelihood only")}
    if not loaded.is_causal:
        return cells | {"note": Message("gives no probabilities")}
    result = evaluate_likelihood(loaded, judged_on)
    cells |= asdict(result)
    briefly = DecodingOptions(min_new_tokens=12, max_new_tokens=30, seed=seed)
    cells["sample"] = continue_ids(loaded, prompt_ids(loaded, ""), briefly).text
    if result.bits_per_byte is None or math.isinf(result.bits_per_byte):
        cells["note"] = (
            Message("has unknown tokens") if result.unknown_rate else Message("gives some text a probability of zero")
        )
    return cells
