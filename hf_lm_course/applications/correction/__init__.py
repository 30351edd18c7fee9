"""Correcting a text: a lexicon and a language's rules propose what was meant, and a model chooses."""
