"""The servers under test: how each is built on a host, started and watched."""
