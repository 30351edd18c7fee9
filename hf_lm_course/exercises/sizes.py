"""Counting a Transformer's parameters, and the memory that they take."""

from .exercise import exercise


@exercise(lambda rng, size: (10 * rng.randint(1, size), 2 * rng.randint(1, size), rng.randint(1, size)))
def count_parameters(vocab_size: int, width: int, layers: int) -> int:
    attention = 4 * width * width
    mlp = 2 * width * 4 * width
    return vocab_size * width + layers * (attention + mlp)


@count_parameters.mistake("The embeddings are missing: a vector for each token of the vocabulary.")
def _(vocab_size: int, width: int, layers: int) -> int:
    return 12 * layers * width**2


@count_parameters.mistake("Attention has a fourth matrix, which mixes the heads' outputs.")
def _(vocab_size: int, width: int, layers: int) -> int:
    return vocab_size * width + 11 * layers * width**2


@count_parameters.mistake("The MLP has two matrices: one out to 4 * width, and one back.")
def _(vocab_size: int, width: int, layers: int) -> int:
    return vocab_size * width + 8 * layers * width**2


@exercise(lambda rng, size: (rng.randint(1, 9) * 10 ** (size + 6), rng.choice([2, 4, 8])))
def training_gigabytes(parameters: int, bytes_per_number: int) -> float:
    numbers = 4 * parameters
    return numbers * bytes_per_number / 1e9


@training_gigabytes.mistake("Those are the weights alone. Each also has a gradient, and Adam's two running means.")
def _(parameters: int, bytes_per_number: int) -> float:
    return parameters * bytes_per_number / 1e9


@training_gigabytes.mistake("One number in four is missing: the weight, its gradient, and Adam's two.")
def _(parameters: int, bytes_per_number: int) -> float:
    return 3 * parameters * bytes_per_number / 1e9


@training_gigabytes.mistake("A gigabyte is 10 ** 9 bytes. You divided by 1024 ** 3, which gives gibibytes.")
def _(parameters: int, bytes_per_number: int) -> float:
    return 4 * parameters * bytes_per_number / 1024**3
