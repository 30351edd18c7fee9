"""The tokenizer class. How it cuts and joins text is described by its tokenizer.json."""

from typing import Any

from transformers import TokenizersBackend


class CourseTokenizer(TokenizersBackend):
    """A `char`, `word`, `whitespace` or `bpe` tokenizer.

    It has no __init__: with one, transformers would rebuild it on loading and drop its pre-tokenizer.
    """

    _auto_class = "AutoTokenizer"
    model_input_names = ["input_ids", "attention_mask"]

    @property
    def kind(self) -> str:
        return self.init_kwargs["tokenizer_kind"]

    def _decode(self, token_ids: Any, skip_special_tokens: bool = False, *args: Any, **kwargs: Any) -> str:
        """Pipelines and streamers decode new tokens alone, and append them to the prompt.

        So words that no BOS comes before keep the space in front of them, as they would in BPE.
        """
        text = super()._decode(token_ids, skip_special_tokens, *args, **kwargs)
        goes_on = skip_special_tokens and isinstance(token_ids, list) and self.bos_token_id not in token_ids
        if text and goes_on and self.kind in ("word", "whitespace"):
            return self.convert_tokens_to_string(["a", text.split(" ")[0]])[1:].startswith(" ") * " " + text
        return text
