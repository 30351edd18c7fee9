"""What the families of encoder-decoders share."""

from transformers import PreTrainedModel

from ..tokenization.ids import TokenStream
from ..training.objectives import Objective
from ..training.settings import Values
from ..training.span_corruption import SpanCorruption
from .record import NeuralFamily, Recipe


class EncoderDecoderFamily(NeuralFamily):
    head = "AutoModelForSeq2SeqLM"
    sees_both_sides = True
    compared_by_default = False
    pair_values = {"label_smoothing": 0.1}

    def fills_gaps(self, values: Values) -> bool:
        return values.get("objective") == "span_corruption"

    def needs_pairs(self, values: Values) -> bool:
        return not self.fills_gaps(values)

    def make_objective(self, recipe: Recipe, model: PreTrainedModel, stream: TokenStream, training: bool) -> Objective:
        if self.fills_gaps(recipe.values):
            return SpanCorruption(stream, recipe.tokenizer, recipe.settings, recipe.seed if training else 0)
        return super().make_objective(recipe, model, stream, training)
