"""Everything kuberq keeps in Redis. This is the only package that knows RQ's key layout."""
