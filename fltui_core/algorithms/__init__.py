"""The server half of each federated learning algorithm.

Importing this package or its registry does not load torch.
"""
