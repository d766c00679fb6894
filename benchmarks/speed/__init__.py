"""kuberq beside its peers, on the same work and the same machine. See docs/performance.md."""
