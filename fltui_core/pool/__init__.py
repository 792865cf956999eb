"""The model pool: what each variant costs, and which one each client can afford."""
