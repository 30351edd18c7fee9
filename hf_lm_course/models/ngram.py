"""N-grams in back-off form, which all three smoothings and every ARPA file fit:

    P(w | a b) = p(a b w)                  if the n-gram `a b w` is stored
               = backoff(a b) * P(w | b)   otherwise, with a weight of 1 if `a b` is not stored either

The n-grams form a tree laid out in one sorted array. Node i has the key (parent + 1) * V + token, where
its parent is the node of the same n-gram less its last token, or -1. So the first V nodes are the
unigrams, each order follows the one before, and the children of a node are neighbours.
"""

from .versions import SUPPORTED  # noqa: F401 (it comes first, to say which transformers to install)

# isort: split
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import GenerationMixin
from transformers.modeling_outputs import CausalLMOutputWithPast
from transformers.utils import can_return_tuple

from .base import CourseConfig, CourseModel, Keywords
from .caches import History
from .capabilities import Capabilities
from .heads import keep_positions, textbook_generation
from .packing import text_starts
from .versions import cache_argument

SMOOTHINGS = ("mle", "add_k", "kneser_ney")
ABSENT = -1
HIGHEST_ORDER = 1000


def take(values: Tensor, places: Tensor) -> Tensor:
    """values[places], several times quicker. torch's own `take` is missing on a Mac's GPU."""
    return values.index_select(0, places.flatten()).view_as(places)


class NgramConfig(CourseConfig):
    model_type = "lm_course_ngram"
    family = "ngram"
    title = "An n-gram model"
    auto_classes = {
        "AutoConfig": "ngram.NgramConfig",
        "AutoModel": "ngram.NgramForCausalLM",
        "AutoModelForCausalLM": "ngram.NgramForCausalLM",
    }

    order: int = 5
    smoothing: str | None = "kneser_ney"  # None for a model read from an ARPA file, which has no counts
    add_k: float = 0.01
    prune: str | None = None  # such as "0 0 1": drop the n-grams of order 3 and up that occur once
    # What counting found: how many n-grams of each order, and Kneser-Ney's three discounts for each.
    ngram_counts: list[int] | None = None
    discounts: list[list[float]] | None = None

    def capabilities(self) -> Capabilities:
        """It searches and gathers, and multiplies nothing, so a GPU would not help."""
        return Capabilities(
            can_learn_more=False, is_counted=True, gives_log_probs=True, prefers_cpu=True, reach=self.order
        )

    def check(self) -> None:
        super().check()
        self.require_positive("order", "add_k")
        self.require_at_most("order", HIGHEST_ORDER)
        if self.smoothing is not None:
            self.require_choice("smoothing", SMOOTHINGS)
        if self.ngram_counts and len(self.ngram_counts) != self.order:
            raise ValueError(f"order is {self.order}, and the model holds {len(self.ngram_counts)} orders of n-grams")
        if self.prune is not None:
            self.thresholds()

    def thresholds(self) -> list[int]:
        """For each order, the highest count that is dropped. The last number of `prune` holds for all later orders."""
        numbers = (self.prune or "0").replace(",", " ").split()
        if not numbers or not all(number.isdecimal() and int(number) < 2**31 for number in numbers):
            raise ValueError(f"prune takes a count for each order, such as 0,0,1, and not {self.prune!r}")
        given = [int(number) for number in numbers]
        if len(given) > self.order:
            raise ValueError(f"prune has {len(given)} counts, and order is only {self.order}")
        if given != sorted(given):
            raise ValueError(f"the counts of prune cannot fall from one order to the next, as in {self.prune!r}")
        if given[0]:
            raise ValueError("prune must start with 0, since each token keeps its unigram; for fewer, use --vocab-size")
        return given + given[-1:] * (self.order - len(given))


