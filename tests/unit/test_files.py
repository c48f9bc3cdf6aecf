import enum
import os
from typing import Literal

import numpy as np
import pydantic
import pytest
import yaml

from toponav.bags.place import check_place
from toponav.bags.reader import Bag
from toponav.errors import InputError
from toponav.files import MAX_YAML_BYTES, Model, read_yaml, validate
from toponav.mapping.remembered import read_memory


class Drive(enum.Enum):
    WHEELS = "wheels"
    SKID = "skid"


class Lidar(Model):
    range_m: float = pydantic.Field(gt=0)
    beams: int = 360


class Robot(Model):
    name: str
    shape: Literal["round", "square"] | None = None
    drive: Drive = Drive.WHEELS
    lidars: tuple[Lidar, ...] = ()


CLEAN = "name: Bo\nshape: round\ndrive: skid\nlidars:\n  - {range_m: 0.05, beams: 100}\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "mon été.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return validate(Robot, read_yaml(path, "robot"), str(path))

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.upper().replace("BO", "Bo"),
        CLEAN.replace("0.05", "5e-2").replace("100", "1E2"),
        CLEAN.replace("0.05", "'0.05'").replace("100", '"100"'),
        CLEAN.replace("0.05", "'5E-2'").replace("100", "'1e2'"),
        CLEAN.replace("0.05", "+.05").replace("100", "0100"),
        CLEAN.replace("range_m: 0.05", "<<: {range_m: 0.05, beams: 1}"),
        f"# café\n---\n{CLEAN}---\n",
    ],
)
def test_other_spellings_read_like_the_clean_file(load, text):
    lidars = [Lidar(range_m=0.05, beams=100)]
    assert load(text) == Robot(name="Bo", shape="round", drive=Drive.SKID, lidars=lidars)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
BAD = {
    "is empty": "",
    "file is empty": "# nothing\n",
    "not UTF-8": b"\x89PNG\xff\xfe",
    "control characters": b"name: \x00\x01",
    "not valid YAML: line": CLEAN[:-8],
    "too large": "#" * (MAX_YAML_BYTES + 1),
    "levels deep": "a: " + "[" * 30 + "]" * 30,
    "not valid YAML": "a: " + "[" * 100_000,
    "line 2: indent with spaces, not tabs": "lidars:\n\t- 1",
    "aliases expanded": BOMB,
    "characters, with aliases expanded": f"a: &a {'x' * 100_000}\nshape: [{'*a, ' * 30}]",
    "2,000,000 characters": f"a: &a {{? {'x' * 100_000}: 1}}\nlidars: [{'*a, ' * 30}]",
    "valid integer": "name: a\nlidars: [{range_m: 1, beams: '1.5e0'}]",
    "*a is not defined": "name: &a [*a]",
    "line 2: the key 'name' appears twice": "name: a\nNAME: b",
    "is not allowed": "name: !!python/object/apply:os.getpid []",
    "a key should be a word": "[a]: b",
    "<< takes one mapping": "<<: 3",
    "2 YAML documents": "name: a\n---\nname: b",
    "`key: value` lines": "- a",
    "name: is missing": "shape: round",
    "unknown key 'shap'; did you mean 'shape'?": "name: a\nshap: round",
    "unknown key 'zzz'; expected one of name, shape": "zzz: 1",
    "lidars[0]: unknown key 'range'; did you mean 'range_m'?": "name: a\nlidars: [{range: 1}]",
    "shape: should be 'round' or 'square' (got 'oval')": "name: a\nshape: oval",
    "lidars[0].range_m: should be greater than 0": "name: a\nlidars: [{range_m: -1}]",
    "finite number (got 'nan')": "name: a\nlidars: [{range_m: nan}]",
    "finite number (got inf)": "name: a\nlidars: [{range_m: 1e999}]",
    "(got '1:30')": "name: a\nlidars: [{range_m: 1:30}]",
    "range_m: should be a number, not true": "name: a\nlidars: [{range_m: true}]",
    "lidars[0]: should be `key: value` pairs": "name: a\nlidars: [3]",
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_gives_one_line_with_its_name_and_the_cause(load, cause):
    with pytest.raises(InputError) as caught:
        load(BAD[cause])
    (line,) = str(caught.value).splitlines()
    assert "mon été.yaml" in line and cause in line


def test_what_is_not_a_plain_file_is_refused_without_reading(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("absent", "does not exist"), (".", "a folder"), ("pipe", "pipe, not")):
        with pytest.raises(InputError, match=cause):
            read_yaml(tmp_path / name, "robot")


def test_models_are_frozen():
    with pytest.raises(pydantic.ValidationError, match="frozen"):
        Lidar(range_m=1.0).range_m = 2.0


def test_whatever_pyyaml_writes_is_read_back(tmp_path):
    rng = np.random.default_rng(0)

    def value(depth):
        kind = rng.integers(6 if depth < 4 else 4)
        if kind == 4:
            return [value(depth + 1) for _ in range(rng.integers(4))]
        if kind == 5:
            return {f"k{i}": value(depth + 1) for i in range(rng.integers(4))}
        word = ("1.5", "true", "", "é: x", None, False)[rng.integers(6)]
        real = float(rng.normal() * 10.0 ** rng.integers(-30, 30))
        return (int(rng.integers(-999, 999)), real, word, word)[kind]

    for flow in (True, False):
        data = {f"key{i}": value(0) for i in range(200)}
        (tmp_path / "a.yaml").write_text(yaml.safe_dump(data, default_flow_style=flow))
        assert read_yaml(tmp_path / "a.yaml", "test") == data


def test_damage_anywhere_gives_a_model_or_one_line(load):
    rng = np.random.default_rng(1)
    refused = 0
    for _ in range(400):
        damaged = bytearray(CLEAN.encode())
        for at in rng.integers(len(damaged), size=2):
            damaged[at] = rng.choice(list(b"[]{}&*!|>'\"%:,-?#\n\t\x00\xff 1e"))
        try:
            load(bytes(damaged))
        except InputError as error:
            refused += 1
            assert len(str(error).splitlines()) == 1
    assert refused > 200


@pytest.mark.parametrize("use", [check_place, Bag, read_memory])
def test_a_path_that_cannot_be_looked_up_is_not_taken_to_be_absent(tmp_path, use):
    with pytest.raises(InputError, match="File name too long"):
        use(tmp_path / ("x" * 300))
