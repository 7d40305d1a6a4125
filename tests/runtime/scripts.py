"""Runs a test's script in a process of its own."""

import os
import subprocess
import sys
import textwrap


def run_script(folder, *parts, **settings):
    """It must succeed with nothing on stderr, where Python reports what goes wrong in hooks and threads."""
    script = folder / "script.py"
    script.write_text("".join(map(textwrap.dedent, parts)), encoding="utf-8")
    command = [sys.executable, "-W", "ignore::DeprecationWarning", script]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings, timeout=300)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
