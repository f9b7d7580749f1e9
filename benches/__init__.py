"""Benchmarks. Each runs crowdsift and its peer together, checks the answers, and prints ratios."""
