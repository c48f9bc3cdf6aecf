import pytest

from toponav.ros.discovery import GOAL_STATUS, Endpoint, Graph, ambiguities, pick
from toponav.sensing.standard import ODOMETRY, SCAN
from toponav.settings import RobotSettings

TWIST = "geometry_msgs/msg/Twist"
JACKAL = "/j/sensors/lidar2d_0/scan /j/sensors/lidar2d_1/scan /j/platform/odom "
JACKAL += "/j/platform/odom/filtered /j/cmd_vel /j/platform/cmd_vel"


def graph(topics):
    names = topics.split()
    heard = {name: [Endpoint("base", TWIST)] for name in names if name.endswith("cmd_vel")}
    kinds = {name: SCAN if "scan" in name else ODOMETRY if "odom" in name else "" for name in names}
    return Graph({n: [Endpoint("driver", kinds[n])] for n in names if n not in heard}, heard)


@pytest.mark.parametrize(
    ("topics", "given", "expected"),
    [
        ("", {}, ("", "scan", "odom")),
        ("/scan /scan_raw /odom /wheel/odom", {}, ("", "scan", "odom")),
        ("/base_scan /drive/odom /cmd_vel", {}, ("", "base_scan", "drive/odom")),
        ("/front/scan /rear/scan /odom", {}, ("", "scan", "odom")),
        ("/rear/scan /odom", {"scan_topic": "front/scan"}, ("", "front/scan", "odom")),
        (JACKAL, {}, ("/j", "sensors/lidar2d_0/scan", "platform/odom/filtered")),
        # Nothing of another robot's is ever taken.
        (f"{JACKAL} /cmd_vel", {}, ("", "scan", "odom")),
        (f"{JACKAL} /odom", {}, ("", "scan", "odom")),
        (f"{JACKAL} /j/{GOAL_STATUS}", {}, ("", "scan", "odom")),
        (f"{JACKAL} /k/scan /k/odom /k/cmd_vel", {}, ("", "scan", "odom")),
        (JACKAL, {"namespace": "/"}, ("", "scan", "odom")),
        (JACKAL, {"namespace": "jj"}, ("/jj", "scan", "odom")),
        ("/odom /cmd_vel /k/scan /k/tf_static", {}, ("", "scan", "odom")),
    ],
)
def test_what_is_picked(topics, given, expected):
    found = pick(graph(topics), RobotSettings(**given))
    assert (found.namespace, found.scan_topic, found.odom_topic) == expected


@pytest.mark.parametrize(
    ("topics", "expected"),
    [
        ("/scan /rear/scan /odom /cmd_vel", []),
        ("/a/scan /b/scan /odom", ["choose --scan-topic /a/scan or --scan-topic /b/scan"]),
        (f"{JACKAL} /k/scan /k/odom /k/cmd_vel", ["choose --namespace /j or --namespace /k"]),
    ],
)
def test_an_ambiguity_is_named(topics, expected):
    assert list(ambiguities(graph(topics), RobotSettings())) == expected
