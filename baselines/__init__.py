"""Methods to compare with: offline learners, SPIBB and PPO."""
