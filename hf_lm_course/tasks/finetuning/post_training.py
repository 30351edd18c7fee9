"""What `prefer` and `reward` share: the model keeps the framing that it has learnt, and stays near where it began."""

from transformers import PreTrainedConfig, PreTrainedModel

from ...families import Recipe
from ...inference.framing import Framing, framing_of
from ...language import Message
from ...tokenization.conversations import PLAIN_TEMPLATE
from ...training.answer_scores import switch_dropout_off
from .answering import Answering
from .task import Record


class PostTraining(Answering[Record]):
    needs = Message("a causal Transformer or an RNN")
    measures_before = True
    has_messages = False  # whether any prompt is a conversation. `read` finds that out

    def require_a_suitable_base(self) -> None:
        self.base.require("causal", to=Message("learn --task {task}", task=self.name))

    def prepare(self, training: list[Record]) -> None:
        self.framing: Framing = framing_of(self.base, self.has_messages)
        if self.framing.task == "chat":
            self.tokenizer.chat_template = self.tokenizer.chat_template or PLAIN_TEMPLATE

    def configure(self, config: PreTrainedConfig) -> None:
        config.finetuned_for = self.framing.task

    def build(self, recipe: Recipe) -> PreTrainedModel:
        model = super().build(recipe)
        switch_dropout_off(model)
        return model
