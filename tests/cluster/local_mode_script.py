"""Use local mode as a program that imported Ray first would, and print what it saw."""

import json
import os

import ray

from distsafe.cluster.executors import open_executor


def home_and_square(_, item):
    print("a worker's chatter")
    return os.environ["HOME"], item * item


before = dict(os.environ)
sessions = []
for _ in range(2):
    with open_executor(2) as executor:
        sessions.append(executor.map(home_and_square, None, [2, 3]))
        unchanged = before == dict(os.environ)
print(json.dumps({"sessions": sessions, "unchanged": unchanged, "running": ray.is_initialized()}))
