"""The rules of flex-route transit, compiled, for many independent runs at once.

Stops are numbered along the line: fixed ones even, flexible ones odd. Decision 0 is whether to
dispatch, and decision k > 0 whether to deviate on leaving the k-th fixed stop.
"""

from typing import NamedTuple

import numba
import numpy as np

from distsafe.envs.transit_scenario import Scenario

IDLE, RETURNING = -2, -1
_NEVER = 2**30


class Line(NamedTuple):
    links: int
    fixed_gap: float
    flexible_gap: float
    patience: int
    cancellation: float
    capacity: int
    headway: int
    normal: bool
    direct_minutes: int
    direct_spread: float
    leg_minutes: int
    return_minutes: int
    horizon: int


class Runs(NamedTuple):
    """The state of each run."""

    minute: np.ndarray
    last_dispatch: np.ndarray
    last_offer: np.ndarray
    deciding: np.ndarray
    """The vehicle that the open decision is about."""
    travel: np.ndarray
    next_rider: np.ndarray
    """When each stop's next rider comes."""
    waiting: np.ndarray
    """Riders by stop and by arrival minute, modulo the patience."""
    queue: np.ndarray
    bound_for: np.ndarray
    """Each vehicle's next stop, IDLE or RETURNING."""
    due: np.ndarray
    deviating: np.ndarray
    load: np.ndarray


def line_of(scenario: Scenario, horizon: int) -> Line:
    return Line(
        scenario.fixed_stops - 1,
        60 / max(scenario.fixed_riders_per_hour, 1e-9),
        60 / max(scenario.flexible_riders_per_hour, 1e-9),
        scenario.patience,
        float(scenario.cancellation),
        scenario.capacity,
        scenario.headway,
        scenario.direct_distribution == "normal",
        scenario.direct_minutes,
        float(scenario.direct_spread),
        scenario.deviation_leg_minutes,
        scenario.return_minutes,
        horizon,
    )


def observation_names(links: int) -> tuple[str, ...]:
    numbers = range(1, links + 1)
    stops = [f"{kind}_{n}" for n in range(1, links + 2) for kind in ("fixed", "flexible")][:-1]
    names = [
        "dispatching",
        *(f"leaving_{n}" for n in numbers),
        *(f"travel_{n}" for n in numbers),
        *(f"queue_{stop}" for stop in stops),
        *(f"vehicles_{way}_{n}" for n in numbers for way in ("direct", "deviating")),
        "vehicles_returning",
        "vehicles_idle",
        "since_dispatch",
    ]
    return tuple(f"obs_{name}" for name in names)


def start(
    line: Line, vehicles: int, count: int, rng: np.random.Generator
) -> tuple[Runs, np.ndarray]:
    """Empty stops, idle vehicles and a dispatch to decide on, with each run's observation."""
    stops = 2 * line.links + 1
    gaps = np.where(np.arange(stops) % 2, line.flexible_gap, line.fixed_gap)

    def filled(value: int, *shape: int) -> np.ndarray:
        return np.full((count, *shape), value, dtype=np.int32)

    runs = Runs(
        minute=filled(0),
        last_dispatch=filled(-line.headway),
        last_offer=filled(-1),
        deciding=filled(-1),
        travel=filled(0, line.links),
        next_rider=rng.standard_exponential((count, stops)) * gaps,
        waiting=filled(0, line.patience, stops),
        queue=filled(0, stops),
        bound_for=filled(IDLE, vehicles),
        due=filled(_NEVER, vehicles),
        deviating=filled(0, vehicles),
        load=filled(0, vehicles),
    )
    return runs, advance(line, runs, np.arange(count), np.zeros(count, dtype=np.int64), rng)[0]


