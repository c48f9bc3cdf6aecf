from toponav.geometry import Pose
from toponav.messages import Goal, Report
from toponav.planning.planner import Planner
from toponav.planning.trip import NO_GOAL, own_goal_ids
from toponav.robot import load_robot
from toponav.settings import Settings


def test_the_end_of_a_turn_to_look_is_no_arrival_at_a_goal_that_came_without_an_id():
    planner = Planner(load_robot("turtlebot4").body, Settings())
    planner.take(Goal(1.0, next(own_goal_ids()), Pose(-5.0, 0.0)))
    planner.take(Report(1.0, NO_GOAL, "arrived", 0.0, 0.0))
    assert planner.step(1.0) == []
    assert planner.trip
