"""Watchers: list and watch the API server, and turn what changes into keys in Redis."""
