"""One record for each family of models. All that differs between families is here, so the rest only asks."""

from transformers import PreTrainedConfig

from ..common.errors import UserError, did_you_mean
from ..language import Message
from ..models import register_config
from .causal import Causal
from .masked import Masked
from .ngram import Ngram
from .record import CountedFamily, Family, NeuralFamily, Preset, Recipe
from .rnn import RNN
from .rnn_seq2seq import RNNSeq2Seq
from .seq2seq import Seq2Seq
from .word2vec import Word2Vec

__all__ = ["FAMILIES", "CountedFamily", "Family", "NeuralFamily", "Preset", "Recipe", "add_family"]

_BUILT_IN = (Ngram(), Word2Vec(), RNN(), Causal(), Masked(), Seq2Seq(), RNNSeq2Seq())
FAMILIES: dict[str, Family] = {family.name: family for family in _BUILT_IN}


def add_family(family: Family) -> None:
    """Add a family of your own, which `train` and `compare` then know by name. docs/architecture.md has an example."""
    if family.name in FAMILIES:
        raise UserError("There is already a family named {family!r}.", family=family.name)
    register_config(family.config_class)
    FAMILIES[family.name] = family


def family_named(name: str) -> Family:
    if name not in FAMILIES:
        hint = did_you_mean(name, FAMILIES) or Message(" Choose among {families}.", families=", ".join(FAMILIES))
        raise UserError("There is no family {name!r}.{hint}", name=name, hint=hint)
    return FAMILIES[name]


def family_of(config: PreTrainedConfig) -> Family | None:
    """None for a stock model."""
    return FAMILIES.get(getattr(type(config), "family", ""))
