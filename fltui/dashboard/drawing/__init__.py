"""Pure functions that turn a run's data into lines of text. They do not depend on Textual or on actual colours."""
