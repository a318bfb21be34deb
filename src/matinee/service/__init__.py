"""The HTTP service: a durable log of changes, which every worker follows into its own copy of the model."""
