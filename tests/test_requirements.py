"""`make test-oldest` installs the very versions that pyproject.toml gives as the least."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def versions(operator, text):
    """By package, without trailing zeros."""
    return dict(re.findall(rf"^([\w-]+){operator}([\d.]+?)(?:\.0)*(?:,|$)", text, re.MULTILINE))


def test_the_oldest_constraints_are_the_lower_bounds():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pinned = versions("==", (ROOT / ".ci" / "oldest-constraints.txt").read_text())
    assert pinned == versions(">=", "\n".join(required)) and len(pinned) == len(required)
