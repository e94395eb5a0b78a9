"""What must be true of a log, and of a policy from elsewhere, for a bound to hold."""

from distsafe.certify.provenance import KnownPolicy
from distsafe.logs.log import Log
from distsafe.logs.returns import ReturnScale
from distsafe.policies.foreign import ForeignPolicy
from distsafe.policies.policy import UniformPolicy


def about_log(log: Log, scale: ReturnScale) -> list[str]:
    independent = "Episodes are" if log.units is None else "Units are"
    found = [
        "Each action was drawn with its logged probability.",
        f"{independent} independent, and the future will be like the logged period.",
        "The log is complete: nothing was left out because of how it went.",
        f"Under any policy, an episode's return is between {scale.low:g} and {scale.high:g}.",
        "The observations were known before the action was chosen.",
    ]
    if log.units is None and log.decisions == log.episodes:
        found.append("Each row is a whole episode: no action affects another row's reward.")
    if scale.min_reward is not None:
        found.append(f"Under any policy, no reward is below {scale.min_reward:g}.")
    if log.units is not None:
        found.append("A unit's episodes do not affect one another, nor how many it has.")
    return found


def about_policy(known: KnownPolicy | None, role: str) -> list[str]:
    """None stands for a policy in the log's `target_*` columns."""
    policy = known.policy if known else None
    if isinstance(policy, UniformPolicy):
        count = len(policy.space.labels)
        return [f"The {role} is uniform over {count} actions. If there are more, give --actions."]
    if known and known.searches:
        return [f"Episodes that the {role} was searched on have not been renumbered or rewritten."]
    found = [f"The {role} was not trained, tuned or chosen on this log. Nothing checks that."]
    if isinstance(policy, ForeignPolicy):
        found.append(f"The {role} {policy.manner}, among the actions allowed.")
    return found
