"""An arm brought to life, and one trial against it: counters, duets and perf."""
