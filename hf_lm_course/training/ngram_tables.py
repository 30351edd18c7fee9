"""A counted model's arrays, in pieces on the disk. They may be larger than memory, so they are never read whole."""

import json
from pathlib import Path

import numpy as np

from ..common.arrays import Indices
from ..models.ngram import ABSENT, NgramConfig, NgramForCausalLM
from ..storage.spill import Spill, Spilled
from ..tokenization.ids import TokenStream
from .ngram_blocks import NO_TOKEN, next_tokens

# The model's buffers. The widest numbers come first, so that all are aligned when the saved file is mapped.
DTYPES = {"keys": np.int64, "counts": np.int32, "log_probs": np.float32, "backoffs": np.float32}
SAFETENSORS_NAMES = {np.int64: "I64", np.int32: "I32", np.float32: "F32"}


class NgramTables:
    def __init__(self, config: NgramConfig) -> None:
        self.config = config
        self.spill = Spill()
        self.pieces: dict[str, list[Spilled]] = {name: [] for name in DTYPES}

    def put(self, **arrays: np.ndarray) -> dict[str, Spilled]:
        """Threads may put their pieces in any order. `extend` must then get them in the right one."""
        return {name: self.spill.put(array.astype(DTYPES[name], copy=False)) for name, array in arrays.items()}

    def extend(self, pieces: dict[str, Spilled]) -> None:
        for name, piece in pieces.items():
            self.pieces[name].append(piece)

    def write_weights(self, path: Path) -> None:
        """A safetensors file is the length of a JSON header, that header, and the arrays end to end."""
        header: dict[str, object] = {"__metadata__": {"format": "pt"}}
        end = 0
        for name, dtype in DTYPES.items():
            length = sum(map(len, self.pieces[name]))
            start = end
            end = start + length * np.dtype(dtype).itemsize
            header[name] = {"dtype": SAFETENSORS_NAMES[dtype], "shape": [length], "data_offsets": [start, end]}
        encoded = json.dumps(header).encode()
        encoded += b" " * (-len(encoded) % 8)

        with path.open("wb") as file:
            file.write(len(encoded).to_bytes(8, "little") + encoded)
            for pieces in self.pieces.values():
                for piece in pieces:
                    file.write(piece.read().data)

    def find(self, keys: Indices) -> Indices:
        """The node of each of these sorted keys, or ABSENT."""
        nodes = np.full(len(keys), ABSENT)
        first_node = 0
        for piece in filter(len, self.pieces["keys"]):
            start = np.searchsorted(keys, piece.read(0, 1)[0])
            stop = np.searchsorted(keys, piece.read(len(piece) - 1)[0], "right")
            if start < stop:
                stored = piece.read()
                places = np.searchsorted(stored, keys[start:stop])
                nodes[start:stop] = np.where(stored[places] == keys[start:stop], first_node + places, ABSENT)
            first_node += len(piece)
        return nodes

    def take(self, name: str, nodes: Indices) -> np.ndarray:
        """array[nodes], for sorted nodes. Those past its end are left out."""
        taken = [np.zeros(0, DTYPES[name])]
        first_node = 0
        for piece in self.pieces[name]:
            start, stop = np.searchsorted(nodes, [first_node, first_node + len(piece)])
            if start < stop:
                taken.append(piece.read()[nodes[start:stop] - first_node])
            first_node += len(piece)
        return np.concatenate(taken)

    def model_for(self, stream: TokenStream) -> NgramForCausalLM:
        """The model, less the n-grams that this text does not hold. It gives the text the same scores."""
        vocab_size = self.config.vocab_size
        following = next_tokens(stream, 0, len(stream))
        places = np.arange(len(stream))  # where each n-gram that was found ends
        nodes = stream.ids.astype(np.int64)
        needed = [np.arange(vocab_size)]
        for _ in range(self.config.order - 1):
            grows = (nodes != ABSENT) & (following[places] != NO_TOKEN)
            places = places[grows] + 1
            keys, key_of_place = np.unique((nodes[grows] + 1) * vocab_size + stream.ids[places], return_inverse=True)
            found = self.find(keys)
            nodes = found[key_of_place]
            needed.append(found[found != ABSENT])

        kept = np.concatenate(needed)
        arrays = {name: self.take(name, kept) for name in DTYPES}
        # A key is (parent + 1) * V + token, and each parent has moved down by the nodes left out before it.
        parent_plus_one, tokens = np.divmod(arrays["keys"], vocab_size)
        arrays["keys"] = np.searchsorted(kept, parent_plus_one) * vocab_size + tokens
        config = NgramConfig(**self.config.to_dict() | {"ngram_counts": [len(level) for level in needed]})
        return NgramForCausalLM.from_arrays(config, **arrays)
