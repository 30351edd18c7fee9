"""The models. Importing this folder registers them with the Auto classes.

A saved model carries copies of these files, so they import only each other, torch and transformers.
"""

import sys

import transformers

from .base import CourseConfig
from .causal import CausalConfig
from .masked import MaskedConfig
from .ngram import NgramConfig
from .rnn import RNNConfig
from .tokenizer import CourseTokenizer
from .word2vec import Word2VecConfig

CONFIGS: dict[str, type[CourseConfig]] = {
    "ngram": NgramConfig,
    "word2vec": Word2VecConfig,
    "rnn": RNNConfig,
    "causal": CausalConfig,
    "masked": MaskedConfig,
}


def _register(config: type[CourseConfig]) -> None:
    transformers.AutoConfig.register(config.model_type, config)
    transformers.AutoTokenizer.register(config, CourseTokenizer)
    for auto_class, reference in config.auto_classes.items():
        if auto_class != "AutoConfig":
            model = getattr(sys.modules[config.__module__], reference.partition(".")[2])
            getattr(transformers, auto_class).register(config, model)


for _config in CONFIGS.values():
    _register(_config)
