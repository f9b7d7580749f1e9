"""Finding the best answer to each task, and how reliable each worker is."""
