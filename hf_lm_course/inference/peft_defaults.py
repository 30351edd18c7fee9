"""What PEFT needs to know of our models. It runs once PEFT has been imported."""

from peft.utils.constants import TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING as LORA_TARGETS

LORA_TARGETS.update(
    lm_course_causal=["qkv"],
    lm_course_masked=["qkv"],
    lm_course_seq2seq=["qkv", "query", "key_value"],
    lm_course_rnn=["lm_head"],  # LoRA cannot reach inside torch's recurrent layers
    lm_course_rnn_seq2seq=["bridge", "combine"],
)
