"""Hosts run commands and keep a journal. Nothing else in the package starts a process on one."""
