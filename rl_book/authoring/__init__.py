"""Tools for those who write chapters: what a notebook's code depends on, and its reference runs."""
