import ipaddress
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# A network with no way out, and a default route so that Ray could find a non-loopback address.
PRIVATE_NETWORK = """
ip link set lo up
ip link add lan type veth peer name nowhere
ip address add 192.0.2.2/24 dev lan
ip link set lan up
ip link set nowhere up
ip route add default via 192.0.2.1
exec "$@"
"""
ADDRESS = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.fixture(scope="module")
def traced(tmp_path_factory, toy_plugin):
    tools = all(map(shutil.which, ["strace", "ip", "unshare"]))
    if not tools or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("needs strace, ip and network namespaces")
    folder = tmp_path_factory.mktemp("traced")
    (folder / "home").mkdir()
    command = ["unshare", "-rn", "sh", "-ec", PRIVATE_NETWORK, "sh"]
    command += ["strace", "-f", "-qq", "--seccomp-bpf", "-yy", "-o", folder / "trace"]
    command += ["-e", "trace=bind,listen,connect,sendto,sendmmsg"]
    command += [sys.executable, Path(__file__).with_name("local_mode_script.py")]
    (folder / "sweep.yaml").write_text("{algorithm: toy, env: flat}")
    command += [folder / "sweep.yaml", folder / "out"]
    environment = {**os.environ, "HOME": str(folder / "home")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_listens_and_connects_on_loopback_only(traced):
    lines = (traced[0] / "trace").read_text().splitlines()
    reached = [
        (line, "".join(match))
        for line in lines
        if re.search(r" (connect|sendto|sendmmsg)\(", line)
        for match in ADDRESS.findall(line)
    ]
    listening = [
        (line, match[1].strip("[]"))
        for line in lines
        if (match := re.search(r" listen\(\d+<TCP(?:v6)?:\[(.*):\d+\]>", line))
    ]
    assert len(reached) > 10
    assert len(listening) == sum(bool(re.search(r" listen\(\d+<TCP", line)) for line in lines) > 3
    assert [line for line, address in reached + listening if not is_loopback(address)] == []


def test_leaves_home_environment_and_standard_output_alone(traced):
    folder, output = traced
    home = str(folder / "home")
    assert json.loads(output) == {
        "pool": [[home, 4], [home, 9]],
        "runs": 1,
        "unchanged during": True,
        "unchanged after": True,
        "running": False,
    }
    assert list((folder / "home").iterdir()) == []
