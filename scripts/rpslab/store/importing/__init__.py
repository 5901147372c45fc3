"""Results from outside the lab: reading them as people paste them, and keeping them in data/."""
