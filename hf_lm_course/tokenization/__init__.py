"""Training tokenizers, replaying BPE's merges, and cached token ids."""
