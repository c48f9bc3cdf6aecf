"""Small site memories, made by showing a mapper a room."""

from tests.support.sweeps import sweep
from tests.support.worlds import room
from toponav.geometry import Pose
from toponav.mapping.mapper import Mapper
from toponav.robot import load_robot
from toponav.settings import Settings

BODY = load_robot("turtlebot4").body
TWO_ROOMS = room(8, 4, [(4, 0, 4, 1.5), (4, 2.5, 4, 4)], circles=[(1, 3, 0.3), (6, 1, 0.4)])
HERE = Pose(2.5, 2.0, 0.3)


def mapper_on(folder, prior=None, body=BODY, **given):
    return Mapper(body, Settings(memory=folder, **given), prior)


def look(mapper, world=TWO_ROOMS, pose=HERE, times=3, from_s=0.0):
    """Each look is also saved."""
    for k in range(times):
        mapper.take(sweep(world, pose, from_s + 3.0 * (k + 1)))
        mapper.step(from_s + 3.0 * (k + 1))
