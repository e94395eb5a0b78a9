"""A head and two workers, started by the commands in cluster.yaml.

This process is on the head. Each worker has its own network, processes and copy of `private`,
so it sees neither the driver's working folder nor the head's home.
"""

import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import yaml

HEAD, WORKERS = "192.0.2.1", ("192.0.2.2", "192.0.2.3")
ADDRESS = f"{HEAD}:6379"
LAUNCHER = yaml.safe_load((Path(__file__).parents[3] / "cluster.yaml").read_text())
# Stands in for the launcher's copy of cluster.yaml, so that the autoscaler calls no cloud.
NO_CLOUD = {
    "cluster_name": "test",
    "max_workers": 0,
    "provider": {"type": "local", "head_ip": HEAD, "worker_ips": []},
    "auth": {"ssh_user": "nobody"},
}
WORKER_SETUP = """
mount -t tmpfs tmpfs "$PRIVATE"
mkdir -p "$HOME" "$TMPDIR"
cd "$HOME"
echo
read -r link
ip link set lo up
ip address add "$NODE_IP/24" dev "$link"
ip link set "$link" up
"""


def shell(*commands, **options):
    subprocess.run(["bash", "-ec", "\n".join(commands)], check=True, **options)


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


class Cluster:
    def __init__(self, private: Path):
        # `ray stop` ends every Ray process that it can see.
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "use run.sh"
        assert os.getppid() == 1, "use run.sh"
        self.private, self.workers, self.links = private, {}, 0
        self.variables = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(private / "home"),
            "TMPDIR": str(private / "tmp"),
            "RAY_AUTH_MODE": LAUNCHER["auth_mode"],
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        self.start_head()
        for address in WORKERS:
            self.start_worker(address)

    def start_head(self):
        for folder in ("home", "tmp"):
            (self.private / folder).mkdir()
        (self.private / "home" / "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(NO_CLOUD))
        (self.private / "hosts").write_text(f"127.0.0.1 localhost\n{HEAD} head\n")
        socket.sethostname("head")
        shell(
            f"mount --bind {self.private}/hosts /etc/hosts",
            "ip link set lo up",
            "ip link add switch type bridge",
            "ip link set switch address 02:00:00:00:00:01",
            f"ip address add {HEAD}/24 dev switch",
            "ip link set switch up",
            *LAUNCHER["head_start_ray_commands"],
            env=self._node_variables(HEAD),
            cwd=self.private / "home",
        )

    def start_worker(self, address):
        script = "\n".join([WORKER_SETUP, "{", *LAUNCHER["worker_start_ray_commands"], "} >&2"])
        node = subprocess.Popen(
            [
                *("unshare", "--net", "--pid", "--mount-proc", "--kill-child"),
                *("bash", "-ec", f"{script}\necho started\nread -r"),
            ],
            env=self._node_variables(address),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        node.stdout.readline()
        self.links += 1
        port, link = f"port{self.links}", f"link{self.links}"
        shell(
            f"ip link add {port} type veth peer name {link} netns {node.pid}",
            f"ip link set {port} master switch up",
            "ip neighbour flush dev switch",
        )
        print(link, file=node.stdin, flush=True)
        assert node.stdout.readline() == "started\n"
        self.workers[address] = node

    def kill_worker(self, address):
        """Every process of the node ends at once, and its network goes with them."""
        node = self.workers.pop(address)
        node.kill()
        node.communicate()

    def _node_variables(self, address):
        return {
            **self.variables,
            "PRIVATE": str(self.private),
            "NODE_IP": address,
            "RAY_HEAD_IP": HEAD,
            "RAY_OVERRIDE_RESOURCES": '{"CPU": 1}',
        }
