"""The RQ worker that runs sync functions."""
