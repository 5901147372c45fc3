"""The plain flame graph that is kept beside each profile. It opens anywhere, with no script."""

import zlib
from html import escape

from rpslab.store.stacks import KERNEL, Stacks
from rpslab.store.stacks.tree import Tree, function

WIDTH, ROW, LETTER = 1200, 16, 6.7
NARROWEST = 2  # pixels


def _colour(frame: str) -> str:
    shade = zlib.crc32(frame.encode()) % 30
    hue = 15 + shade if frame.endswith(KERNEL) else 195 + shade
    return f"hsl({hue},85%,70%)"


def flame_svg(stacks: Stacks) -> str:
    tree = Tree.of(stacks)
    widths = tree.samples
    total, boxes = widths[0], []
    depths, edges = [0], [0]  # by node; an edge is where its next child begins, in samples
    for frame, parent, samples in zip(tree.frames[1:], tree.parents[1:], widths[1:], strict=True):
        depths.append(depths[parent] + 1)
        edges.append(edges[parent])
        edges[parent] += samples
        if samples * WIDTH >= NARROWEST * total:
            boxes.append((frame, edges[-1], depths[-1], samples))
    height = ROW * max((depth for _, _, depth, _ in boxes), default=1)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        'font-family="monospace" font-size="11" style="background:white">'
    ]
    for frame, left, depth, samples in boxes:
        name = function(frame)
        x, y, width = left * WIDTH / total, height - depth * ROW, samples * WIDTH / total
        label = escape(name[: int(width / LETTER)]) if width > 4 * LETTER else ""
        lines.append(
            f"<g><title>{escape(name)} {samples / total:.1%}</title>"
            f'<rect x="{x:.1f}" y="{y}" width="{width - 0.5:.1f}" height="{ROW - 1}" '
            f'fill="{_colour(frame)}"/>'
            + (f'<text x="{x + 1:.0f}" y="{y + 11}">{label}</text></g>' if label else "</g>")
        )
    return "\n".join([*lines, "</svg>\n"])
