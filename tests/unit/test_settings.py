import pytest

from toponav.errors import InputError
from toponav.settings import EvalSettings, ReplaySettings, RobotSettings, resolve


def by_ros(*words, **given):
    return resolve(RobotSettings, given, argv=["toponav", "--ros-args", *map(str, words)])


def params_file(folder, text):
    (folder / "params.yaml").write_text(text)
    return "--params-file", folder / "params.yaml"


def test_parameters_on_the_command_line_are_settings():
    settings = by_ros(
        *("-p", "patience_s:=9", "--param", "toponav_mapper:start:=[1.0, 2.0, 0.5]"),
        *("-p", "use_sim_time:=true", "-r", "scan:=front", "-p", "process_per_node:=true"),
    )
    assert (settings.patience_s, settings.start, settings.process_per_node) == (
        9,
        (1, 2, 0.5),
        True,
    )


def test_a_parameter_file_may_be_shared_with_other_nodes(tmp_path, caplog):
    text = """
        /**: {ros__parameters: {robot: jackal, patience_s: 1.0, max_beams: 60, scan_topc: a}}
        amcl: {ros__parameters: {scan_topic: theirs}}
        robot1: {toponav_planner: {ros__parameters: {patience_s: 2.0, map: ''}}}
    """
    settings = by_ros(*params_file(tmp_path, text))
    assert settings == RobotSettings(robot="jackal", patience_s=2)
    assert [record.getMessage().split(": ")[1] for record in caplog.records] == [
        "scan_topc is not a setting; did you mean 'scan_topic'?"
    ]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("patience:=1", "did you mean 'patience_s'"),
        ("patience_s:=-1", "patience_s: should be greater"),
        ("patience_s", "expected NAME:=VALUE"),
        ("amcl:patience_s:=1", "no node called 'amcl'"),
        ("robot:=jackal", "robot is given twice"),
        ("namespace:=a b", "expected a ROS name"),
    ],
)
def test_a_parameter_is_never_dropped_in_silence(word, message):
    with pytest.raises(InputError, match=message):
        by_ros("-p", word, robot="turtlebot4")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patience_s: 1", "must stand under a node's name"),
        ("toponav_guard: {ros__parameters: {speed: 1}}", "unknown parameter 'speed'"),
        (
            "toponav_guard: {ros__parameters: {patience_s: 1}}\n"
            "toponav_planner: {ros__parameters: {patience_s: 2}}",
            "patience_s has two values",
        ),
    ],
)
def test_a_mistaken_parameter_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        by_ros(*params_file(tmp_path, text))


@pytest.mark.parametrize(("given", "name"), [("", ""), ("/", ""), ("a", "/a"), ("/a/b1/", "/a/b1")])
def test_a_namespace_is_spelt_one_way(given, name):
    assert RobotSettings(namespace=given).namespace == name


def test_a_file_may_give_one_goal_bare_and_a_home_that_does_not_exist(tmp_path):
    (file := tmp_path / "run.yaml").write_text("goal: [3, 4]\nout: ~nobody_here/a\ntrips: '1e2'")
    settings = resolve(EvalSettings, {}, file, [])
    assert (settings.goal, settings.trips) == (((3, 4),), 100)
    assert settings.out == tmp_path / "~nobody_here/a"
    file.write_text("out: 2024")
    with pytest.raises(InputError, match=r"run\.yaml: out: should be a path; quote"):
        resolve(EvalSettings, {}, file, [])


def test_a_replays_file_and_parameters_need_not_name_the_bag(tmp_path):
    (file := tmp_path / "run.yaml").write_text("robot: jackal")
    argv = ["--ros-args", "-p", "patience_s:=9"]
    settings = resolve(ReplaySettings, {"bag": "run", "patience_s": "9"}, file, argv)
    assert settings == ReplaySettings(bag="run", robot="jackal", patience_s=9)
