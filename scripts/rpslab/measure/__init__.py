"""From a declared round to stored set-ups: expand, plan, schedule, and one loop."""
