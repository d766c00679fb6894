"""Drives the stack of compose.yaml with a bounded load: see docs/load-testing.md."""
