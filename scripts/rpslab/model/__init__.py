"""What can be declared: an experiment is arms × traffic × objective. Nothing here measures."""
