"""The formats that `import` reads and `export` writes."""

from typing import Literal

ImportFormat = Literal["arpa", "word2vec", "word2vec-binary"]
FileFormat = Literal[ImportFormat, "gguf"]  # the others are folders
ExportFormat = Literal[FileFormat, "stock", "llama", "gpt2", "bert", "t5"]
