from glob import glob

from setuptools import find_packages, setup

setup(
    name="toponav",
    version="0.1.0",
    description="Navigation for wheeled robots with a 2D lidar: no map needed.",
    maintainer="Toponav maintainers",
    maintainer_email="maintainers@users.noreply.toponav.example",
    license="Apache-2.0",
    python_requires=">=3.10",  # a robot has its ROS distribution's Python, and Humble's is 3.10
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"toponav.report": ["assets/*"], "toponav.ros": ["declarations/*/*/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/toponav"]),
        ("share/toponav", ["package.xml"]),
        ("share/toponav/launch", glob("launch/*.launch.py")),
        ("share/toponav/config", glob("config/*.*")),
        ("share/toponav/policies", glob("policies/*.onnx")),
        ("share/toponav/worlds", glob("worlds/*.*")),
    ],
    install_requires=[
        "lz4>=3.1",
        "mcap>=1.7",
        "numba>=0.57",
        "numpy>=1.21.5",
        "Pillow>=9.1",
        "pydantic>=2,<3",
        "PyYAML>=5.4",
        "rich>=13",
        "rosbags>=0.11",
        "scipy>=1.8",
        "typer>=0.16",
        "zstandard>=0.17",
    ],
    extras_require={
        # Not required, since it would overwrite a Jetson's own onnxruntime-gpu.
        "learned": ["onnxruntime>=1.12"],
        "sim": [
            "onnxruntime>=1.12; platform_machine != 'aarch64' and python_version < '3.15'",
            "plotly>=5",
            "pybullet>=3.2.6",
        ],
        "train": [
            "gymnasium>=1.1",
            "onnx>=1.16",
            "onnxruntime>=1.12",
            "plotly>=5",
            "pybullet>=3.2.6",
            "safetensors>=0.4",
            "sb3-contrib>=2.6",
            "stable-baselines3>=2.6",
            "tensorboardX>=2.6",
            "torch>=2.4",
        ],
        "cluster": ["ray[client]>=2.52"],
        # For machines with no ROS distribution: these would shadow an installed one.
        "ros": [
            "ros-rclpy[fastrtps]~=9.1",
            "ros-common-interfaces~=5.5",
            # What toponav.ros.interfaces generates code with.
            "ros-rosidl-generator-py",
            "ros-rosidl-generator-type-description",
            "ros-rosidl-typesupport-c",
            "ros-rosidl-typesupport-fastrtps-c",
            "ros-rosidl-typesupport-introspection-c",
        ],
        "dev": [
            "coverage",
            "scikit-image",
            "import-linter",
            "mcap-ros2-support",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["toponav = toponav.cli.main:main"]},
)
