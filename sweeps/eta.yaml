# What each safety budget costs safe UCBVI in regret: 60 runs.
algorithm: safe-ucbvi
env: inventory
seeds: 10
grid:
  eta: [0.05, 0.15, 0.35, 0.65, 0.75, 0.85]
