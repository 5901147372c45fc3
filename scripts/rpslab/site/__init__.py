"""The static site: pages made from the manual, from replayed notebooks and from stored runs."""

from rpslab.startup import skip_unused_grammar

skip_unused_grammar()  # `mkdocs build` comes here without passing through the command
