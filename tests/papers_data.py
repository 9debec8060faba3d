"""The values that the papers print, and those measured under the rules in docs/papers.md."""

import json
from pathlib import Path


def expected(paper):
    return json.loads((Path(__file__).parent / "data" / "papers" / f"{paper}.json").read_text())
