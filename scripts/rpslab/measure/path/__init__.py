"""An emulated path between a client and the server: delay, loss, bandwidth and MTU."""
