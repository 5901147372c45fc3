"""Call stacks, for both sides of the lab: perf's output, folded stacks and the flame tree."""

from collections.abc import Mapping

Stacks = Mapping[str, int]  # "outer;inner" to its count of samples

KERNEL = "_[k]"  # ends the name of a kernel frame
UNKNOWN = "[unknown]"  # a frame that perf could not name
OTHER = "[other]"  # stands for every stack of another program
