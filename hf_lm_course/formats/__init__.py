"""Other tools' files: ARPA, word vectors, GPT-2, BERT and Llama weights, and the Hub."""
