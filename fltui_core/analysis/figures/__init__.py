"""A report's figures, drawn with matplotlib and no display."""
