"""Pictures as Graphviz draws them. Run as a script, it redraws the one in the README."""

import json
import random
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import opgrad as og

DOCS = Path(__file__).resolve().parents[2] / "docs"
COMMAND = Path(og.__file__).parent / "bin" / "opgrad"

PRINTABLE_NAMES = ['a"b', "a\\", r"\N\G\l\n", "<b>x</b>", "&lt;&foo;&#0;", "]", "]]>", "größe 日本"]
ESCAPED_NAMES = {"a\nb": r"a\nb", "a\0b": r"a\x00b", "\x1b[0m": r"\x1b[0m", "\uffff": r"\uffff"}


def draw(dot):
    done = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert not done.stderr
    return done.stdout


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def mlp():
    program = og.Program()
    x = program.input("x", (-1, 784))
    label = program.input("label", (-1,), "int64")
    logits = og.layers.linear(og.ops.relu(og.layers.linear(x, 256, "fc0")), 10, "fc1")
    loss = og.ops.cross_entropy(logits.named("logits"), label).named("loss")
    og.minimize(loss, og.Adam(1e-3))
    return program


def test_the_readmes_picture_is_current():
    advice = "Run: build/venv/bin/python tests/python/show_test.py"
    dot = mlp().to_dot()
    assert (DOCS / "mlp.dot").read_text() == dot, advice
    assert sorted(texts((DOCS / "mlp.svg").read_bytes())) == sorted(texts(draw(dot))), advice


def test_a_file_gives_the_same_picture(tmp_path):
    og.save_program(tmp_path / "mlp.pb", mlp())
    assert og.load_program(tmp_path / "mlp.pb").to_dot() == mlp().to_dot()


def test_names_stay_text_in_a_picture(program):
    for name in [*PRINTABLE_NAMES, *ESCAPED_NAMES, "a" + "é" * 20000]:
        program.input(name, ())
    shown = texts(draw(program.to_dot()))
    assert {*PRINTABLE_NAMES, *ESCAPED_NAMES.values()} <= set(shown)
    assert f"a{'é' * 17}…{'é' * 18}" in shown


def test_names_stay_text_in_a_trace_and_a_plan(program, tmp_path):
    x = program.input("x", ())
    names = [*PRINTABLE_NAMES, *ESCAPED_NAMES]
    for i, name in enumerate(names):
        og.assign(program.state(f"s{i}", 0.0), (x + (i + 1)).named(name))
    og.save_program(tmp_path / "p.pbtxt", program)
    command = [COMMAND, "profile", "p.pbtxt", "x=1", "--seconds=0", "--trace=trace.json"]
    table = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout.decode()
    events = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    assert all(any(name in event["name"] for event in events) for name in names)
    for text in (table, og.Executor(program).describe_plan({x: ()})):
        assert all(shown in text for shown in [*PRINTABLE_NAMES, *ESCAPED_NAMES.values()])


@pytest.mark.parametrize("seed", range(6))
def test_graphviz_accepts_tangled_programs(program, seed):
    choose = random.Random(seed)
    values = [program.input(f"x{i}", (-1, 2)) for i in range(2)]
    weights = [program.parameter(f"w{i}", np.ones(2, "float32")) for i in range(3)]
    for step in range(12):
        values.append(og.ops.tanh(choose.choice(values[-3:]) * choose.choice(values + weights)))
        if step == 6:
            values += og.grad(og.ops.sum(values[-1]), values[:1])
    og.minimize(og.ops.sum(values[-1] * weights[0]), og.Adam(), max_gradient_norm=1.0)
    assert texts(draw(program.to_dot())).count("tanh") == 12


def test_lists_and_plans_without_data():
    program = mlp()
    assert "203,530 parameters in 4 tensors" in program.listing()
    executor = og.Executor(program)
    planned = executor.describe_plan({"x": (8, 784), "label": (8,)}, ["loss"])
    executor.run({"x": np.ones((8, 784), "float32"), "label": [0] * 8}, ["loss"])
    assert planned == executor.describe_last_plan()
    with pytest.raises(og.Error, match="a shape is a tuple of integers"):
        executor.describe_plan({"x": (8.5, 784)})


if __name__ == "__main__":
    (DOCS / "mlp.dot").write_text(mlp().to_dot())
    (DOCS / "mlp.svg").write_bytes(draw(mlp().to_dot()))
