"""What runs in processes of its own. The `*_peer` files run in the peers' environment, which has no kuberq."""
