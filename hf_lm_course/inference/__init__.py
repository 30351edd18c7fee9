"""Using a model: loading, scoring, decoding, vector queries and size arithmetic."""
