"""One run of one key: the machinery behind `Context`, and the steps around the sync function."""
