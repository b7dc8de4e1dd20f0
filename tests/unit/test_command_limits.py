"""Commands at and past the stated limits, read under a cap on memory and processor time."""

import subprocess
import sys

READER = """
import resource

from runkeel.messages.reading import MAX_COMMAND_BYTES, Rejected, read_command


def outcome(input):
    try:
        read_command("run", b'{"run_id": "r", "agent": "a", "input": %b}' % input)
    except Rejected as rejected:
        return rejected.code
    return "accepted"


resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
room = MAX_COMMAND_BYTES - 100
print(
    outcome(b'"%b"' % (b"x" * room)),
    outcome(b"[" * 63 + b"]" * 63),
    outcome(b"[%b[]]" % (b"[]," * (room // 3))),
    outcome(b"[" * 64 + b"]" * 64),
    outcome(b'{"a":' * (room // 5)),
    outcome(b"[%b[]]" % (b"[]," * 10_000_000)),
    outcome(b"1" * room),
)
"""


def test_the_largest_commands_are_read_and_larger_ones_refused_within_the_caps():
    done = subprocess.run([sys.executable, "-c", READER], capture_output=True, text=True)
    expected = ["accepted"] * 3 + ["too_large"] * 3 + ["invalid_command"]
    assert done.stdout.split() == expected, done.stderr
