"""Word2Vec (Mikolov et al. 2013): two vectors for each word, and a context whose order does not count.

CBOW predicts a word from the mean h of its neighbours' vectors. Skip-gram predicts a neighbour from a
single word's vector h. With u the output vectors, the loss of a target t is

    full softmax        -log softmax(U h)[t]
    negative sampling   -log sigmoid(u_t . h) - sum of log sigmoid(-u_n . h) over noise words n
"""

from .versions import SUPPORTED  # noqa: F401 (it comes first, to say which transformers to install)

# isort: split
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init
from transformers.modeling_outputs import BaseModelOutput, MaskedLMOutput
from transformers.utils import can_return_tuple

from .base import CourseConfig, CourseModel, Keywords
from .capabilities import Capabilities
from .heads import keep_positions
from .losses import IGNORE

LEFT_OUT_LOG_PRIOR = -100.0  # of a token that training never used


class Word2VecConfig(CourseConfig):
    model_type = "lm_course_word2vec"
    family = "word2vec"
    title = "A Word2Vec model"
    auto_classes = {
        "AutoConfig": "word2vec.Word2VecConfig",
        "AutoModel": "word2vec.Word2VecModel",
        "AutoModelForMaskedLM": "word2vec.Word2VecForMaskedLM",
    }

    hidden_size: int = 100
    objective: str | None = "cbow"  # None for imported vectors, which have no output matrix
    window: int = 5
    negatives: int = 5
    min_count: int = 5
    subsample: float = 1e-4

    def capabilities(self) -> Capabilities:
        """Its kernel runs on the CPU, and learns far better vectors than batches do."""
        return Capabilities(can_learn_more=False, counts_tokens=True, prefers_cpu=True, reach=self.window)

    def check(self) -> None:
        super().check()
        self.require_positive("hidden_size", "window", "min_count")
        self.require_fraction("subsample")
        if self.objective is not None:
            self.require_choice("objective", ("cbow", "skipgram"))
        if self.negatives < 0:
            raise ValueError(f"negatives must be 0, for the full softmax, or more, not {self.negatives}")


class Word2VecPreTrainedModel(CourseModel):
    config_class = Word2VecConfig

    def token_counts(self) -> Tensor:
        """How often training saw each token; 0 for those that it left out."""
        return self.base_model.counts

    def resize_token_embeddings(self, *args: Keywords, **kwargs: Keywords) -> nn.Embedding:
        """The output vectors and the counts follow. A new token has been seen 0 times, so it takes no part yet."""
        embeddings = super().resize_token_embeddings(*args, **kwargs)
        vectors = self.base_model
        added = embeddings.num_embeddings - len(vectors.counts)
        vectors.counts = F.pad(vectors.counts, (0, added))
        if self.config.objective is not None:
            vectors.output.weight = nn.Parameter(F.pad(vectors.output.weight.detach(), (0, 0, 0, added)))
            vectors.output.out_features += added
        return embeddings

    def initialize(self, module: nn.Module) -> None:
        if isinstance(module, nn.Embedding):
            init.uniform_(module.weight, -1 / module.embedding_dim, 1 / module.embedding_dim)
        elif isinstance(module, nn.Linear):
            init.zeros_(module.weight)


