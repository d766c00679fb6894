"""Local substitutes for the stack's base images, for a machine that reaches no image registry."""
