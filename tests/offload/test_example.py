"""examples/offload/run.sh measures both back ends, and leaves nothing behind."""
import os
import re
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples/offload/run.sh"


@pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces and eBPF take root")
def test_the_example():
    with subprocess.Popen([SCRIPT], stdout=subprocess.PIPE, text=True) as example:
        output = example.communicate()[0]
    assert example.returncode == 0
    assert re.findall(r"runs in (user space|the kernel)", output) == ["user space", "the kernel"]
    # A latency of 0 would mean that both stamps were taken on the same side of the splitter.
    assert all(float(each) > 0 for each in re.search(r"Median latency: (\S+) .*, (\S+) µs", output).groups())
    assert f"-{example.pid}" not in subprocess.check_output(["ip", "netns", "list"], text=True)
