"""Training on several ranks, which mpirun starts on this machine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import ranks_job

import opgrad as og

BUILD = Path(og.__file__).parents[2]
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader "
    "--mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0"
)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mpirun(ranks, *command, fails=False, **variables):
    words = [*MPIRUN.split(), "-n", str(ranks), *map(str, command)]
    env = os.environ | variables
    done = subprocess.run(words, capture_output=True, text=True, timeout=240, env=env, check=False)
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    return done.stdout + done.stderr


def job(ranks, *arguments, **options):
    return mpirun(ranks, sys.executable, ranks_job.__file__, *arguments, **options)


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_ranks_make_the_steps_of_one_process(ranks):
    assert job(ranks, "equals_one_process").count("done") == ranks


def test_a_checkpoint_resumes_with_any_number_of_ranks():
    for ranks, steps in [(3, 9), (1, 18), (2, 50)]:
        job(ranks, "resume", steps)
        assert json.loads(og.load_metadata("c")["opgrad.train"])["step"] == steps


def test_a_host_may_start_and_end_mpi_itself():
    assert job(2, "inside_an_mpi_host").count("done") == 2


@pytest.mark.parametrize(
    ("fault", "message", "saved_step"),
    [
        ("killed", "signal 9", 18),
        ("interrupted", "signal 15", 21),
        ("stuck", "has waited 3 seconds", 18),
        ("fails_and_lingers", "rank 1 failed: a Python function raised ZeroDivisionError", 18),
        ("not_finite", "step 2: the loss is NaN.\nOn rank 1, ", 1),
        ("checked", 'step 1: "w" is not finite.\nOn rank 0, op ', None),
        ("never_joins", "not every rank has joined", None),
        ("leaves_early", "rank 1 has ended", None),
        ("different_programs", "ranks 0 and 1 have different programs", None),
        ("different_data", "ranks 0 and 1 have different data", None),
    ],
)
def test_a_fault_ends_the_job_and_leaves_a_whole_checkpoint(fault, message, saved_step):
    patience = {"OPGRAD_RANK_TIMEOUT": "3"} if fault in ("stuck", "never_joins") else {}
    assert message in job(2, fault, fails=True, **patience)
    if saved_step is not None:
        assert json.loads(og.load_metadata("c")["opgrad.train"])["step"] == saved_step
        assert all(np.isfinite(value).all() for value in og.load_tensors("c").values())


@pytest.mark.parametrize(
    ("calls", "first", "second"),
    [
        ("all_reduce:2 all_reduce:3", "sums 2 float32 values", "sums 3"),
        ("all_reduce:2 all_reduce:8000", "sums 2 float32 values", "sums 8000"),
        ("all_reduce:100000 all_reduce:100001", "sums 100000 float32 values", "sums 100001"),
        ("all_reduce:8000 broadcast:8000", "sums 8000 float32 values", "broadcasts 8000"),
        ("broadcast:2000000 broadcast:99", "broadcasts 2000000 float32 values", "broadcasts 99"),
        ("all_gather:1,99 all_gather:1,2000000", "gathers 198 float32 values", "gathers 4000000"),
    ],
)
def test_different_calls_are_named_and_crash_no_rank(calls, first, second):
    said = job(2, "different_calls", *calls.split(), fails=True)
    assert re.search(f"rank 0 {first}.* where rank 1 {second} ", said), said
    assert "Process received signal" not in said and "exited on signal" not in said


def test_the_command_trains_a_saved_program_and_reports_once():
    og.save_program(
        "model.pbtxt", ranks_job.build(lambda m: ranks_job.batch_norm(m).named("loss"))[0]
    )
    np.savez("data.npz", **ranks_job.draw_data())
    words = [BUILD / "opgrad", "train", "model.pbtxt", "data.npz", "--steps=50", "--batch_size=16"]
    subprocess.run([*words, "--checkpoint=one"], check=True)
    assert mpirun(3, *words, "--checkpoint=three", "--log=log").count("step 50:") == 1
    ranks_job.assert_close(og.load_tensors("three"), og.load_tensors("one"), 1e-10)
    assert len(Path("log").read_text().splitlines()) == 13


def test_the_ranks_of_a_machine_divide_its_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    said = mpirun(2, sys.executable, "-c", "import opgrad; print(f'<{opgrad.world_threads()}>')")
    assert said.count(f"<{max(len(os.sched_getaffinity(0)) // 2, 1)}>") == 2


def test_the_library_does_not_link_mpi():
    linked = subprocess.check_output(["ldd", BUILD / "opgrad"], text=True)
    assert "libopgrad.so" in linked and "libmpi" not in linked


def test_the_transform_refuses_what_it_cannot_split():
    for op, loss in {
        "sqrt": lambda m: ranks_job.root_of_a_mean(m, gather=og.ops.identity),
        "norm": lambda m: og.ops.norm(m.logits(m.x)),
        "divide": lambda m: m.logits(m.x).sum() / m.logits(m.x).sum(),
    }.items():
        with pytest.raises(og.Error, match=rf"\({op}, made at .*all_gather"):
            og.data_parallel(ranks_job.build(loss)[0])
    m = ranks_job.Model()
    w = m.program.parameter("w", np.zeros((2, 3)))
    og.assign(w, m.x.mean(axis=0))
    with pytest.raises(og.Error, match="would drift apart"):
        og.data_parallel(m.program)
