"""Recordings: rosbag2 in MCAP or sqlite3, and ROS 1 bags. Nothing here needs ROS."""
