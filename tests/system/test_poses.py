"""Reading clients' poses, and filling only the fields that a release has."""

import math
from itertools import pairwise

import numpy as np
import pytest
from nav2_msgs.action import NavigateToPose

from toponav.geometry import Pose
from toponav.messages import Location
from toponav.planning.whereabouts import Whereabouts
from toponav.ros import convert
from toponav.ros.actions import build
from toponav.ros.port import Frames
from toponav.ros.poses import Malformed, PoseReader, Refusal, to_path, to_stamped


def reader_after(*locations):
    whereabouts = Whereabouts(1.0)
    for location in locations:
        whereabouts.follow(location)
    return PoseReader(whereabouts, lambda: Frames(0.0, "odom", "base_link"))


def read(reader, frame):
    return reader.read([to_stamped(0.0, frame, Pose(1.0, 0.0, 0.0))])[0]


IN_A_PART = Location(0.0, Pose(10.0), Pose(12.0), 1, "", "part_1")


def test_in_a_new_part_every_frame_but_the_map_is_taken():
    reader = reader_after(IN_A_PART)
    assert [read(reader, frame).x for frame in ("part_1", "odom", "base_link")] == [1, 11, 13]
    with pytest.raises(Refusal, match="not yet joined to 'map'") as refusal:
        read(reader, "map")
    assert not isinstance(refusal.value, Malformed)


def test_once_joined_both_frames_are_taken():
    reader = reader_after(IN_A_PART, Location(0.1, Pose(30.0), Pose(32.0), 2, ""))
    assert [read(reader, frame).x for frame in ("map", "part_1")] == [1, 21]


def test_a_lost_robot_cannot_place_a_goal_relative_to_itself():
    with pytest.raises(Refusal, match="lost: no match"):
        read(reader_after(Location(0.0, Pose(), Pose(), 1, "no match")), "base_link")


def test_a_field_of_another_release_is_left_out():
    feedback = build(NavigateToPose.Feedback, distance_remaining=2.0, not_in_this_release=1)
    assert feedback.distance_remaining == 2


def test_a_long_path_keeps_its_ends_and_bends_in_fewer_poses():
    corners = [(0.0, 0.0), (300.3, 0.0), (300.3, 170.7), (211.1, 170.7)]
    legs = [np.linspace(a, b, round(10 * math.dist(a, b)) + 1)[1:] for a, b in pairwise(corners)]
    path = to_path(0.0, "map", np.vstack((corners[:1], *legs)), 1.0)
    poses = [convert.from_pose(stamped.pose) for stamped in path.poses]
    assert len(poses) < 520
    assert set(corners) <= {pose[:2] for pose in poses}
    assert (poses[0], poses[-1]) == ((0, 0, 0), pytest.approx((211.1, 170.7, 1.0)))
    assert len(to_path(0.0, "map", legs[0][:400], 1.0).poses) == 400
    assert to_path(0.0, "map", np.empty((0, 2)), math.nan).poses == []
