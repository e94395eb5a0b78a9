# A quick check of a machine or a cluster: 16 small runs.
algorithm:
  gradient:
  hicola: {candidates: 100}
env: transit-small
seeds: 4
settings: {episodes: 5000, cycles: 2, score_runs: 100}
grid:
  search_share: [0.3, 0.5]
metric: policy.mean
