"""Train, compare, explain and publish the classic kinds of language model, as Hugging Face models.

Importing this package registers its models with the Auto classes. It is quick, because that happens only
once transformers is imported, and each public function is loaded on first use.
"""

from importlib import import_module

import wrapt

__version__ = "0.1.0"

# The public interface, by the module that defines each name. `__init__.pyi` spells it out for editors.
_PUBLIC = {
    "common.errors": ["UserError"],
    "common.pretrained": ["model_folder"],
    "corpus.named": ["corpora", "corpus_file"],
    "demo.app": ["launch_demo"],
    "demo.space": ["make_space"],
    "evaluation.copying": ["overlap"],
    "evaluation.likelihood": ["evaluate"],
    "evaluation.pairs": ["pairs"],
    "evaluation.word_vectors": ["analogies", "word_ratings"],
    "explain.attention": ["attention"],
    "explain.bias": ["probe_bias"],
    "explain.decoding": ["beam_tree", "next_tokens"],
    "explain.familiarity": ["familiarity"],
    "explain.influence": ["influence"],
    "explain.masks": ["fill_mask", "sample_masked"],
    "explain.norms": ["pooled_cells"],
    "explain.positions": ["position_table", "rope_angles"],
    "explain.reader": ["set_language"],
    "explain.search": ["exhaustive_search"],
    "explain.tracing": ["trace"],
    "explain.ngram_paths": ["backoff_paths"],
    "families": ["add_family"],
    "formats.convert": ["export_model", "import_model"],
    "formats.hub": ["push"],
    "inference.chat": ["chat"],
    "inference.generation": ["generate"],
    "inference.loading": ["LanguageModel", "load"],
    "inference.vectors": ["word_vectors"],
    "lessons.grading": ["grade"],
    "lessons.notebooks": ["course"],
    "models.parts": ["component"],
    "tasks.check": ["check"],
    "tasks.compare": ["compare"],
    "tasks.correct": ["correct"],
    "tasks.filter": ["filter_lines"],
    "tasks.finetuning.finetune": ["finetune"],
    "tasks.mix": ["mix"],
    "tasks.rescore": ["rescore"],
    "tasks.score": ["score"],
    "tasks.size": ["lecture_sizes", "size"],
    "tasks.tokenizer": ["replay_merges", "tokenize", "train_tokenizer"],
    "tasks.train": ["train"],
    "tasks.translate": ["translate"],
    "tasks.word_list": ["WordList"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__


wrapt.register_post_import_hook(lambda _: import_module(f"{__name__}.models"), "transformers")
wrapt.register_post_import_hook(lambda _: import_module(f"{__name__}.common.peft_defaults"), "peft")
