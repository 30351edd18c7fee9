"""The models of the lecture's table, as settings of ours."""

from dataclasses import dataclass

from ..formats.architectures import ARCHITECTURES
from ..language import Message
from ..models import CausalConfig, MaskedConfig, Seq2SeqConfig, Word2VecConfig
from ..models.base import CourseConfig
from ..training.settings import Values


@dataclass
class LectureModel:
    config_class: type[CourseConfig]
    values: Values
    lecture: float  # the number of parameters that the lecture gives
    note: str = ""


def _shape(layers: int, width: int, heads: int, vocabulary: int, context: int) -> Values:
    return {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "num_attention_heads": heads,
        "vocab_size": vocabulary,
        "max_position_embeddings": context,
    }


GPT = ARCHITECTURES["gpt2"].fixed | {"hidden_act": "gelu", "tie_word_embeddings": True}
BERT = ARCHITECTURES["bert"].fixed | {"hidden_act": "gelu", "tie_word_embeddings": True}
LLAMA = ARCHITECTURES["llama"].fixed | {"hidden_act": "silu"}
ORIGINAL = GPT | {"hidden_act": "relu", "norm_placement": "post", "position_encoding": "sinusoidal"}
TWO_SIDES = Message("The lecture's 12 layers are an encoder of 6 and a decoder of 6.")
LIKE_GPT = Message("An estimate: the lecture's layers, width and heads, in GPT-2's architecture.")
NO_RELATIVE_ATTENTION = Message("An estimate: we lack the relative attention of Transformer-XL, which it uses.")

LECTURE_MODELS = {
    "word2vec": LectureModel(
        Word2VecConfig,
        {"vocab_size": 662_109, "hidden_size": 300},
        lecture=4e8,
        note=Message("Two matrices, each 0.79 GB in float32."),
    ),
    "transformer-base": LectureModel(
        Seq2SeqConfig,
        ORIGINAL | _shape(layers=6, width=512, heads=8, vocabulary=37_000, context=512),
        lecture=60e6,
        note=TWO_SIDES,
    ),
    "transformer-large": LectureModel(
        Seq2SeqConfig,
        ORIGINAL | _shape(layers=6, width=1024, heads=16, vocabulary=37_000, context=512),
        lecture=213e6,
        note=TWO_SIDES,
    ),
    "bert-base": LectureModel(
        MaskedConfig,
        BERT | _shape(layers=12, width=768, heads=12, vocabulary=30_522, context=512) | {"type_vocab_size": 2},
        lecture=110e6,
    ),
    "bert-large": LectureModel(
        MaskedConfig,
        BERT | _shape(layers=24, width=1024, heads=16, vocabulary=30_522, context=512) | {"type_vocab_size": 2},
        lecture=340e6,
    ),
    "xlnet-large": LectureModel(
        MaskedConfig,
        BERT | _shape(layers=24, width=1024, heads=16, vocabulary=32_000, context=512),
        lecture=340e6,
        note=NO_RELATIVE_ATTENTION,
    ),
    "roberta": LectureModel(
        MaskedConfig,
        BERT | _shape(layers=24, width=1024, heads=16, vocabulary=50_265, context=514) | {"type_vocab_size": 1},
        lecture=355e6,
    ),
    "gpt-2": LectureModel(
        CausalConfig,
        GPT | _shape(layers=48, width=1600, heads=25, vocabulary=50_257, context=1024),
        lecture=1.5e9,
    ),
    "megatron-lm": LectureModel(
        CausalConfig,
        GPT | _shape(layers=72, width=3072, heads=32, vocabulary=50_257, context=1024),
        lecture=8.3e9,
        note=LIKE_GPT,
    ),
    "turing-nlg": LectureModel(
        CausalConfig,
        GPT | _shape(layers=78, width=4256, heads=28, vocabulary=50_257, context=1024),
        lecture=17e9,
        note=LIKE_GPT,
    ),
    "gpt-3": LectureModel(
        CausalConfig,
        GPT | _shape(layers=96, width=12_288, heads=96, vocabulary=50_257, context=2048),
        lecture=175e9,
    ),
    "gopher": LectureModel(
        CausalConfig,
        GPT | _shape(layers=80, width=16_384, heads=128, vocabulary=32_000, context=2048),
        lecture=280e9,
        note=NO_RELATIVE_ATTENTION,
    ),
    "gpt-4": LectureModel(
        CausalConfig,
        GPT | _shape(layers=120, width=12_288, heads=96, vocabulary=100_000, context=8192),
        lecture=1.8e12,
        note=Message("A guess: its shape is unpublished, so this is GPT-3's width at 120 layers, with no experts."),
    ),
    "llama-3": LectureModel(
        CausalConfig,
        LLAMA
        | _shape(layers=126, width=16_384, heads=128, vocabulary=128_256, context=8192)
        | {"num_key_value_heads": 8, "intermediate_size": 53_248},
        lecture=405e9,
    ),
    "deepseek-v3": LectureModel(
        CausalConfig,
        LLAMA
        | _shape(layers=61, width=7168, heads=128, vocabulary=129_280, context=4096)
        | {"mlp": "moe", "num_experts": 257, "num_experts_per_tok": 9, "intermediate_size": 2048},
        lecture=671e9,
        note=Message(
            "An estimate: its 256 experts and its shared one in every layer, though its first three are dense. We "
            "lack its latent attention."
        ),
    ),
}
