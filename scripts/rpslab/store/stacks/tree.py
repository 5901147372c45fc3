"""The flame tree, from which every flame graph is drawn."""

from dataclasses import dataclass, field
from typing import Any

from rpslab.store.stacks import KERNEL, Stacks


@dataclass
class Tree:
    """Stacks merged by common prefix. Node 0 is the root, and a parent precedes its children."""

    frames: list[str] = field(default_factory=lambda: ["all"])
    parents: list[int] = field(default_factory=lambda: [0])
    samples: list[int] = field(default_factory=lambda: [0])

    @classmethod
    def of(cls, stacks: Stacks) -> "Tree":
        tree = cls()
        nodes: dict[tuple[int, str], int] = {}
        for stack in sorted(stacks, key=lambda stack: stack.split(";")):
            parent = 0
            tree.samples[0] += stacks[stack]
            for frame in stack.split(";"):
                node = nodes.setdefault((parent, frame), len(tree.frames))
                if node == len(tree.frames):
                    tree.frames.append(frame)
                    tree.parents.append(parent)
                    tree.samples.append(0)
                tree.samples[node] += stacks[stack]
                parent = node
        return tree

    def for_search(self) -> dict[str, Any]:
        """Compactly, for flame.js to compute the share that a search matches."""
        names: dict[str, int] = {}
        name = [names.setdefault(function(frame), len(names)) for frame in self.frames]
        return {"names": [*names], "name": name, "parent": self.parents, "samples": self.samples}


def function(frame: str) -> str:
    return frame.removesuffix(KERNEL)
