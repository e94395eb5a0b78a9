# The methods of the Hi-CoLA paper's Table II, and gradient, each at its defaults.
# 60 full runs: a job for a cluster, or for hours on a laptop.
algorithm: [hicola, gradient, daedalus, iql, cql, td3bc]
env: [transit-benchmark, transit-tight]
seeds: 5
metric: policy.cvar_5
