"""Datasets: what there is, how it gets here, and how it is dealt to clients."""
