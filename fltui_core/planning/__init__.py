"""Decides which client gets which device, data and model, and predicts what a run will cost."""
