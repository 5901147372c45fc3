"""`tune`: from candidates to a confirmed set. It measures, reads what it stored, and goes on."""
