"""Methods that compare the answers by their embeddings."""
