"""Turns the user's frames and arguments into the codes and buffers that the Rust core reads."""