@numba.njit(cache=True, error_model="numpy")
def advance(
    line: Line, runs: Runs, active: np.ndarray, actions: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Act in each active run and play on to its next decision or its end.

    Returns the observations of those that go on, then each one's boardings and whether it goes on.
    This is one function because numba counts references to every array at every call.
    """
    minutes, last_dispatch, last_offer, deciding, travel, next_rider = runs[:6]
    waiting, queue, bound_for, due, deviating, load = runs[6:]
    links, stops, vehicles = line.links, 2 * line.links + 1, due.shape[1]
    queues_at, places_at = stops, 2 * stops
    observations = np.zeros((len(active), 3 * stops + 2), dtype=np.float32)
    rewards, going = np.zeros(len(active)), np.zeros(len(active), dtype=np.bool_)
    row = 0
    for item, run in enumerate(active):
        minute, vehicle = minutes[run], deciding[run]
        fresh_travel = vehicle >= 0
        if vehicle >= 0 and bound_for[run, vehicle] != IDLE:
            link, deviate = bound_for[run, vehicle] // 2, actions[item]
            bound_for[run, vehicle] += 2 - deviate
            deviating[run, vehicle] = deviate
            due[run, vehicle] = minute + (line.leg_minutes if deviate else travel[run, link])
        elif vehicle >= 0 and actions[item]:
            bound_for[run, vehicle], due[run, vehicle], load[run, vehicle] = 0, minute, 0
            last_dispatch[run] = minute

        decision = -1
        while decision < 0 and minute < line.horizon:
            for vehicle in range(vehicles):
                if due[run, vehicle] != minute:
                    continue
                stop = bound_for[run, vehicle]
                if stop == RETURNING:
                    bound_for[run, vehicle], due[run, vehicle] = IDLE, _NEVER
                    continue
                slot = minute % line.patience
                while queue[run, stop] and load[run, vehicle] < line.capacity:
                    while not waiting[run, (slot + 1) % line.patience, stop]:
                        slot += 1
                    waiting[run, (slot + 1) % line.patience, stop] -= 1
                    queue[run, stop] -= 1
                    if stop % 2 == 0 or rng.random() >= line.cancellation:
                        load[run, vehicle] += 1
                        rewards[item] += 1
                if stop % 2:
                    bound_for[run, vehicle], due[run, vehicle] = stop + 1, minute + line.leg_minutes
                elif stop == stops - 1:
                    bound_for[run, vehicle] = RETURNING
                    due[run, vehicle] = minute + line.return_minutes
                else:
                    decision, deciding[run], due[run, vehicle] = stop // 2 + 1, vehicle, _NEVER
                    break
            if decision < 0 and last_offer[run] < minute >= last_dispatch[run] + line.headway:
                for vehicle in range(vehicles):
                    if bound_for[run, vehicle] == IDLE:
                        decision, deciding[run], last_offer[run] = 0, vehicle, minute
                        break
            if decision < 0:
                minute, fresh_travel = minute + 1, False
                slot = minute % line.patience
                for stop in range(stops):
                    arrivals = 0
                    while next_rider[run, stop] <= minute:
                        gap = line.flexible_gap if stop % 2 else line.fixed_gap
                        next_rider[run, stop] += rng.standard_exponential() * gap
                        arrivals += 1
                    queue[run, stop] += arrivals - waiting[run, slot, stop]
                    waiting[run, slot, stop] = arrivals
        minutes[run] = minute
        if decision < 0:
            continue

        # Travel times are independent from minute to minute, so only those that are seen are drawn.
        for link in range(links):
            if not fresh_travel:
                if line.normal:
                    extra = round(rng.standard_normal() * line.direct_spread)
                else:
                    extra = int(rng.random() * (2 * line.direct_spread + 1)) - int(
                        line.direct_spread
                    )
                travel[run, link] = max(line.direct_minutes + extra, 1)
            observations[row, 1 + links + link] = travel[run, link]
        observations[row, decision] = 1
        for stop in range(stops):
            observations[row, queues_at + stop] = queue[run, stop]
        for vehicle in range(vehicles):
            stop = bound_for[run, vehicle]
            if stop < 0:
                observations[row, places_at + stops - (stop == RETURNING)] += 1
            elif vehicle != deciding[run]:
                observations[row, places_at + (stop - 1) // 2 * 2 + deviating[run, vehicle]] += 1
        observations[row, -1] = minute - last_dispatch[run]
        going[item] = True
        row += 1
    return observations[:row], rewards, going
