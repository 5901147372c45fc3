"""Knobs: settings that can be probed, read, written and put back. `kinds` lists them."""
