# The safe exploration paper's inventory experiment: 60 runs. Plain UCBVI ignores eta, which
# only decides which of its episodes count as violations.
algorithm: [ucbvi, safe-ucbvi]
env: inventory
seeds: 10
settings: {episodes: 4000, offline_episodes: 1500}
grid:
  eta: [0.65, 0.75, 0.85]
