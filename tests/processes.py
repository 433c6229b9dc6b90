import os
import subprocess
import sys
import textwrap


def python(script, *before, **environment):
    """What a script prints in a fresh interpreter, which `before` may wrap in an emulator."""
    command = [*before, sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=600, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
