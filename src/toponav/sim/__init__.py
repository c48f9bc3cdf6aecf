"""Worlds, the PyBullet robot and its lidar. Importing it registers the Gymnasium environment."""

import importlib.util

ENVIRONMENT = "toponav/Drive-v1"

if importlib.util.find_spec("gymnasium"):
    import gymnasium

    gymnasium.register(
        ENVIRONMENT,
        entry_point="toponav.sim.environment:DriveEnv",
        vector_entry_point="toponav.sim.environment:DriveVectorEnv",
    )
