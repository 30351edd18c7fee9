"""The tasks of `train`: learning from a corpus, from scratch or from a model that exists."""
