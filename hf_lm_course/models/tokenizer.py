"""The tokenizer class. All that it does is described by its tokenizer.json."""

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
