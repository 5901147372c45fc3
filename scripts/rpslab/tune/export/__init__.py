"""A run's winning knobs as configuration. It writes text, and applies nothing."""
