"""An `Executor` on Ray actors that survives the death of actors and nodes."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayTaskError

from distsafe import progress
from distsafe.errors import InputError
from distsafe.parallel import Item, Result, Shared, one_thread

ATTEMPTS = 4
PATIENCE_SECONDS = 30


class Worker:
    def __init__(self) -> None:
        self._job_id = ""
        self._job: Any = None

    def ready(self) -> None:
        pass

    def apply(self, boxed_job: list[ray.ObjectRef], item: Any) -> Any:
        """The job comes in a list so that Ray leaves it unread; it is read once per actor."""
        (job,) = boxed_job
        if job.hex() != self._job_id:
            self._job, self._job_id = ray.get(job), job.hex()
        function, shared = self._job
        with one_thread():
            return function(shared, item)


RemoteWorker: Any = ray.remote(num_cpus=1)(Worker)


def users_error(error: RayTaskError) -> Exception:
    """Bad input as it was raised. Any other error keeps the worker's traceback."""
    return error.cause if isinstance(error.cause, InputError) else error


class ActorPool:
    """Each actor takes the next item when it is free. One that cannot start yet takes none."""

    def __init__(self, size: int, **actor_options: Any) -> None:
        self._actor_class = RemoteWorker.options(**actor_options)
        self._idle: list[Any] = []
        self._busy: dict[ray.ObjectRef, Any] = {}
        for _ in range(size):
            self._add_actor()

    def map(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        label: str = "",
    ) -> list[Result]:
        finished = self._finished(ray.put((function, shared)), items)
        results = dict(progress.track(finished, label, len(items)))
        return [results[index] for index in range(len(items))]

    def close(self) -> None:
        for actor in [*self._idle, *self._busy.values()]:
            ray.kill(actor)
        self._idle, self._busy = [], {}

    def _add_actor(self) -> None:
        actor = self._actor_class.remote()
        self._busy[actor.ready.remote()] = actor

    def _finished(self, job: ray.ObjectRef, items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        waiting = deque(range(len(items)))
        running: dict[ray.ObjectRef, int] = {}
        deaths: Counter[int | None] = Counter()
        while waiting or running:
            while waiting and self._idle:
                actor, following = self._idle.pop(), waiting.popleft()
                call = actor.apply.remote([job], items[following])
                self._busy[call], running[call] = actor, following
            ready, _ = ray.wait(list(self._busy), timeout=PATIENCE_SECONDS)
            if not ready:
                if not running:
                    progress.say("Waiting for a free core in the cluster.")
                continue
            actor = self._busy.pop(ready[0])
            # No index: an actor has started, or has ended a call of a map that failed.
            index = running.pop(ready[0], None)
            try:
                result = ray.get(ready[0])
            except RayTaskError as error:
                self._idle.append(actor)
                if index is not None:
                    raise users_error(error) from None
            except (RayActorError, ObjectLostError, OutOfMemoryError) as error:
                ray.kill(actor)
                self._add_actor()
                deaths[index] += 1
                self._require_hope(index, deaths[index], error)
                if index is not None:
                    waiting.appendleft(index)
            else:
                self._idle.append(actor)
                if index is not None:
                    yield index, result

    def _require_hope(self, index: int | None, deaths: int, error: Exception) -> None:
        actors = len(self._idle) + len(self._busy)
        # Idle actors lost with a node each fail one call, through no fault of the item.
        if deaths >= ATTEMPTS + actors:
            task = "starting" if index is None else f"working on item {index}"
            raise RuntimeError(
                f"Workers died {deaths} times while {task}. If memory ran out, use fewer workers."
            ) from error
