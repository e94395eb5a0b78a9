"""Start Ray on this machine without touching the network, or join a cluster."""

import logging
import os
import secrets
import shutil
import signal
import site
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import grpc
import ray
from ray._common.network_utils import build_address, is_localhost, parse_address
from ray._private import ray_constants, services
from ray._private.grpc_utils import init_grpc_channel
from ray._private.utils import get_num_cpus
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError
from ray.job_config import JobConfig

from distsafe.errors import InputError

CONNECT_SECONDS = 4


@contextmanager
def ray_session(workers: int | None = None, address: str | None = None) -> Iterator[None]:
    """Ray for the length of the block: the cluster at `address`, or else this machine.

    This machine offers `workers` cores, or as many as it has if that is fewer. A Ray that the
    caller has already started is used as it is and left running.
    """
    if ray.is_initialized():
        _require_same_cluster(address)
        yield
        return
    with ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():
            cleanup.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        # Ray prints news of dead workers and nodes on standard output, which holds our results.
        cleanup.enter_context(patch("ray._private.worker.print_to_stdstream", _log_news))
        cleanup.callback(AuthenticationTokenLoader.instance().reset_cache)
        AuthenticationTokenLoader.instance().reset_cache()
        if address is None:
            cleanup.enter_context(_local(workers))
        else:
            cleanup.enter_context(_joined(address))
        yield


def cluster_cores() -> int:
    return int(ray.cluster_resources().get("CPU", 0))


@contextmanager
def _local(workers: int | None) -> Iterator[None]:
    # Without this file in its home folder, a head node queries cloud metadata addresses.
    home = Path(tempfile.mkdtemp(prefix="distsafe-ray-"))
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    users_home = str(Path.home())
    variables = {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
    }
    cores = get_num_cpus()
    try:
        with patch.dict(os.environ, variables), _loopback_only():
            _init(
                "local",
                num_cpus=min(workers or cores, cores),
                include_dashboard=False,
                variables={"HOME": users_home},
                job_config=JobConfig(
                    _py_driver_sys_path=[str(Path(p).resolve()) for p in sys.path]
                ),
            )
    except BaseException:
        ray.shutdown()  # The folder stays, as a half-started head may yet look into it.
        raise
    try:
        yield
    finally:
        ray.shutdown(wait_for_processes=True)
        shutil.rmtree(home)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    host, port = _locate(address)
    try:
        socket.create_connection((host, port), timeout=CONNECT_SECONDS).close()
    except OSError as error:
        raise InputError(
            f"Cannot reach a Ray cluster at {address}: {error}. Give the head node's HOST:PORT, "
            "or leave the address out to work on this machine."
        ) from None
    # Ray itself would take a minute or more to give up on either of these.
    if not _speaks_grpc(host, port):
        raise InputError(
            f"What answers at {address} is no Ray head. Give the head's own port, usually 6379."
        )
    if not services.find_node_ids():
        raise InputError(
            f"This machine is no node of the cluster at {address}. Run the command on its head."
        )
    try:
        with patch.dict(os.environ), ExitStack() as scope:
            if is_localhost(host):
                scope.enter_context(_loopback_only())
            _init(address)
    except AuthenticationError:
        ray.shutdown()
        raise InputError(
            f"The cluster at {address} needs its token, which is missing or wrong here. Put it in "
            "RAY_AUTH_TOKEN, or name its file in RAY_AUTH_TOKEN_PATH."
        ) from None
    except ConnectionError as error:
        raise InputError(
            f"Cannot join the Ray cluster at {address}: {error.__cause__ or error}. "
            "Run the command on one of its nodes."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def _locate(address: str) -> tuple[str, int]:
    found = address
    if address == "auto":
        try:
            found = services.get_ray_address_from_environment(address, None)
        except ConnectionError:
            raise InputError(
                "No Ray cluster runs on this machine. Give the head node's HOST:PORT, "
                "or leave the address out."
            ) from None
    parts = None if "/" in found else parse_address(found)
    if parts is None or not parts[1].isdecimal() or not 0 < int(parts[1]) < 2**16:
        raise InputError(
            f"The address {found!r} is not HOST:PORT. Give one such as 10.0.0.5:6379, or 'auto' "
            "on a node of the cluster."
        )
    return parts[0], int(parts[1])


def _speaks_grpc(host: str, port: int) -> bool:
    with init_grpc_channel(build_address(host, port), ray_constants.GLOBAL_GRPC_OPTIONS) as channel:
        try:
            grpc.channel_ready_future(channel).result(timeout=CONNECT_SECONDS)
        except grpc.FutureTimeoutError:
            return False
    return True


def _loopback_only() -> Any:
    """Ray reads this switch from the environment at import, which may already have happened."""
    return patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


def _log_news(news: dict[str, Any], ignore_prefix: bool) -> None:
    logging.getLogger(__name__).info("\n".join(news["lines"]))


def _init(address: str, variables: dict[str, str] | None = None, **options: Any) -> None:
    # Also limits the libraries that a worker first loads in the middle of its work.
    one_thread = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    ray.init(
        address,
        logging_level=logging.ERROR,
        log_to_driver=False,
        runtime_env={"env_vars": one_thread | (variables or {})},
        **options,
    )


def _require_same_cluster(address: str | None) -> None:
    current = ray.get_runtime_context().gcs_address
    if address in (None, "auto", current):
        return
    if services.canonicalize_bootstrap_address(address) != current:
        raise InputError(
            f"This process already uses the Ray cluster at {current}, not {address}. "
            "Leave the address out, or call ray.shutdown() first."
        )
