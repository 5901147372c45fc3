"""Watching a live server, and naming the limits that it hits."""
