"""Choose between this process and Ray actors. Ray is imported only for the latter."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from numbers import Integral

from distsafe.errors import InputError
from distsafe.limits import WORKERS, require_within
from distsafe.parallel import Executor, InProcess


def needs_ray(workers: int | None, address: str | None) -> bool:
    """Whether these options ask for more than the calling process. Refuses a bad worker count."""
    if workers is not None:
        if isinstance(workers, bool) or not isinstance(workers, Integral) or workers < 0:
            raise InputError(
                f"The number of workers is {workers!r}. Give a whole number of at least 0."
            )
        require_within(workers, WORKERS, "workers", "Ask for fewer.")
    return address is not None or (workers or 0) > 1


@contextmanager
def open_executor(workers: int | None = None, address: str | None = None) -> Iterator[Executor]:
    """This process, or a pool of `workers` actors: by default one per core of the cluster."""
    if not needs_ray(workers, address):
        yield InProcess()
        return
    from distsafe.cluster.pool import ActorPool
    from distsafe.cluster.session import ray_session

    with ray_session(workers, address), closing(ActorPool(pool_size(workers, address))) as pool:
        yield pool


def pool_size(workers: int | None, address: str | None) -> int:
    """The cores to use in a running Ray. A cluster may grow to meet `workers`; a machine cannot."""
    from distsafe.cluster.session import cluster_cores

    cores = cluster_cores()
    wanted = cores if workers is None else int(workers)
    return max(1, wanted if address else min(wanted, cores))
