"""The training task on PyBullet as it is commonly used, to measure ours against.

Physics runs at 240 Hz with the default solver, each solid and person is a body, the lidar is
`rayTestBatch`, and each episode builds its world anew. Courses, observation and reward are ours.
"""

import math

import numpy as np

from toponav.geometry import Pose
from toponav.settings import CONTROL_PERIOD_S
from toponav.sim.chassis import Chassis, bullet, lay_floor
from toponav.sim.environment import DriveEnv, DriveVectorEnv
from toponav.sim.fleet import Base, Fleet
from toponav.sim.lidar import SimLidar

RATE_HZ = 240
SCAN_HEIGHT_M = 0.9  # above every chassis


class RayLidar(SimLidar):
    def __init__(self, lidar, world, rng, client, people):
        super().__init__(lidar, world, rng)
        self._client, self._people = client, people

    def ranges_m(self, world_from_base, discs):
        lidar, client = self._lidar, self._client
        for body, row in zip(self._people, discs, strict=True):
            bullet.resetBasePositionAndOrientation(body, (*row[:2], 1.0), (0, 0, 0, 1), client)
        pose = world_from_base @ self.mount.base_from_lidar
        starts = np.tile((pose.x, pose.y, SCAN_HEIGHT_M), (lidar.beams, 1))
        ends = starts.copy()
        ends[:, :2] = pose.apply(self._directions * lidar.range_max_m)
        hits = bullet.rayTestBatch(starts.tolist(), ends.tolist(), physicsClientId=client)
        ranges_m = np.array([hit[2] if hit[0] >= 0 else math.inf for hit in hits])
        ranges_m = ranges_m * lidar.range_max_m + self._rng.normal(0, lidar.noise_m, lidar.beams)
        return ranges_m.astype(np.float32)


class PlainFleet(Fleet):
    def __init__(self, robots):
        (self._chassis,) = robots
        self.client, self.bases = bullet.connect(bullet.DIRECT), []

    def enter(self, i, robot, course, rng):
        bullet.resetSimulation(physicsClientId=self.client)
        lay_floor(self.client, fixedTimeStep=1 / RATE_HZ)
        self.bases[:] = [Base(Chassis(self.client, self._chassis, Pose()), robot)]
        super().enter(i, robot, course, rng)
        for x, y, half_length_m, half_width_m, yaw in course.world.boxes:
            self._add(x, y, yaw, bullet.GEOM_BOX, halfExtents=(half_length_m, half_width_m, 0.5))
        rounds = [*course.world.circles, *course.people[:, :3]]
        bodies = [
            self._add(x, y, 0, bullet.GEOM_CYLINDER, radius=r, height=1) for x, y, r in rounds
        ]
        people = bodies[len(course.world.circles) :]
        return RayLidar(robot.lidar, course.world, rng, self.client, people)

    def advance(self, duration_s):
        for _ in range(round(duration_s / CONTROL_PERIOD_S)):
            self.bases[0].drive()
            for _ in range(round(CONTROL_PERIOD_S * RATE_HZ)):
                bullet.stepSimulation(self.client)

    def _add(self, x, y, yaw, kind, **size):
        """Solids hang above the chassis, since touching is judged by the episode's outline."""
        on = {"physicsClientId": self.client}
        shape = bullet.createCollisionShape(kind, **size, **on)
        turn = bullet.getQuaternionFromEuler((0, 0, yaw))
        return bullet.createMultiBody(0, shape, -1, (x, y, 1.0), turn, **on)


class PlainVectorEnv(DriveVectorEnv):
    FLEET = PlainFleet


class PlainEnv(DriveEnv):
    def __init__(self):
        super().__init__()
        self.vector = PlainVectorEnv(1)
