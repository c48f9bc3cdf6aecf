"""A bag through the nodes. Takes the options of `toponav replay --live` as name:=value."""

from toponav.ros.launching import describe
from toponav.ros.layout import for_replay
from toponav.settings import ReplaySettings


def generate_launch_description():
    return describe(ReplaySettings, for_replay)
