"""The command line and the dashboard. They show what `fltui_core` computes."""
