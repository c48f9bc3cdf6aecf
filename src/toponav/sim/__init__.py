"""Worlds, the PyBullet robot and its lidar. Importing it registers the Gymnasium environments."""

import importlib.util

ENVIRONMENT = "toponav/Drive-v1"
ROUTE_ENVIRONMENT = "toponav/Route-v1"

if importlib.util.find_spec("gymnasium"):
    import gymnasium

    gymnasium.register(
        ENVIRONMENT,
        entry_point="toponav.sim.environment:DriveEnv",
        vector_entry_point="toponav.sim.environment:DriveVectorEnv",
    )
    gymnasium.register(ROUTE_ENVIRONMENT, entry_point="toponav.sim.route_environment:make")
