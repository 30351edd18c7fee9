"""The `speedrun` presets: the causal Transformer's sizes again, with n-gram embeddings and the token shift.

They learn the most in a given time. No stock architecture holds them, so they cannot be exported.
"""

from dataclasses import replace

from ..training.settings import Values
from .record import Preset

SERIES = "speedrun"
GATED_AND_GROUPED = {"num_key_value_heads": 1, "hidden_act": "silu", "gated_mlp": True}  # as in the plain `tiny`


def speedrun_presets(plain: dict[str, Preset]) -> dict[str, Preset]:
    def with_extras(size: str, model: Values, training: Values) -> Preset:
        model = plain[size].model | {"ngram_embeddings": True, "token_shift": True} | model
        # Clipping would need the gradient of whole tables, where a step reads only a few of their rows.
        training = plain[size].training | {"max_grad_norm": 0.0} | training
        return replace(plain[size], model=model, training=training, series=SERIES)

    narrow = {"num_attention_heads": 4, "intermediate_size": 256} | GATED_AND_GROUPED
    wider = {"num_hidden_layers": 4, "hidden_size": 160, "num_attention_heads": 5, "intermediate_size": 384}
    tiny = with_extras("tiny", {"ngram_rows": 2**15, "ngram_order": 4}, {"table_rate": 8})
    shallow = {"num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 64}
    micro = with_extras("small", narrow | shallow | {"ngram_rows": 2**18}, {"batch_size": 32, "table_rate": 30})
    mini = with_extras("small", narrow | {"ngram_rows": 2**17}, {})
    small = with_extras("small", narrow | wider | {"ngram_rows": 2**18}, {"batch_size": 24})
    base = with_extras("base", {"ngram_rows": 2**18}, {})
    large = with_extras("large", {"ngram_rows": 2**19}, {})
    sizes = {
        "tiny": tiny,
        "micro": replace(micro, bpe_size=8192, useful_passes=1, worth_it_from=3e12, needs_bytes=2e6),
        "mini": replace(mini, bpe_size=8192, worth_it_from=2.5e13, needs_bytes=2e6),
        "small": replace(small, bpe_size=8192, worth_it_from=4e13, needs_bytes=8e6),
        "base": replace(base, worth_it_from=6e14, needs_bytes=5e7),
        "large": replace(large, needs_bytes=3e8),
    }
    # The series' own name is what `--minutes` fits to its budget. With any other budget, it is this size.
    unfitted = replace(sizes["mini"], worth_it_from=None)
    return {SERIES: unfitted} | {f"{SERIES}-{size}": preset for size, preset in sizes.items()}
