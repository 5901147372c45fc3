"""What the lab's own processes do before their slow imports."""

import sys


def skip_unused_grammar() -> None:
    """nbformat imports jsonschema, which spends seconds building a grammar for IRIs if it can
    import one. No notebook holds an IRI to check, so here that import fails."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
