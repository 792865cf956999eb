"""Pure functions from what a run holds to lines of text. They know neither Textual nor colours."""
