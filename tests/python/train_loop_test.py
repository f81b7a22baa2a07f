"""og.train and `opgrad train`, as people use them."""

import contextlib
import json
import os
import pty
import random
import resource
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import opgrad as og

COMMAND = Path(og.__file__).parent / "bin" / "opgrad"
FASHION = "/usr/share/datasets/fashion-mnist"
TRAIN = "train model.pbtxt data.npz --loss=cross_entropy --batch_size=16 --threads=1"


def classifier():
    program = og.Program()
    hidden = og.layers.batch_norm(og.layers.linear(program.input("x", (-1, 4)), 16))
    return program, og.layers.linear(og.ops.dropout(og.ops.relu(hidden), p=0.2), 3).named("logits")


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Also in data.npz, beside model.pbtxt, in the current folder."""
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(150, 4))
    arrays = {"x": x, "label": x[:, :3].argmax(1)}
    np.savez("data.npz", **arrays)
    og.save_program("model.pbtxt", classifier()[0])
    return arrays


def start(words, **options):
    return subprocess.Popen([COMMAND, *words.split()], **{"stderr": subprocess.PIPE} | options)


def opgrad(words, status=0, **options):
    process = start(words, stdout=subprocess.PIPE, text=True, **options)
    output = "".join(process.communicate())
    assert process.returncode == status, output
    return output


def reports(path):
    """Without their times."""
    lines = map(json.loads, Path(path).read_text().splitlines())
    return [{key: line[key] for key in line if "second" not in key} for line in lines]


def saved_step(path):
    return json.loads(og.load_metadata(path)["opgrad.train"])["step"] if Path(path).exists() else -1


def wait_for_step(process, path, step):
    while process.poll() is None and saved_step(path) < step:
        time.sleep(0.001)


def assert_same_state(a, b):
    np.testing.assert_equal(og.load_tensors(a), og.load_tensors(b))


def test_a_hand_written_model_learns_fashion_mnist_and_predicts(root, data):
    images, labels = (f"{FASHION}/{{}}-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1"))
    model, arrays = root / "examples/classifier.pbtxt", f"image={images},label={labels}"
    opgrad(
        f"train {model} --data={arrays.format('train', 'train')} --loss=cross_entropy "
        f"--validation={arrays.format('t10k', 't10k')} --metrics=accuracy --optimizer=adam "
        "--learning_rate=0.003 --schedule=cosine --epochs=4 --checkpoint=c --log=log --threads=1"
    )
    accuracy = reports("log")[-1]["validation"]["accuracy"]
    assert accuracy >= 0.87
    opgrad(f"run {model} image={images.format('t10k')} --checkpoint=c --out=. --batch_size=128")
    right = np.load("class.npy") == og.load_tensor(labels.format("t10k"))
    assert right.mean() == pytest.approx(accuracy, abs=1e-6)


def test_fifty_kills_at_random_moments_change_no_bit(data):
    words = f"{TRAIN} --validation=0.2 --metrics=accuracy --epochs=150 --schedule=cosine"
    opgrad(f"{words} --checkpoint=whole --log=whole.log --curve=whole.svg")
    words += " --checkpoint=killed --log=killed.log --curve=killed.svg --progress=false"
    draw, steps = random.Random(0), [0]
    for _ in range(50):
        with start(f"{words} --checkpoint_steps=3") as process:
            wait_for_step(process, "killed", steps[-1] + draw.randrange(6))
            time.sleep(draw.uniform(0, 0.002))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        assert og.load_tensors("killed").keys() == og.load_tensors("whole").keys()
        steps.append(saved_step("killed"))
    assert steps == sorted(steps) and len(set(steps)) > 25
    opgrad(words)
    assert_same_state("killed", "whole")
    assert reports("killed.log") == reports("whole.log")
    assert Path("killed.svg").read_text() == Path("whole.svg").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_ends_the_command(data, number):
    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    process = start(f"{TRAIN} --epochs=99999999 --checkpoint=cut", preexec_fn=hear_ctrl_c)
    assert b"epoch 1, step 10: loss" in process.stderr.readline()
    process.send_signal(number)
    said = process.communicate()[1].decode()
    assert process.returncode == -number
    step = saved_step("cut")
    assert step >= 10 and f"Interrupted after step {step}" in said and "\r" not in said
    opgrad(f"{TRAIN} --steps={step} --checkpoint=whole")
    assert_same_state("cut", "whole")


def test_a_live_run_holds_its_checkpoint_and_a_killed_one_leaves_no_lock(data):
    words = f"{TRAIN} --checkpoint=run/c --progress=false"
    with start(f"{words} --epochs=99999999") as first:
        try:
            wait_for_step(first, "run/c", 0)
            said = opgrad(f"{words} --log=run/log", 1)
        finally:
            first.kill()
    assert 'another run is training with the checkpoint "run/c"' in said
    opgrad(words)
    assert os.listdir("run") == ["c"]


def test_a_terminal_gets_a_bar(data):
    ours, theirs = pty.openpty()
    words = f"{TRAIN} --steps=999999999 --report_steps=999999999 --checkpoint="
    with start(words, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = os.read(ours, 1000).decode()
        process.kill()
    os.close(ours)
    assert shown.startswith("\rstep ") and "[  " in shown and "rows/s" in shown and "left" in shown


def test_a_full_disk_keeps_the_last_checkpoint(data):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 2000, size + 2000))

    opgrad(f"{TRAIN} --checkpoint=c")
    size = Path("c").stat().st_size
    said = opgrad(
        f"{TRAIN} --checkpoint=c --epochs=50 --checkpoint_steps=10", 1, preexec_fn=limit_files
    )
    assert 'cannot write "c"' in said and 10 < saved_step("c") < 500
    opgrad(f"{TRAIN} --checkpoint=c --epochs=50")
    opgrad(f"{TRAIN} --checkpoint=whole --epochs=50")
    assert_same_state("c", "whole")


def test_the_command_and_python_train_alike(data):
    program, logits = classifier()
    label = program.input("label", (-1,), "int64")
    loss = og.ops.cross_entropy(logits, label, label_smoothing=0.1).named("loss")
    steps = og.count_steps(program, data, epochs=2, batch_size=16)
    rate = og.warm_up(5, og.cosine_decay(0.1, steps - 5))
    og.minimize(loss, og.Momentum(rate, nesterov=True, weight_decay=0.01), max_gradient_norm=0.5)
    scope = og.Scope()
    og.train(program, scope, loss, data, epochs=2, batch_size=16, threads=1, checkpoint="python")
    usual = "--epochs=2 --batch_size=16 --threads=1"
    opgrad(
        f"train model.pbtxt x=data.npz:x y=data.npz:label {usual} --checkpoint=flags --warm_up=5 "
        "--loss=cross_entropy(logits,y,label_smoothing=0.1) --schedule=cosine --learning_rate=0.1 "
        "--optimizer=momentum(nesterov=true,weight_decay=0.01) --max_gradient_norm=0.5"
    )
    assert_same_state("flags", "python")

    # A program that brings its own loss and optimizer also predicts without labels, in test mode.
    og.save_program("whole.pb", program)
    opgrad(f"train whole.pb data.npz {usual} --checkpoint=file")
    assert_same_state("file", "python")
    assert "own optimizer" in opgrad("train whole.pb data.npz --checkpoint= --optimizer=sgd", 1)
    said = opgrad("run whole.pb x=data.npz:x --checkpoint=file --out=out")
    assert said == "logits: float32 [150, 3] in out/logits.npy\n"
    x = data["x"].astype("float32")
    (expected,) = og.Executor(program.for_inference(), scope).run({"x": x}, [logits])
    np.testing.assert_array_equal(np.load("out/logits.npy"), expected)

    opgrad(f"{TRAIN} --init=python --checkpoint=tuned --epochs=0")
    tuned = og.load_tensors("tuned")
    np.testing.assert_array_equal(tuned["linear_0.w"], scope["linear_0.w"])
    assert not tuned["optimizer_0.linear_0.w.mean"].any()


def test_a_vector_of_targets_meets_a_column_of_predictions(data, program):
    og.layers.linear(program.input("x", (-1, 4)), 1, "line")
    og.save_program("line.pbtxt", program)
    np.save("y.npy", data["x"] @ [1, 2, 3, 4])
    opgrad(
        "train line.pbtxt x=data.npz:x y=y.npy --loss=mse_loss --optimizer=sgd "
        "--learning_rate=0.2 --steps=100 --checkpoint=c"
    )
    np.testing.assert_allclose(og.load_tensors("c")["line.w"][:, 0], [1, 2, 3, 4], atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--loss=cross_entropy", "--checkpoint=FILE"),
        ("--checkpoint=c", "say what to minimise"),
        ("--checkpoint=c --loss=cross_entropi", 'Did you mean "cross_entropy"?'),
        ("--checkpoint=c --loss=cross_entropy(logits,lable)", 'no variable "lable"'),
        ("--checkpoint=c --loss=cross_entropy(logits", "closing bracket"),
        ("--checkpoint=c --loss=cross_entropy --optimizer=adan", 'Did you mean "adam"?'),
        ("--checkpoint=c --loss=cross_entropy --optimizer=adam(beta=1)", 'no setting "beta"'),
        ("--checkpoint=c --loss=cross_entropy --validation=1.5", "must be a share"),
        ("--checkpoint=c --loss=cross_entropy --validation=x=data.npz:z", 'has no array "z"'),
        ("--checkpoint=c --loss=cross_entropy --batch_size=0", "at least 1"),
        ("--checkpoint=model.pbtxt --loss=cross_entropy", 'cannot load "model.pbtxt"'),
        ("--checkpoint=c --loss=cross_entropy --optimizer=sgd --learning_rate=1e38", "op "),
    ],
)
def test_the_command_names_a_mistake(data, flags, message):
    assert message in opgrad(f"train model.pbtxt data.npz --epochs=3 {flags}", 1)


def test_arrays_without_the_inputs_names_are_listed(data):
    np.savez("unnamed.npz", *data.values())
    message = opgrad("run model.pbtxt unnamed.npz", 1)
    assert "none of the arrays [arr_0, arr_1] has the name of an input: [x]" in message


@pytest.mark.parametrize(("name", "value"), [("validation", 0.1), ("metrics", ["loss"])])
def test_python_names_the_option_that_is_no_dict(data, name, value):
    program, loss = trainable()
    with pytest.raises(og.Error, match=f"{name} must be a dict"):
        og.train(program, og.Scope(), loss, data, **{name: value})


def test_check_finite_also_watches_the_validation(data):
    data["x"][7, 2] = np.inf
    np.savez("bad.npz", **data)
    words = f"{TRAIN} --validation=bad.npz --checkpoint="
    assert "nan" in opgrad(words)
    said = opgrad(f"{words} --check_finite", 1)
    assert "validation batch 1: " in said and '"x"' in said and "[7, 2]" in said


def trainable():
    program, logits = classifier()
    loss = og.ops.cross_entropy(logits, program.input("label", (-1,), "int64"))
    og.minimize(loss, og.Adam())
    return program, loss


def test_names_stay_text_in_the_log_and_the_curve(data):
    name = "</text><script>\"a\" & 'é'"
    program, loss = trainable()
    files = {"log": Path("a/log"), "curve": Path("b/loss.svg"), "progress": False}
    metrics = {name + "\n": loss, "nan": loss * np.nan}
    scope, loss = og.Scope(), loss.named(name + "\x01")
    result = og.train(program, scope, loss, data, validation=data, metrics=metrics, **files)
    (line,) = reports(files["log"])
    value = result.reports[0].validation["loss"]
    assert line["validation"] == {"loss": value, name + "\n": value, "nan": None}
    texts = [text.text for text in ElementTree.parse(files["curve"]).findall("{*}text")]
    assert texts[0].startswith(name) and {"training", "validation"} <= set(texts)


def test_a_callback_may_stop_raise_or_be_interrupted(data):
    program, loss = trainable()

    def train(on_report):
        return og.train(
            program, og.Scope(), loss, data, epochs=9, on_report=on_report, checkpoint="c"
        )

    assert train(lambda report: (loss + 1, report.epoch < 2)[1]).step == 4
    with pytest.raises(ZeroDivisionError):
        train(lambda _: 1 / 0)
    with contextlib.ExitStack() as undo, pytest.raises(KeyboardInterrupt):
        undo.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        train(lambda _: signal.raise_signal(signal.SIGINT))
    assert saved_step("c") == 7
