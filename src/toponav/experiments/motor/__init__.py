"""The ways to learn to drive in `toponav/Drive-v1`, for `train --method` and `compare`."""
