"""Runs the host's commands in the guest, with one JSON line each way."""

import json
import subprocess
import sys
import tempfile

print(json.dumps("ready"), flush=True)
for line in sys.stdin:
    command, given = json.loads(line)
    with tempfile.TemporaryFile("w+", errors="replace") as said:  # a child may outlive it
        done = subprocess.run(command, input=given, text=True, stdout=said, stderr=said)
        said.seek(0)
        print(json.dumps([done.returncode, said.read()]), flush=True)
