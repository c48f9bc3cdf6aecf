"""Trains a controller. Takes the options of `toponav train` as name:=value."""

from toponav.ros.launching import describe
from toponav.ros.layout import for_training
from toponav.settings import TrainSeeds


def generate_launch_description():
    return describe(TrainSeeds, for_training)
