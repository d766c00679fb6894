"""What the roles share at run time: logs, health, connections, and the process that holds them."""
