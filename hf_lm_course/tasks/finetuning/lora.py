"""LoRA: freeze each matrix W, and learn only a change B A of low rank. Hu et al. 2021. PEFT does the work."""

import copy
import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from transformers import PreTrainedModel

from ...common.errors import UserError
from ...common.json_values import to_json
from ...common.locations import is_packaged
from ...inference.adapters import BASE_RECORD, PACKAGED_NAME, TASK_CONFIGS
from ...inference.capabilities import shape_of
from ...inference.integrity import WEIGHTS_HASH, weights_fingerprint
from ...inference.language_model import LanguageModel
from ...machine.devices import seeded
from ...storage.writing import write_text

if TYPE_CHECKING:
    from peft import PeftModel

ADAPTER_FOLDER = "adapter"
PEFT_TASKS = {
    "AutoModelForCausalLM": "CAUSAL_LM",
    "AutoModelForSeq2SeqLM": "SEQ_2_SEQ_LM",
    "AutoModelForSequenceClassification": "SEQ_CLS",
    "AutoModelForTokenClassification": "TOKEN_CLS",
}


def with_lora(model: PreTrainedModel, new_weights: Collection[str], rank: int, seed: int) -> "PeftModel":
    """It changes `model` itself. The layers that hold `new_weights` have all to learn, so they learn whole."""
    from peft import LoraConfig, get_peft_model  # importing it takes a while

    if not shape_of(model.config).heads:
        raise UserError("--lora adapts the matrices of a Transformer. Fine-tune a recurrent model whole.")
    new_layers = sorted({_layer_of(model, name) for name in new_weights})
    settings = LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        exclude_modules=new_layers or None,
        modules_to_save=new_layers or None,
        fan_in_fan_out=any(type(module).__name__ == "Conv1D" for module in model.modules()),  # GPT-2's layout
    )
    with seeded(seed):
        return get_peft_model(model, settings)


def _layer_of(model: PreTrainedModel, weight: str) -> str:
    """A whole head, or a layer within the backbone."""
    return weight.rpartition(".")[0] if weight.startswith(f"{model.base_model_prefix}.") else weight.partition(".")[0]


def save_adapter(adapted: "PeftModel", base: LanguageModel, head: str, scratch: Path) -> None:
    """The adapter alone, with the config and the tokenizer that the task has changed."""
    folder = scratch / ADAPTER_FOLDER
    record = {WEIGHTS_HASH: weights_fingerprint(base.model)}
    location = base.name if os.path.isdir(base.name) else base.model.name_or_path
    if is_packaged(base.name):
        record[PACKAGED_NAME] = base.name
    adapted.active_peft_config.base_model_name_or_path = (
        os.path.abspath(location) if os.path.isdir(location) else location
    )
    adapted.active_peft_config.task_type = PEFT_TASKS[head]  # from which AutoPeftModel chooses its class
    adapted.save_pretrained(str(folder), save_embedding_layers=False)
    (folder / "README.md").unlink()  # PEFT's blank form
    write_text(folder / BASE_RECORD, to_json(record))
    config = copy.deepcopy(adapted.config)
    config.architectures = [type(adapted.get_base_model()).__name__]
    config.to_json_file(folder / TASK_CONFIGS[0])
    base.tokenizer.save_pretrained(folder)
