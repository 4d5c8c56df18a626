"""What the tests' Java programs share."""

import json
import subprocess
from typing import Any

# They live too briefly to gain from the optimising compiler or a parallel collector.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def ask(process: subprocess.Popen[bytes], request: Any) -> Any:
    """Sends a line of JSON, and gives the line that answers it."""
    assert process.stdin and process.stdout
    process.stdin.write(json.dumps(request).encode() + b"\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline())
