"""A report's tables: what they hold, and how each format writes them."""
