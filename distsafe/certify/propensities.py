"""Whether the logged actions bear out the logged probabilities."""

from dataclasses import dataclass

import numpy as np

from distsafe.bounds.sample import Moments
from distsafe.logs.log import ActionSpace, Log

FALSE_ALARM = 1e-4
_BETS = np.array([0.003, 0.03, 0.3])
_LEAST_MEAN_RATIO = 0.8


@dataclass(frozen=True)
class PropensityEvidence:
    """Bets that ratios whose mean cannot exceed 1 do, which adds up over pieces of a log.

    The ratios are 1 / prob on each action and 0 elsewhere, and then the policy's prob / prob.
    """

    log_wealth: np.ndarray
    ratios: Moments
    certain: int
    """Decisions that were logged with probability 1."""

    @classmethod
    def of(cls, log: Log, logp: np.ndarray | None = None) -> "PropensityEvidence":
        inverse = 1 / (np.exp(log.logp.clip(-100, np.inf)) + log.rounding)
        ratios = (
            np.ones(log.decisions) if logp is None else np.exp(logp.clip(-np.inf, 100)) * inverse
        )
        count = len(log.space.labels)
        log_wealth, scratch = np.zeros((len(_BETS), count + 1)), np.empty(log.decisions)

        def wins(bet: float, payoffs: np.ndarray) -> np.ndarray:
            """What each decision adds to the log-wealth, beyond the loss of the whole stake."""
            return np.log1p(np.multiply(payoffs, bet / (1 - bet), out=scratch), out=scratch)

        for row, bet in enumerate(_BETS):
            log_wealth[row, -1] = wins(bet, ratios).sum() + log.decisions * np.log1p(-bet)
            if count:
                # Each action is rare among many, so its bets shrink to match.
                small = bet * 2 / max(count, 2)
                losses = log.decisions * np.log1p(-small)
                log_wealth[row, :-1] = (
                    np.bincount(log.actions, wins(small, inverse), count) + losses
                )
        certain = int(np.count_nonzero(log.logp > -1e-9)) if count else 0
        return cls(log_wealth, Moments.of(ratios), certain)

    def __add__(self, other: "PropensityEvidence") -> "PropensityEvidence":
        return PropensityEvidence(
            self.log_wealth + other.log_wealth,
            self.ratios + other.ratios,
            self.certain + other.certain,
        )

    def contradiction(self, space: ActionSpace) -> str | None:
        """Why the data rule the logged probabilities out, if they do."""
        worst = self.log_wealth.max(axis=0)
        if worst.max() < np.log(self.log_wealth.size / FALSE_ALARM):
            return None
        action = int(worst[:-1].argmax()) if space.labels else None
        which = "some actions were"
        if action is not None and worst[action] > np.log(self.log_wealth.size / FALSE_ALARM):
            which = f"action {space.labels[action]!r} was"
        return (
            f"The data contradict the logged probabilities: {which} taken more often than they "
            "allow. Log the probability with which the action was really drawn, after any "
            "overrides, and do not filter rows by action or reward."
        )

    def lack_of_overlap(self) -> str | None:
        """Why the log says little about the policy, if that is so."""
        if self.certain == self.ratios.size:
            return (
                "Every logged probability is 1, so the log holds no evidence about other actions. "
                "Let the logging policy choose at random some of the time."
            )
        if self.ratios.mean + 5 * self.ratios.standard_error < _LEAST_MEAN_RATIO:
            return (
                f"The mean weight of a decision is {self.ratios.mean:.2f}, far from 1. Either the "
                "logged probabilities are too high, or the policy takes actions that the logger "
                "seldom or never does."
            )
        return None
