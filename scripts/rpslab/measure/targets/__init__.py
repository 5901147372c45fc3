"""Targets provide a testbed, and remove it afterwards."""
