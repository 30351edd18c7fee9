"""A quick route for decoding on a GPU, where launching the kernels costs more than running them.

One call of the model's own `forward` is recorded as a CUDA graph, and replayed for each token. A graph needs fixed
shapes, so the cache has its full length from the start, and a mask hides the part that is not yet filled.
"""

import threading

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import DynamicCache, PreTrainedModel

_recording = threading.Lock()  # a process can record only one graph at a time


class FixedCache:
    """Keys and values of (1, heads, length, head_dim), into which each step writes at `position`."""

    def __init__(self, prompt: DynamicCache, length: int, position: Tensor) -> None:
        padding = (0, 0, 0, length - prompt.get_seq_length())
        self.keys = [F.pad(layer.keys, padding) for layer in prompt.layers]
        self.values = [F.pad(layer.values, padding) for layer in prompt.layers]
        self.position = position

    def get_seq_length(self) -> Tensor:
        return self.position

    def update(self, key: Tensor, value: Tensor, layer_idx: int) -> tuple[Tensor, Tensor]:
        keys = self.keys[layer_idx].index_copy_(2, self.position, key)
        values = self.values[layer_idx].index_copy_(2, self.position, value)
        return keys, values


class GraphStep:
    @staticmethod
    def handles(model: PreTrainedModel) -> bool:
        """Experts are left out, as the shapes in them depend on the token."""
        return model.device.type == "cuda" and model.config.mlp == "dense"

    def __init__(self, model: PreTrainedModel, cache: DynamicCache, length: int) -> None:
        self.model = model
        self.token = torch.zeros(1, 1, dtype=torch.long, device=model.device)
        self.position = torch.zeros(1, dtype=torch.long, device=model.device)
        self.places = torch.arange(length, device=model.device)
        self.cache = FixedCache(cache, length, self.position)
        self.graph: torch.cuda.CUDAGraph | None = None

    def forward(self) -> Tensor:
        filled = self.places <= self.position
        return self.model(self.token, attention_mask=filled[None, None, None], cache=self.cache).logits[0, -1]

    def __call__(self, token: int, position: int) -> Tensor:
        self.token.fill_(token)
        self.position.fill_(position)
        if not self.token.is_cuda:  # so that all but the recording can be tested on any machine
            return self.forward()
        if self.graph is None:
            self.forward()  # kernels set themselves up on their first run, which a graph cannot record
            self.graph = torch.cuda.CUDAGraph()
            with _recording, torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
                self.logits = self.forward()
        self.graph.replay()
        return self.logits
