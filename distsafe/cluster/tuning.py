"""Ray Tune, with nothing printed and nothing left in the user's folders."""

import logging
import os
import signal
import tempfile
import threading
import warnings
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.air.execution import PlacementGroupResourceManager
from ray.tune.execution import tune_controller

QUIET = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # Tune restores its own state by unpickling, so we keep ours and never read Tune's.
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
}


def run_quietly(trainable: Any, pending: int = 1, **options: Any) -> None:
    """`tune.run`, with up to `pending` trials waiting for resources at once."""
    with ExitStack() as scope:
        storage_path = scope.enter_context(tempfile.TemporaryDirectory(prefix="distsafe-tune-"))
        scope.enter_context(patch.dict(os.environ, QUIET, TUNE_MAX_PENDING_TRIALS_PG=str(pending)))
        scope.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"ray\.")
        logger = logging.getLogger("ray.tune")
        scope.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        if threading.current_thread() is threading.main_thread():
            scope.callback(signal.signal, signal.SIGUSR1, signal.getsignal(signal.SIGUSR1))
        # After Ctrl-C, Tune would leave its trials running in a Ray that outlives this call.
        resources = PlacementGroupResourceManager()
        scope.callback(resources.clear)
        scope.enter_context(
            patch.object(tune_controller, "PlacementGroupResourceManager", lambda: resources)
        )
        tune.run(
            trainable,
            storage_path=storage_path,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
            raise_on_failed_trial=False,
            **options,
        )
