"""The programs that send load. Each implements `trials.generator.Generator`."""
