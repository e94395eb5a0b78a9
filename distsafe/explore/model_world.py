"""Episodes of a tabular MDP, played wholly in compiled code."""

import numpy as np

from distsafe.envs.tabular import TabularMDP, draw_outcome
from distsafe.envs.tabular_env import TabularEnvironment
from distsafe.explore.agent import SafeAgent
from distsafe.explore.audit import Truth, follow_baseline, losses, truth_of
from distsafe.explore.compiled import allocating_kernel
from distsafe.explore.counts import has_room, record, with_room
from distsafe.explore.shield import Memory, decide, finish_episode
from distsafe.explore.task import TabularTask, Transitions
from distsafe.explore.warm_start import transitions_of
from distsafe.explore.world import CHARGED, DEFICIT, REGRET, RETURN
from distsafe.logs.log import Log
from distsafe.policies.policy import UniformPolicy


class ModelWorld:
    def __init__(self, mdp: TabularMDP, reward_range: tuple[float, float] | None = None) -> None:
        self.mdp = mdp
        self.task = TabularTask.of_mdp(mdp, reward_range)
        self.truth: Truth | None = truth_of(mdp)

    def random_transitions(self, episodes: int, rng: np.random.Generator) -> Transitions:
        env = TabularEnvironment(self.mdp)
        return transitions_of(env.rollout(UniformPolicy(env.space), episodes, rng), self.task)

    def renumbered(self, log: Log) -> Log:
        return log

    def play(self, agent: SafeAgent, episodes: int, rng: np.random.Generator) -> np.ndarray:
        rows, done = np.zeros((episodes, 4)), 0
        while done < episodes:
            counts = with_room(agent.memory.counts, self.mdp.horizon)
            agent.memory = agent.memory._replace(counts=counts)
            done += _play_while_room(agent.memory, self.truth, rows[done:], rng)
        return rows


@allocating_kernel
def _play_while_room(
    memory: Memory, truth: Truth, rows: np.ndarray, rng: np.random.Generator
) -> int:
    known, now = memory.known, memory.progress[0]
    start_thresholds = np.cumsum(truth.initial)
    for episode, row in enumerate(rows):
        if not has_room(memory.counts, known.horizon):
            return episode
        follow_baseline(truth, memory)
        state = np.searchsorted(start_thresholds, rng.random() * start_thresholds[-1], side="right")
        while now.step < known.horizon and not known.terminal[state]:
            pair = state * known.allowed.shape[1] + decide(memory, state)[0]
            regret, deficit = losses(truth, now.step, state, pair)
            outcome = draw_outcome(truth.starts, truth.probs, pair, rng.random())
            state = known.merged[truth.successors[outcome]]
            record(known, memory.counts, pair, state, truth.rewards[outcome])
            now.step += 1
            row[RETURN] += truth.rewards[outcome]
            row[REGRET] += regret
            row[DEFICIT] += deficit
        row[CHARGED] = now.spent
        finish_episode(memory, state)
    return len(rows)
