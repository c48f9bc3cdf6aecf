"""A client of Nav2's actions and services."""

from tests.support.ros import Peer  # first, since it provides the message packages

# isort: split
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav2_msgs import action
from rclpy.action import ActionClient

from toponav.geometry import Pose
from toponav.ros import convert


class Client(Peer):
    def __init__(self):
        super().__init__()
        self._clients = {}

    def call(self, kind, name, **fields):
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        self.wait(self._clients[name].service_is_ready)
        return self.result_of(self._clients[name].call_async(kind.Request(**fields)))

    def ask(self, kind, name, feedback=None, **fields):
        if name not in self._clients:
            self._clients[name] = ActionClient(self.node, kind, name)
        self.wait(self._clients[name].server_is_ready)
        note = None if feedback is None else lambda message: feedback.append(message.feedback)
        return self.result_of(self._clients[name].send_goal_async(kind.Goal(**fields), note))

    def end_of(self, handle):
        response = self.result_of(handle.get_result_async())
        return response.status, response.result

    def state_of(self, node):
        return self.call(GetState, f"{node}/get_state").current_state.label

    def change(self, stage, transition):
        name = f"toponav_{stage}/change_state"
        return self.call(ChangeState, name, transition=Transition(id=transition)).success


def at(x, y, yaw=0.0):
    return convert.to_map_pose(0.0, Pose(float(x), float(y), yaw))


def several(*poses):
    goals = action.NavigateThroughPoses.Goal().poses
    return type(goals)(goals=list(poses)) if hasattr(goals, "goals") else list(poses)
