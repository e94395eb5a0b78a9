# How Hi-CoLA depends on its perturbation and its KL limit, at three promises.
# 108 short loops of two cycles. Left out, c_p and beta_kl come to about 0.00001 and 0.08 here.
algorithm: hicola
env: transit-benchmark
seeds: [101, 102, 103]  # Not the seeds of any reported result, since this sweep picks defaults.
settings: {episodes: 10000, cycles: 2, candidates: 200, score_runs: 100}
grid:
  delta: [0.05, 0.1, 0.2]
  c_p: [0.00001, 0.00004, 0.00016, 0.00064]
  beta_kl: [0.02, 0.08, 0.32]
metric: policy.mean
