"""Scratch servers, brokers and pipelines, for pytest and the benchmark.

scripts/test and bench/run provide what it needs, in CDC_SCRATCH, CDC_BINDIR
and CDC_EMBEDDED_BROKER.
"""
