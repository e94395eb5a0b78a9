"""Use local mode twice, as a program that imported Ray first would, and print what it saw."""

import json
import os
import sys

import ray

import distsafe
from distsafe.cluster.executors import open_executor


def home_and_square(_, item):
    print("a worker's chatter")
    return os.environ["HOME"], item * item


before = dict(os.environ)
with open_executor(2) as executor:
    seen = {"pool": executor.map(home_and_square, None, [2, 3])}
    seen["unchanged during"] = before == dict(os.environ)
seen["runs"] = distsafe.sweep(sys.argv[1], sys.argv[2])["trials"]
seen["unchanged after"] = before == dict(os.environ)
print(json.dumps({**seen, "running": ray.is_initialized()}))
