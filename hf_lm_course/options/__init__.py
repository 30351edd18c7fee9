"""Options, declared once for Python, the command line and the demo. Importing them is quick: no torch."""

from .applications import CorrectOptions, PairsOptions, PredictOptions, RescoreOptions, SearchOptions
from .corpus import CorpusOptions, ParallelOptions, TokenizerOptions
from .demo import DemoOptions
from .finetuning import FinetuneOptions, FinetuneTask
from .formats import ExportFormat, ImportFormat
from .inference import (
    DecodingOptions,
    EvalOptions,
    FilterOptions,
    GenerateOptions,
    MixOptions,
    ScoreOptions,
    ScoringOptions,
    TranslateOptions,
    TranslationOptions,
)
from .loading import LoadOptions
from .signatures import takes_options
from .training import BUDGETS, CheckOptions, CompareOptions, RecipeOptions, RunOptions, SizeOptions, TrainOptions
from .values import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    Positive,
    Proportion,
    Seed,
    assignments,
    coerce,
    field_types,
    only,
    parse,
)

__all__ = [
    "BUDGETS",
    "CheckOptions",
    "CompareOptions",
    "CorpusOptions",
    "CorrectOptions",
    "Count",
    "DecodingOptions",
    "DemoOptions",
    "EvalOptions",
    "ExportFormat",
    "FilterOptions",
    "FinetuneOptions",
    "FinetuneTask",
    "Fraction",
    "GenerateOptions",
    "ImportFormat",
    "LoadOptions",
    "MixOptions",
    "Natural",
    "NonNegative",
    "PairsOptions",
    "ParallelOptions",
    "Positive",
    "Proportion",
    "RecipeOptions",
    "RescoreOptions",
    "PredictOptions",
    "SearchOptions",
    "RunOptions",
    "ScoreOptions",
    "ScoringOptions",
    "Seed",
    "SizeOptions",
    "TokenizerOptions",
    "TrainOptions",
    "TranslateOptions",
    "TranslationOptions",
    "assignments",
    "coerce",
    "field_types",
    "only",
    "parse",
    "takes_options",
]
