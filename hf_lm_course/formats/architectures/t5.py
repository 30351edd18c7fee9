"""T5, and its later version with a gated MLP, which Flan-T5 is."""

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from ...common.errors import UserError
from ...models import Seq2SeqConfig
from .architecture import PLAIN, Architecture, Settings, Weights, in_layers, same

USUAL_CONTEXT = 512  # its positions have no end, but it learnt from texts of this length
EMBEDDINGS = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")


class T5(Architecture):
    """It does not divide its attention scores by sqrt(d), so its queries are that much smaller than ours.

    If its head is tied to its embeddings, it divides its logits by sqrt(width).
    """

    def their_names(self, ours: str, config: PreTrainedConfig) -> list[str]:
        names = super().their_names(ours, config)
        return names if config.gated_mlp else [name.replace(".wi_1.", ".wi.") for name in names]

    def their_settings(self, ours: PreTrainedConfig) -> Settings:
        activation = "gelu_pytorch_tanh" if ours.hidden_act == "gelu_new" else ours.hidden_act
        return super().their_settings(ours) | {
            "d_kv": ours.head_dim,
            "feed_forward_proj": f"gated-{activation}" if ours.gated_mlp else activation,
            "n_positions": ours.context,
            "tie_word_embeddings": ours.tie_word_embeddings,
        }

    def cannot_hold(self, ours: PreTrainedConfig) -> list[str]:
        found = super().cannot_hold(ours)
        if ours.gated_mlp and ours.hidden_act == "gelu":  # which T5 would read as gelu_new
            found.append("hidden_act=gelu in a gated MLP (it needs gelu_new)")
        return found

    def build(self, theirs: PreTrainedConfig) -> PreTrainedModel:
        """Transformers ties every T5's head, until it loads one that differs from the embeddings."""
        model = super().build(theirs)
        if not theirs.scale_decoder_outputs:
            model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
            model.config.tie_word_embeddings = False
        return model

    def adapt_for_them(self, theirs: Weights, ours: PreTrainedConfig) -> None:
        _scale_queries(theirs, ours.head_dim**-0.5)
        embeddings = ours.embedding_scale * theirs["shared.weight"]
        theirs.update(dict.fromkeys(EMBEDDINGS, embeddings))
        logit_scale = ours.logit_scale
        if ours.tie_word_embeddings:
            theirs["lm_head.weight"] = embeddings
            logit_scale *= ours.hidden_size**0.5 / ours.embedding_scale
        theirs["decoder.final_layer_norm.weight"] = logit_scale * theirs["decoder.final_layer_norm.weight"]

    def our_settings(self, theirs: PreTrainedConfig) -> Settings:
        return super().our_settings(theirs) | {
            "attention_head_size": theirs.d_kv,
            "hidden_act": theirs.dense_act_fn,
            "gated_mlp": theirs.is_gated_act,
            "max_position_embeddings": getattr(theirs, "n_positions", USUAL_CONTEXT),
            "tie_word_embeddings": theirs.scale_decoder_outputs,
            "embedding_scale": 1.0,
            "logit_scale": theirs.d_model**-0.5 if theirs.scale_decoder_outputs else 1.0,
        }

    def adapt_for_us(self, theirs: Weights, ours: PreTrainedConfig) -> None:
        if ours.tie_word_embeddings and not theirs["lm_head.weight"].equal(theirs["shared.weight"]):
            raise UserError("This T5's config ties its head to its embeddings, but its weights hold two tables.")
        _scale_queries(theirs, ours.head_dim**0.5)


def _scale_queries(weights: Weights, factor: float) -> None:
    for name in weights:
        if name.endswith("Attention.q.weight"):
            weights[name] = factor * weights[name]


def _side(name: str, mlp: int, others: dict[str, str]) -> dict[str, str]:
    """Their block is a list of sublayers, in which the MLP has the place `mlp`."""
    inside = {
        "attention_norm": "0.layer_norm",
        "attention.qkv": "0.SelfAttention.q,0.SelfAttention.k,0.SelfAttention.v",
        "attention.output": "0.SelfAttention.o",
        "mlp_norm": f"{mlp}.layer_norm",
        "mlp.gate": f"{mlp}.DenseReluDense.wi_0",
        "mlp.up": f"{mlp}.DenseReluDense.wi_1",
        "mlp.output": f"{mlp}.DenseReluDense.wo",
    }
    sublayers = {
        ours: ",".join(f"layer.{module}" for module in theirs.split(",")) for ours, theirs in (inside | others).items()
    }
    return in_layers(f"model.{name}.layers", f"{name}.block", sublayers) | {
        f"model.{name}.positions.table": f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias",
        f"model.{name}.final_norm": f"{name}.final_layer_norm",
    }


_CROSS_ATTENTION = {
    "cross_norm": "1.layer_norm",
    "cross.query": "1.EncDecAttention.q",
    "cross.key_value": "1.EncDecAttention.k,1.EncDecAttention.v",
    "cross.output": "1.EncDecAttention.o",
}

STOCK_T5 = T5(
    name="t5",
    our_config=Seq2SeqConfig,
    auto_class="AutoModelForSeq2SeqLM",
    model_class="T5ForConditionalGeneration",
    fixed=PLAIN
    | {
        "norm_type": "rms",
        "norm_placement": "pre",
        "position_encoding": "relative",
        "qk_norm": False,
        "bias": False,
        "embedding_norm": False,
        "type_vocab_size": 0,
    },
    fields=same("vocab_size", "bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
    | same("num_decoder_layers", "relative_attention_num_buckets", "relative_attention_max_distance")
    | {
        "hidden_size": "d_model",
        "num_hidden_layers": "num_layers",
        "num_attention_heads": "num_heads",
        "intermediate_size": "d_ff",
        "norm_eps": "layer_norm_epsilon",
        "dropout": "dropout_rate",
    },
    modules={"model.embed_tokens": "shared", "lm_head": "lm_head"}
    | _side("encoder", mlp=1, others={})
    | _side("decoder", mlp=2, others=_CROSS_ATTENTION),
)