class Word2VecModel(Word2VecPreTrainedModel):
    """Token ids (batch, time) -> each token's vector, whatever its context (batch, time, hidden_size)."""

    _auto_class = "AutoModel"

    def __init__(self, config: Word2VecConfig) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        if config.objective is not None:
            self.output = nn.Linear(config.hidden_size, config.vocab_size, bias=False)
        # How often each token was seen; 0 for those that take no part: special, unknown or too rare.
        self.counts = nn.Buffer(torch.ones(config.vocab_size, dtype=torch.int64))
        self.post_init()

    def noise(self) -> Tensor:
        """The distribution of the noise words: counts to the power 3/4."""
        return F.normalize(self.counts.float() ** 0.75, p=1, dim=0)

    def keep_probability(self) -> Tensor:
        """Subsampling keeps a word of frequency f with probability sqrt(t / f) + t / f, as the authors' code does."""
        takes_part = self.counts > 0
        if not self.config.subsample:
            return takes_part.float()
        ratio = self.config.subsample * self.counts.sum() / self.counts.clamp(min=1)
        return torch.where(takes_part, (ratio.sqrt() + ratio).clamp(max=1), 0.0)

    def example_loss(self, inputs: Tensor, real: Tensor, targets: Tensor, negatives: Tensor) -> Tensor:
        """The summed loss of n examples: inputs and real are (n, words), targets (n,), negatives (n, k)."""
        h = (self.embed_tokens(inputs) * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        if not self.config.negatives:
            return F.cross_entropy(self.output(h), targets, reduction="sum")
        candidates = torch.cat([targets[:, None].clamp(min=0), negatives], dim=1)  # (n, 1 + k)
        scores = (F.embedding(candidates, self.output.weight) * h[:, None]).sum(-1)
        losses = -F.logsigmoid(scores[:, 0]) - F.logsigmoid(-scores[:, 1:]).sum(1)
        return losses.masked_fill(targets == IGNORE, 0).sum()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        targets: Tensor | None = None,
        negatives: Tensor | None = None,
        **kwargs: Keywords,
    ) -> BaseModelOutput | MaskedLMOutput:
        """With `targets`, each row is a training example, and the result is `example_loss`."""
        if targets is not None and attention_mask is not None and negatives is not None:
            return MaskedLMOutput(loss=self.example_loss(input_ids, attention_mask, targets, negatives))
        return BaseModelOutput(last_hidden_state=self.embed_tokens(input_ids))


class Word2VecForMaskedLM(Word2VecPreTrainedModel):
    """CBOW: logits of P(word | its neighbours) at every position."""

    _auto_class = "AutoModelForMaskedLM"

    def __init__(self, config: Word2VecConfig) -> None:
        if config.objective != "cbow":
            raise ValueError("only a Word2Vec model trained with objective=cbow predicts a word from its context")
        super().__init__(config)
        self.model = Word2VecModel(config)
        self.post_init()

    def sum_around(self, x: Tensor) -> Tensor:
        """For each position of x, (batch, time, width), the sum over its neighbours. The nearer ones count more."""
        window = self.config.window
        distances = torch.arange(-window, window + 1, device=x.device).abs()
        nearness = (window + 1 - distances).masked_fill(distances == 0, 0).float()
        neighbours = F.pad(x, (0, 0, window, window)).unfold(1, 2 * window + 1, 1)
        return neighbours @ nearness

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        logits_to_keep: int | Tensor = 0,
        **kwargs: Keywords,
    ) -> MaskedLMOutput:
        if "targets" in kwargs:  # training examples
            return self.model(input_ids, attention_mask, **kwargs)
        # Weigh a neighbour by how often training kept it: less if it is frequent, and less with distance.
        keep = self.model.keep_probability()
        weights = keep[input_ids][..., None]
        if attention_mask is not None:
            weights = weights * attention_mask[..., None]
        h = self.sum_around(self.model.embed_tokens(input_ids) * weights) / self.sum_around(weights).clamp(min=1e-9)
        logits = self.model.output(keep_positions(h.to(self.dtype), logits_to_keep))

        # Training learnt log-odds against the noise, on subsampled text. Undo both to get P(word | context).
        noise = self.model.noise() if self.config.negatives else 1.0
        logits = logits + torch.where(keep > 0, (noise / keep).log(), LEFT_OUT_LOG_PRIOR)
        loss = None
        if labels is not None:
            loss = self.loss_function(logits, labels, logits.shape[-1], **kwargs)
        return MaskedLMOutput(loss=loss, logits=logits)
