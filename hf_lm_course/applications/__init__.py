"""Putting a model to work: scoring, translating, filtering, correcting, rescoring and mixing."""
