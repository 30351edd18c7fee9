"""The tasks of `finetune`, with one small class for each."""
