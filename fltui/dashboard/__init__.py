"""The Textual dashboard. It draws what fltui_core.watch works out."""
