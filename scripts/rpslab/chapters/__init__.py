"""Chapters: what a notebook calls, how notebooks are found, and the loop that runs them."""
