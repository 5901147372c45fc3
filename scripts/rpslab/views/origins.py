"""Where a figure's numbers come from. Every chart states at least one origin."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from rpslab.analysis.pooling import is_smoke
from rpslab.store.published import ATBUS, BRPC, FEI, RICHARDS
from rpslab.store.runs import Run


@dataclass(frozen=True)
class Origin:
    kind: Literal["measured", "imported", "published"]
    detail: str
    link: str = ""
    in_csv: str = ""  # what a file that has left the page needs as well

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}{self.in_csv}"


ARTICLES = {
    "richards": Origin("published", "Richards, libreactor on c5n.xlarge", RICHARDS.url),
    "fei": Origin("published", "Fei, c6in.xlarge and c6gn.xlarge, best of three runs", FEI.url),
    "brpc": Origin("published", "brpc, 2015", BRPC.url),
    "atbus": Origin("published", "atbus, 2016, its own bus on a Xeon E3-1230 v2", ATBUS.url),
}
IMPORTED = Origin("imported", "single runs, on testbeds that the lab cannot check")


def raw_link(run: Run, path: Path | None = None) -> str:
    """To a file or folder of the run, from notebooks/."""
    path = path or run.folder
    inside = path.relative_to(run.folder.parent).as_posix()
    return quote(f"../data/runs/{inside}{'/' if path.is_dir() else ''}")


def measured(run: Run) -> Origin:
    manifest = run.manifest
    detail = f"{run.machine}, {manifest.created[:10]}{', smoke run' if is_smoke(run) else ''}"
    return Origin("measured", detail, raw_link(run), f", {manifest.server}, {run.id}")