class NgramForCausalLM(CourseModel, GenerationMixin):
    """Logits are natural log-probabilities. A NaN in `log_probs` marks a node that is only a context."""

    config_class = NgramConfig
    base_model_prefix = ""
    _auto_class = "AutoModelForCausalLM"
    _keep_in_fp32_modules_strict = ["log_probs", "backoffs"]
    # An imported ARPA file need not sum to 1, and is scored as written.

    def __init__(self, config: NgramConfig) -> None:
        super().__init__(config)
        # Before anything is counted, there are only unigrams, all equally likely.
        sizes = config.ngram_counts or [config.vocab_size] + [0] * (config.order - 1)
        nodes = sum(sizes)
        self.keys = nn.Buffer(torch.arange(nodes))
        self.log_probs = nn.Buffer(torch.zeros(nodes) - torch.tensor(config.vocab_size).log())
        self.backoffs = nn.Buffer(torch.zeros(nodes - sizes[-1]))  # the longest n-grams are nobody's context
        self.counts = nn.Buffer(torch.zeros(nodes if config.smoothing else 0, dtype=torch.int32))
        self.generation_config = textbook_generation(config)
        self.post_init()

    @classmethod
    def from_arrays(cls, config: NgramConfig, **arrays: np.ndarray) -> "NgramForCausalLM":
        """A model over NumPy arrays named as its buffers, without a copy."""
        with torch.device("meta"):
            model = cls(config)
        model.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()}, assign=True)
        return model.eval()

    @property
    def device(self) -> torch.device:
        return self.keys.device

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32

    def num_parameters(self, only_trainable: bool = False, exclude_embeddings: bool = False) -> int:
        """One for each stored n-gram."""
        return 0 if only_trainable else len(self.keys)

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def find(self, parents: Tensor, tokens: Tensor) -> Tensor:
        """The node of each parent followed by each token, or ABSENT."""
        wanted = (parents + 1) * self.config.vocab_size + tokens
        places = torch.searchsorted(self.keys, wanted).clamp_(max=len(self.keys) - 1)
        missing = (take(self.keys, places) != wanted) | (parents == ABSENT)
        return places.masked_fill_(missing, ABSENT)

    def walk(self, tokens: Tensor, first: Tensor, depth: int) -> list[Tensor]:
        """For n = 1 to depth, the node of the n-gram that ends at each token. `first` marks where texts start."""
        nodes = [tokens]
        for _ in range(depth - 1):
            parents = nodes[-1].roll(1).masked_fill(first, ABSENT)
            nodes.append(self.find(parents, tokens))
        return nodes[:depth]

    def backoff(self, contexts: Tensor) -> Tensor:
        return torch.where(contexts != ABSENT, self.backoffs[contexts], 0.0)

    def continuations(self, contexts: Tensor) -> tuple[Tensor, Tensor]:
        """Every stored continuation of the contexts: which context it follows, and its node."""
        first_child = torch.searchsorted(self.keys, (contexts + 1) * self.config.vocab_size)
        end = torch.searchsorted(self.keys, (contexts + 2) * self.config.vocab_size)
        children = (end - first_child).masked_fill(contexts == ABSENT, 0)
        rows = torch.repeat_interleave(children)
        listed_before = children.cumsum(0) - children
        rank_among_siblings = torch.arange(len(rows), device=rows.device) - listed_before[rows]
        return rows, first_child[rows] + rank_among_siblings

    def next_log_probs(self, tokens: Tensor, first: Tensor, places: Tensor) -> Tensor:
        """The distribution after each of some places in a stream of texts: (places, vocabulary).

        It starts from the unigrams. Each longer context backs all of them off, then puts in what it has stored.
        """
        vocab_size = self.config.vocab_size
        log_probs = self.log_probs[:vocab_size].repeat(len(places), 1)
        for nodes in self.walk(tokens, first, self.config.order - 1):
            contexts = nodes[places]
            log_probs += self.backoff(contexts)[:, None]
            rows, found = self.continuations(contexts)
            columns = self.keys[found] % vocab_size
            stored = self.log_probs[found]
            log_probs[rows, columns] = torch.where(stored.isnan(), log_probs[rows, columns], stored)
        return log_probs

    def stream_log_probs(self, tokens: Tensor, first: Tensor) -> Tensor:
        """A quick route to log P(token | the tokens before it), for texts laid end to end. It builds no logits."""
        scores = take(self.log_probs, tokens)
        goes_on = ~first.roll(-1)
        # Taken in the order of their bigrams, the searches of every order move steadily through memory.
        places = (tokens * self.config.vocab_size + tokens.roll(-1)).argsort()
        nodes = take(tokens, places)
        for _ in range(self.config.order - 1):  # each n-gram that was found grows by the token after it
            growing = ((nodes != ABSENT) & take(goes_on, places)).nonzero()[:, 0]
            contexts = take(nodes, growing)
            places = take(places, growing) + 1
            nodes = self.find(contexts, take(tokens, places))
            stored = take(self.log_probs, nodes.clamp(min=0))
            backed_off = take(scores, places) + take(self.backoffs, contexts)
            scores[places] = torch.where((nodes == ABSENT) | stored.isnan(), backed_off, stored)
        return scores

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        logits_to_keep: int | Tensor = 0,
        cache: History | None = None,
        use_cache: bool | None = None,
        **kwargs: Keywords,
    ) -> CausalLMOutputWithPast:
        cache = kwargs.get("past_key_values", cache)  # its older name
        position_ids = kwargs.get("position_ids")
        new = input_ids.shape[1]
        if cache is not None:
            input_ids = cache.extend(input_ids)[:, -(new + self.config.order) :]
            position_ids = None
        elif use_cache:
            cache = History(input_ids)
        real = torch.ones_like(input_ids, dtype=torch.bool)
        if attention_mask is not None:
            real = attention_mask[:, -input_ids.shape[1] :].bool()

        # Lay the real tokens end to end; `kept` says where each wanted position falls in that stream.
        places = (real.flatten().cumsum(0) - 1).clamp(min=0).view_as(real)
        kept = keep_positions(places[:, -new:, None], logits_to_keep)[..., 0]
        first = text_starts(position_ids, real)
        logits = self.next_log_probs(input_ids[real], first[real], kept.flatten()).view(*kept.shape, -1)

        loss = None
        if labels is not None:
            loss = F.nll_loss(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())
        return CausalLMOutputWithPast(loss=loss, logits=logits, **cache_argument(cache))
