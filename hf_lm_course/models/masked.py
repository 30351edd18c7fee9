"""The masked Transformer, as in BERT: P(w_k | all the other words)."""

from .versions import SUPPORTED  # noqa: F401 (it comes first, to say which transformers to install)

# isort: split

from torch import Tensor, nn
from transformers.utils import can_return_tuple

from .activations import ACTIVATIONS
from .base import Keywords
from .heads import SequenceClassHead, TokenClassHead, keep_positions
from .losses import IGNORE, summed_loss
from .outputs import MaskedTokenOutput, passed_on, with_aux_loss
from .transformer import Transformer, TransformerPreTrainedModel
from .transformer_config import TransformerConfig


class MaskedConfig(TransformerConfig):
    model_type = "lm_course_masked"
    family = "masked"
    title = "A masked Transformer"
    is_causal = False
    auto_classes = {
        "AutoConfig": "masked.MaskedConfig",
        "AutoModel": "masked.MaskedModel",
        "AutoModelForMaskedLM": "masked.MaskedForMaskedLM",
        "AutoModelForSequenceClassification": "masked.MaskedForSequenceClassification",
        "AutoModelForTokenClassification": "masked.MaskedForTokenClassification",
    }

    head_transform: bool = False


class MaskedModel(Transformer):
    config_class = MaskedConfig


class MaskedForMaskedLM(TransformerPreTrainedModel):
    config_class = MaskedConfig
    _auto_class = "AutoModelForMaskedLM"
    _tied_weights_keys = {"lm_head.weight": "model.embed_tokens.weight"}
    takes_targets = True

    def __init__(self, config: MaskedConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.model = MaskedModel(config)
        self.transform = nn.Sequential()
        if config.head_transform:  # BERT's extra layer before the logits
            self.transform.append(nn.Linear(width, width))
            self.transform.append(ACTIVATIONS.build(config))
            self.transform.append(nn.LayerNorm(width, config.norm_eps))
        self.lm_head = nn.Linear(width, config.vocab_size)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        targets: Tensor | None = None,
        target_places: Tensor | None = None,
        logits_to_keep: int | Tensor = 0,
        **kwargs: Keywords,
    ) -> MaskedTokenOutput:
        """`labels` give a mean loss and all the logits.

        `targets` give a summed loss, from the masked positions only. `target_places` lists those in the flattened
        batch, if the caller knows them.
        """
        kwargs["return_dict"] = True
        backbone = self.model(input_ids, attention_mask, token_type_ids=token_type_ids, **kwargs)
        x = backbone.last_hidden_state
        if targets is not None:
            targets = targets.flatten()
            masked = targets != IGNORE if target_places is None else target_places
            x = self.transform(x.flatten(0, 1)[masked])
            return MaskedTokenOutput(loss=summed_loss(x, self.lm_head, targets[masked]), **passed_on(backbone))
        logits = self.lm_head(self.transform(keep_positions(x, logits_to_keep)))
        loss = None
        if labels is not None:
            loss = with_aux_loss(self.loss_function(logits, labels, logits.shape[-1], **kwargs), backbone)
        return MaskedTokenOutput(loss=loss, logits=logits, **passed_on(backbone))


class MaskedForSequenceClassification(SequenceClassHead, TransformerPreTrainedModel):
    config_class = MaskedConfig

    def __init__(self, config: MaskedConfig) -> None:
        super().__init__(config)
        self.model = MaskedModel(config)
        self.classifier = nn.Linear(config.hidden_size, config.num_labels)
        self.post_init()

    def pool(self, x: Tensor, real: Tensor) -> Tensor:
        """The mean of the real tokens."""
        return (x * real[..., None]).sum(1) / real.sum(1, keepdim=True).clamp(min=1)


class MaskedForTokenClassification(TokenClassHead, TransformerPreTrainedModel):
    config_class = MaskedConfig

    def __init__(self, config: MaskedConfig) -> None:
        super().__init__(config)
        self.model = MaskedModel(config)
        self.classifier = nn.Linear(config.hidden_size, config.num_labels)
        self.post_init()
