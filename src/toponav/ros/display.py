"""The graph, its values and the route, for RViz. Nothing is built unless someone looks."""

from __future__ import annotations

import array
import math
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from nav_msgs.msg import Path
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from toponav.geometry import Pose
from toponav.mapping.graph import CLOSED, OPEN
from toponav.messages import Route, ValueQuery
from toponav.planning.planner import Planner
from toponav.ros import convert
from toponav.ros.poses import to_path

_EDGE_STYLES = (("open", OPEN, (0.35, 0.6, 0.9)), ("closed", CLOSED, (0.9, 0.3, 0.25)))
_VALUE_FIELDS = ("x", "y", "z", "seconds_to_goal")


class Display:
    def __init__(self, node: Any, planner: Planner) -> None:
        self._planner, self._note = planner, node.note
        self._router, self._whereabouts = planner.router, planner.whereabouts
        self._graph = node.create_publisher(MarkerArray, "toponav/graph", 1)
        self._values = node.create_publisher(PointCloud2, "toponav/values", 1)
        self._route = node.create_publisher(Path, "plan", 1)
        self._shown = (-1, 0)  # map version, viewers

    def show_route(self, route: Route) -> None:
        if self._route.get_subscription_count():
            yaw_rad = route.goal_yaw_rad if route.ends_at_goal else math.nan
            frame = self._whereabouts.frame
            self._route.publish(to_path(route.stamp_s, frame, route.points_map, yaw_rad))

    def show_graph(self, now_s: float) -> None:
        header, view = convert.header(now_s, self._whereabouts.frame), self._router.view
        shown, self._shown = self._shown, (view.version, self._graph.get_subscription_count())
        if self._shown[1] and self._shown != shown:
            self._graph.publish(MarkerArray(markers=self._edge_markers(header)))
        if self._values.get_subscription_count() and (trip := self._planner.trip) and trip.quest:
            self._note(ValueQuery(now_s, trip.targets[0]))
            self._values.publish(self._value_cloud(header, trip.targets[0]))

    def _edge_markers(self, header: Any) -> list[Any]:
        graph = self._router.view.graph
        points = [Point(x=x, y=y) for x, y in graph.node_xy.tolist()]
        markers = []
        for name, state, (r, g, b) in _EDGE_STYLES:
            edges = graph.edges[graph.edges["state"] == state]
            marker = Marker(header=header, ns=name, type=Marker.LINE_LIST)
            marker.action = Marker.ADD if len(edges) else Marker.DELETE
            marker.color, marker.scale.x = ColorRGBA(r=r, g=g, b=b, a=0.8), 0.015
            marker.points = [points[n] for n in np.column_stack((edges["a"], edges["b"])).flat]
            markers.append(marker)
        return markers

    def _value_cloud(self, header: Any, goal: Pose) -> Any:
        value_s, xy = self._router.values_s(goal), self._router.view.graph.node_xy
        rows = np.column_stack((xy, np.zeros(len(xy)), value_s))[np.isfinite(value_s)].astype("<f4")
        fields = [
            PointField(name=name, offset=4 * k, datatype=PointField.FLOAT32, count=1)
            for k, name in enumerate(_VALUE_FIELDS)
        ]
        size = {"height": 1, "width": len(rows), "point_step": 16, "row_step": rows.nbytes}
        data = array.array("B", rows.tobytes())
        return PointCloud2(header=header, fields=fields, data=data, is_dense=True, **size)
