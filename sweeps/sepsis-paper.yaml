# The safe exploration paper's sepsis experiment, on ICU-Sepsis: 30 runs. Needs distsafe[sepsis].
# A benchmark, not clinical advice.
algorithm: [ucbvi, safe-ucbvi]
env: sepsis
seeds: 5
settings: {episodes: 50000, offline_episodes: 500}
grid:
  eta: [0.078, 0.1, 0.119]
