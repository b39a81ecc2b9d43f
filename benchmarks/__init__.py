"""Speed and memory, as ratios within one run. All data here is synthetic."""
