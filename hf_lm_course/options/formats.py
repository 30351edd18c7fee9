"""The formats that `import` reads and `export` writes."""

from typing import Literal

ImportFormat = Literal["arpa", "word2vec", "word2vec-binary"]
ExportFormat = Literal["arpa", "word2vec", "word2vec-binary", "gguf", "stock", "llama", "gpt2", "bert", "t5"]
