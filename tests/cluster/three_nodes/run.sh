#!/bin/sh
# Run the three-node tests in private namespaces: run.sh PYTHON [PYTEST ARGUMENTS]
# The network has no way out, and every process and interface ends with this command.
set -eu
python=$1
shift
DISTSAFE_THREE_NODES=1 exec unshare --map-root-user --net --uts --pid --mount-proc --kill-child \
    sh -c '"$@"; exit $?' sh "$python" -m pytest "$(dirname "$0")" "$@"
