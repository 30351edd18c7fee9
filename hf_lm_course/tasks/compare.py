"""`compare`: train families or variants on one split with one budget, and rank them on the same documents."""

import json
import math
import re
import statistics
from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, get_args

from ..corpus import Corpus, Source, read_corpus, split_corpus
from ..errors import Diverged, Interrupted, UserError, did_you_mean
from ..evaluation.likelihood import evaluate, excerpt
from ..files import Location, to_json, write_text
from ..inference.decoding import generate
from ..inference.loading import load, load_tokenizer
from ..models.base import FORMAT_VERSION
from ..options import (
    CompareOptions,
    Family,
    LoadOptions,
    RecipeOptions,
    TrainOptions,
    assignments,
    field_types,
    only,
    parse,
)
from ..terminal import log
from ..training.presets import choose_preset
from ..training.pretrain import PSEUDO_LIKELIHOOD_BYTES, train
from ..training.recipe import resolve_values
from ..training.run import claim, read_metrics, read_record, refuse_changes
from ..training.settings import config_fields, training_fields
from .compare_report import Contender, write_reports

FAMILIES = get_args(Family)
VARIABLE_OPTIONS = ("tokenizer", "vocab_size", "normalize", "preset", "steps", "epochs", "minutes")
DEFAULT_MINUTES = 1.0


@dataclass
class Entry:
    """A row of the table before it is run: one set of options for each seed, or a model that exists."""

    name: str
    runs: list[dict[str, Any]] = field(default_factory=list)
    trained: str | None = None


def compare(
    corpus: Source, *, out: Location, valid: Source | None = None, test: Source | None = None, **options: Any
) -> list[Contender]:
    """The rows, best first. They are ranked on `test`, else on the validation text. See `CompareOptions`."""
    asked, folder = parse(CompareOptions, options), Path(out)
    entries = plan(asked)
    with claim(folder, asked.resume, asked.overwrite, "comparison.json"):
        documents = read_corpus(corpus, asked)
        if any(entry.runs for entry in entries):
            training, held_out = split_corpus(documents, valid, asked, asked.seed)
        else:  # nothing to train: the corpus is the test
            training, held_out = documents, documents
        if (judged_on := held_out if test is None else read_corpus(test, asked)) is None:
            raise UserError("There is no held-out text to compare on. Use a longer corpus, or give --valid or --test.")
        texts = {"corpus": training, "validation": held_out, "test": judged_on}
        identity = {name: text and text.description for name, text in texts.items()}
        identity |= {name: getattr(asked, name) for name in ("set", "seed", *VARIABLE_OPTIONS)}
        record = read_record(folder, "comparison.json") if asked.resume else {}
        refuse_changes(folder, record.get("identity", {}), identity)
        record = (
            {"runs": {}, "started": [], "presets": {}}
            | record
            | {"format_version": FORMAT_VERSION, "identity": identity}
        )

        def outcome(key: str, entry: Entry, run: dict[str, Any] | None) -> dict[str, Any]:
            """Each finished run is written down, which is what lets a comparison resume."""
            if key not in record["runs"]:
                started = key in record["started"]
                record["started"].append(key)
                if run and not run["preset"]:  # chosen once, so that a family's variants have one size
                    fitting = choose_preset(parse(TrainOptions, run), training.bytes)
                    run = run | {"preset": record["presets"].setdefault(f"{run['model']} {run['minutes']}", fitting)}
                write_text(folder / "comparison.json", to_json(record))
                log.info("== %s", key)
                found = _train(folder / key, training, held_out, run, started) if run else {"path": entry.trained}
                if "note" not in found:
                    found |= _measure(str(found["path"]), judged_on, asked)
                record["runs"][key] = json.loads(to_json(found))
                write_text(folder / "comparison.json", to_json(record))
            return record["runs"][key] | ({"path": str(folder / key)} if run else {})

        rows = []
        for entry in entries:
            slug = re.sub(r"[^\w.=-]+", "_", entry.name)
            keyed = [(f"{slug}_seed={run['seed']}" if asked.seeds > 1 else slug, run) for run in entry.runs]
            results = [outcome(key, entry, run) for key, run in keyed] or [outcome(entry.name, entry, None)]
            rows.append(_summarise(entry.name, results))
        rows.sort(
            key=lambda row: [
                math.inf if value is None else value
                for value in (row.bits_per_byte, row.perplexity, row.pseudo_perplexity)
            ]
        )
        write_reports(folder, rows, training.name, judged_on)
        return rows


