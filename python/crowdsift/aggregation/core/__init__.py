"""What every method and every kind of answer builds on. Nothing here imports a kind."""
