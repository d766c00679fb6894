"""The built-in controllers. They use the public API alone."""