def plan(asked: CompareOptions) -> list[Entry]:
    """Cross the families with the variations. A setting goes to the families that have it, and must suit one."""
    changes = assignments(asked.set)
    variations = {
        key: list(dict.fromkeys(values.split(","))) for key, values in assignments(asked.vary, "--vary").items()
    }
    if "seed" in variations:
        raise UserError("To vary the seed, use --seeds N.")
    known = {family: config_fields(family) | training_fields(family) for family in FAMILIES}
    names = [name.strip() for name in asked.models.split(",") if name.strip()] if asked.models else list(FAMILIES)
    if variations and not asked.models:  # an ablation is about one family: the causal Transformer, if it can
        settings = variations.keys() - set(VARIABLE_OPTIONS)
        names = [next((family for family in ("causal", *FAMILIES) if settings <= known[family].keys()), "causal")]
    for name in names:
        if (
            name not in FAMILIES
            and "/" not in name
            and not Path(name).exists()
            and (hint := did_you_mean(name, FAMILIES))
        ):
            raise UserError(f"There is no family {name!r}.{hint}")
        if name not in FAMILIES:
            load_tokenizer(name, asked.trust_remote_code)  # so that a wrong name is found before any training
    usable = {key for name in names if name in FAMILIES for key in known[name]}
    for key in [*changes, *(key for key in variations if key not in VARIABLE_OPTIONS)]:
        if key not in usable:
            raise UserError(
                f"None of {', '.join(names)} has a setting {key!r}.{did_you_mean(key, [*usable, *VARIABLE_OPTIONS])}"
            )

    entries = []
    shared = only(RecipeOptions, asked) | {"resume": False, "overwrite": False}
    if not (asked.steps or asked.epochs or asked.minutes or variations.keys() & {"steps", "epochs"}):
        shared["minutes"] = DEFAULT_MINUTES
    for name in dict.fromkeys(names):
        if name not in FAMILIES:
            entries.append(Entry(name, trained=name))
            continue
        varied = {key: values for key, values in variations.items() if key in known[name] or key in VARIABLE_OPTIONS}
        for values in product(*varied.values()):
            choice = dict(zip(varied, values, strict=True))
            run = (
                shared
                | {"model": name}
                | {key: value for key, value in choice.items() if key in field_types(TrainOptions)}
            )
            run["set"] = {key: value for key, value in (changes | choice).items() if key in known[name]}
            checked = parse(TrainOptions, run)
            resolve_values(name, checked.preset or "small", checked.set)
            label = " ".join([name, *(f"{key}={value}" for key, value in choice.items())])
            seeds = range(1 if name == "ngram" else asked.seeds)  # counting involves no chance
            entries.append(Entry(label, [run | {"seed": asked.seed + index} for index in seeds]))
    return entries


def _train(
    folder: Path, training: Corpus, held_out: Corpus | None, run: dict[str, Any], started: bool
) -> dict[str, Any]:
    try:
        result = train(
            training, out=folder, valid=held_out or "none", **run | {"resume": started, "overwrite": not started}
        )
    except Diverged:
        return {"path": str(folder), "note": "diverged"}
    except Interrupted:
        raise Interrupted(
            f"Stopped, and saved in {folder.parent}. To go on, run the same command with --resume."
        ) from None
    found: dict[str, Any] = {"path": result.path, "train_seconds": result.train_seconds}
    found["tokens_per_second"] = result.tokens / result.train_seconds
    if result.valid and result.valid.bits_per_byte and result.valid.loss:  # nats a token, turned into bits a byte
        scale = result.valid.bits_per_byte / result.valid.loss
        found["curve"] = [
            (entry["seconds"], entry["valid_loss"] * scale) for entry in read_metrics(folder) if "valid_loss" in entry
        ]
        found["valid_bits_per_byte"] = result.valid.bits_per_byte
    return found


def _measure(path: str, judged_on: Corpus, asked: CompareOptions) -> dict[str, Any]:
    loaded = load(path, **only(LoadOptions, asked))
    found: dict[str, Any] = {
        "parameters": len(loaded.model.keys) if loaded.family == "ngram" else loaded.model.num_parameters()
    }
    if loaded.kind == "other":
        return found | {"note": "gives no probabilities"}
    result = evaluate(loaded, judged_on if loaded.kind == "causal" else excerpt(judged_on, PSEUDO_LIKELIHOOD_BYTES))
    found |= asdict(result)
    if loaded.kind == "masked":
        return found | {"note": "pseudo-likelihood only"}
    found["sample"] = generate(loaded, min_new_tokens=12, max_new_tokens=30, seed=asked.seed).text
    if result.bits_per_byte is None or math.isinf(result.bits_per_byte):
        found["note"] = "has unknown tokens" if result.unknown_rate else "gives some text a probability of zero"
    return found


def _summarise(name: str, results: list[dict[str, Any]]) -> Contender:
    """The mean over the seeds; the sample, the curve and the path are the first seed's."""
    finished = [result for result in results if result.get("note") != "diverged"]
    first = (finished or results)[0]
    row = Contender(name, **{key: first[key] for key in field_types(Contender) if key in first}, runs=len(results))
    for key in ("bits_per_byte", "perplexity", "pseudo_perplexity", "train_seconds", "tokens_per_second"):
        values = [result[key] for result in finished if result.get(key) is not None]
        setattr(row, key, statistics.fmean(values) if values else None)
        if key == "bits_per_byte" and len(values) > 1:
            row.spread = statistics.stdev(values)
    if finished and len(finished) < len(results):
        row.note = f"diverged in {len(results) - len(finished)} of {len(results)} runs"
    return row
