"""What a Transformer costs, on the back of an envelope. Biases and norms are left out: they weigh next to nothing.

>>> round(parameters(vocab_size=50_257, width=12_288, layers=96) / 1e9)  # GPT-3
175
"""

BYTES_PER_NUMBER = 4  # in float32


def block_parameters(width: int) -> int:
    attention = 4 * width * width  # a matrix each for the queries, the keys, the values and the output
    mlp = 2 * width * (4 * width)  # out to four times the width, and back
    return attention + mlp


def parameters(vocab_size: int, width: int, layers: int) -> int:
    """The table of embeddings serves as the output layer too, as in GPT-2."""
    return vocab_size * width + layers * block_parameters(width)


def training_bytes(parameters: int) -> int:
    """Each weight comes with its gradient and Adam's two running means. A batch's activations come on top."""
    return 4 * parameters * BYTES_PER_NUMBER


def block_operations(length: int, width: int) -> tuple[int, int]:
    """What one block computes to read a text: with its weights, and between pairs of tokens.

    A weight is used once for each token, in a multiplication and an addition. A pair of tokens takes as much for each
    channel, twice over: once for its score, and once for its share of the value.
    """
    with_weights = 2 * length * block_parameters(width)
    between_tokens = 4 * length * length * width
    return with_weights, between_tokens


def training_operations(parameters: int, tokens: int) -> int:
    """Two operations for each weight and token on the way forward, and four on the way back."""
    return 6 * parameters * tokens
