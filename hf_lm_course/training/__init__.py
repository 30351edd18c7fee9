"""One training loop, what it can optimise, and the two families that have a quicker way: n-grams and Word2Vec."""
