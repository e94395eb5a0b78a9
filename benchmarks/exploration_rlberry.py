"""Times rlberry's UCBVI. Run by rlberry's own interpreter: MODEL.npz EPISODES."""

import math
import sys
import time

import numpy as np
from rlberry.envs import FiniteMDP
from rlberry_scool.agents import UCBVIAgent


class Model(FiniteMDP):
    def __init__(self, probs, rewards):
        self.rewards = rewards
        super().__init__((probs * rewards).sum(axis=2), probs)
        self.reward_range = (0.0, 1.0)

    def reward_fn(self, state, action, next_state):
        return self.rewards[state, action, next_state]


class Agent(UCBVIAgent):
    def _compute_bonus(self, n, hh):
        return self.bonus_scale_factor / math.sqrt(n)


def episodes_per_second(file, episodes):
    with np.load(file) as arrays:
        env = Model(arrays["probs"], arrays["rewards"])
        horizon, bonus = int(arrays["horizon"]), float(arrays["bonus"])
    agent = Agent(env, horizon=horizon, bonus_scale_factor=bonus, seeder=0)
    agent.set_writer(None)
    start = time.process_time()
    agent.fit(episodes)
    return episodes / (time.process_time() - start)


if __name__ == "__main__":
    print(episodes_per_second(sys.argv[1], int(sys.argv[2])))
