"""Parse queries, and rank notes by keywords and by embeddings."""
