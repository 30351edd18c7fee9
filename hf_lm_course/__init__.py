"""Train, compare, explain and publish the classic kinds of language model, as Hugging Face models.

Importing this package registers its models with the Auto classes. It is quick, because that happens only
once transformers is imported, and each public function is loaded on first use.
"""

from importlib import import_module
from typing import Any

import wrapt

from .common.results import Result

__version__ = "0.2.0"

# The public interface, by the module that defines each name. For editors, the build spells it out in `__init__.pyi`.
_PUBLIC = {
    "common.errors": ["UserError"],
    "common.locations": ["model_folder"],
    "corpus.archive": ["pack_corpora", "unpack_corpora"],
    "corpus.named": ["corpora", "corpus_file"],
    "demo.app": ["launch_demo"],
    "demo.space": ["make_space"],
    "evaluation.copying": ["overlap"],
    "evaluation.evaluate": ["evaluate"],
    "evaluation.pairs": ["pairs"],
    "evaluation.word_vectors": ["analogies", "word_ratings"],
    "exercises.exercise": ["exercise"],
    "explain.attention": ["attention"],
    "explain.bias": ["probe_bias"],
    "explain.decoding": ["beam_tree", "next_tokens"],
    "explain.familiarity": ["familiarity"],
    "explain.influence": ["influence"],
    "explain.masks": ["fill_mask", "sample_masked"],
    "explain.norms": ["pooled_cells"],
    "explain.positions": ["position_table", "rope_angles"],
    "options.language": ["set_language"],
    "explain.search": ["exhaustive_search"],
    "explain.tracing": ["trace"],
    "explain.ngram_paths": ["backoff_paths"],
    "families": ["add_family"],
    "formats.convert": ["export_model", "import_model"],
    "formats.hub": ["push"],
    "inference.chat": ["chat"],
    "inference.generation": ["generate"],
    "inference.language_model": ["LanguageModel"],
    "inference.loading": ["load"],
    "inference.vectors": ["word_vectors"],
    "lessons.grading": ["grade"],
    "lessons.notebooks": ["course"],
    "models.parts": ["component"],
    "contract.check": ["check"],
    "comparison.compare": ["compare"],
    "applications.correction.correct": ["correct"],
    "applications.filter": ["filter_lines"],
    "tasks.finetune": ["finetune"],
    "applications.mix": ["mix"],
    "applications.predict": ["predict"],
    "applications.search": ["embed", "search", "search_index"],
    "applications.rescore": ["rescore"],
    "applications.score": ["score"],
    "sizing.size": ["lecture_sizes", "size"],
    "applications.tokenizer": ["replay_merges", "tokenize", "train_tokenizer"],
    "tasks.train": ["train"],
    "applications.translate": ["translate"],
    "applications.correction.word_list": ["WordList"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__


# These three import what they need only when they are called, as that takes seconds.


def _paint(result: Result, **choices: object) -> str:
    from .pictures import picture_of

    return picture_of(result, **choices)


def _register_models(transformers: object) -> None:
    from . import models  # noqa: F401


def _tell_peft(peft: object) -> None:
    from .inference import peft_defaults  # noqa: F401


Result.painter = _paint
wrapt.register_post_import_hook(_register_models, "transformers")
wrapt.register_post_import_hook(_tell_peft, "peft")
