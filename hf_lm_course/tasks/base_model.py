"""The model that a run starts from, in `train --from` and in `finetune`."""

from torch import nn
from transformers import PreTrainedModel

from ..models.mlps import MixtureOfExperts

LARGE_MODEL = 20_000_000  # parameters: such a model knows much, and gentle steps keep it so
LARGE_NETWORK = 10_000_000  # of those, the ones that compute each token


def is_large(model: PreTrainedModel) -> bool:
    """A table, of which a token reads one row, adds to the count and not to the network. Nor does an idle expert."""
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    if (head := model.get_output_embeddings()) is not None:
        tables.add(head.weight)
    idle = sum(module.idle_parameters() for module in model.modules() if isinstance(module, MixtureOfExperts))
    network = sum(weight.numel() for weight in model.parameters() if weight not in tables) - idle
    return model.num_parameters() > LARGE_MODEL and network > LARGE_NETWORK
