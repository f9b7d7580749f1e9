"""Methods that compare the answers word by word."""
