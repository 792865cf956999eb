"""The Textual dashboard. It draws the data that fltui_core.watch computes."""
