"""The n-gram model, which is counted."""

from transformers import PreTrainedConfig

from ..common.errors import UserError
from ..models import NgramConfig
from ..tokenization.ids import TokenStream
from ..training.ngram_estimation import count_ngrams
from ..training.settings import Values
from .fitting import least_pair_count_of_ngrams
from .record import CountedFamily, Counts, Preset


class Ngram(CountedFamily):
    config_class = NgramConfig
    most_words = None
    presets = {
        "tiny": Preset(model={"order": 3}, bpe_size=1024),
        "mini": Preset(model={"order": 4}, bpe_size=2048),
        "small": Preset(model={"order": 5}),
        "base": Preset(model={"order": 6}),
        "large": Preset(model={"order": 7}),
    }

    def adapt(self, values: Values, changes: Values, alone_on_cpu: bool) -> Values:
        if changes.get("smoothing", "") is None:
            raise UserError("smoothing cannot be None. For counts with no smoothing, use smoothing=mle.")
        return values

    def least_pair_count(self, values: Values, text_bytes: int) -> int:
        return least_pair_count_of_ngrams(self.make_config(values).order, text_bytes)

    def count(
        self, config: PreTrainedConfig, stream: TokenStream, unpredictable: list[int], memory: int | None = None
    ) -> Counts:
        return count_ngrams(stream, config, unpredictable, memory)
