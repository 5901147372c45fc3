"""What differs between two runs: their hosts, their effects, and what their functions cost."""

from rpslab.analysis.columns import Row
from rpslab.analysis.pooling import log_mean
from rpslab.analysis.statistics import holm
from rpslab.analysis.tables import Tables
from rpslab.store.runs import Run

FUNCTIONS_SHOWN = 10


def host_facts(run: Run, role: str = "server") -> dict[str, object]:
    """A fingerprint as one flat mapping, with names such as `mitigations.spectre_v2`."""
    facts: dict[str, object] = {"target": run.manifest.target}
    for name, value in run.hosts[role].model_dump(exclude={"emulated"}).items():
        if isinstance(value, dict):
            facts |= {f"{name}.{key}": each for key, each in value.items()}
        elif value:
            facts[name] = value
    return facts


def host_differences(a: Run, b: Run) -> list[Row]:
    """A field that only one of them recorded is None for the other."""
    ours, theirs = host_facts(a), host_facts(b)
    rows = [{"field": name, "a": ours.get(name), "b": theirs.get(name)} for name in ours | theirs]
    return [row for row in rows if row["a"] != row["b"]]


def effect_differences(lab: Tables, a: Run, b: Run) -> list[Row]:
    """Only a comparison with a verdict in both runs is tested. Holm corrects for their number."""
    theirs = {(result.chapter, result.name): result for result in lab.results(b)}
    rows: list[Row] = []
    for ours in lab.results(a):
        if other := theirs.get((ours.chapter, ours.name)):
            row: Row = {"chapter": ours.chapter, "comparison": ours.name}
            for side, result in (("a", ours), ("b", other)):
                usable = result.verdict != "invalid" and result.estimate
                row[f"{side}_ratio"] = round(usable.ratio, 4) if usable else None
                row[f"{side}_verdict"] = result.verdict
            tested = ours.judged and other.judged
            p = (log_mean([ours]) - log_mean([other])).p if tested else None
            rows.append(row | {"p": p, "differs": False})
    tests = [row for row in rows if row["p"] is not None]
    for row, differs in zip(tests, holm([row["p"] for row in tests]), strict=True):
        row["differs"] = differs
    return rows


def outcome(effect: Row) -> str:
    if effect["p"] is None:
        verdicts = dict.fromkeys([effect["a_verdict"], effect["b_verdict"]])
        return f"not tested: {' and '.join(verdicts)}"
    return "differs" if effect["differs"] else ""


def function_differences(lab: Tables, a: Run, b: Run) -> list[Row]:
    """Each function's own CPU time per request, averaged over the profiles that both runs have."""
    profile = ["chapter", "comparison", "arm"]
    ours, theirs = (lab.of_run(run).frames for run in (a, b))
    both = ours[profile].drop_duplicates().merge(theirs[profile].drop_duplicates())
    first, second = (
        frames.merge(both).groupby("function").own_ns_per_request.sum() / len(both)
        for frames in (ours, theirs)
    )
    gaps = second.sub(first, fill_value=0).abs().astype(float)
    return [
        {"function": name, "a_ns": round(first.get(name, 0)), "b_ns": round(second.get(name, 0))}
        for name in gaps[gaps > 0].nlargest(FUNCTIONS_SHOWN).index
    ]


def cost_differences(a: Run, b: Run) -> list[Row]:
    """What a system call, a context switch and a wake-up cost, where either run timed them."""
    ours, theirs = (run.costs.model_dump(exclude={"outputs"}) for run in (a, b))
    return [{"cost": n, "a": ours[n], "b": theirs.get(n)} for n in ours if ours[n] or theirs.get(n)]


def differences(lab: Tables, a: Run, b: Run) -> dict[str, list[Row]]:
    return {
        "hosts": host_differences(a, b),
        "effects": effect_differences(lab, a, b),
        "functions": function_differences(lab, a, b),
        "costs": cost_differences(a, b),
    }
