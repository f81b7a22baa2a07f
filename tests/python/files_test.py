"""opgrad's files against NumPy's and the safetensors package's own readers and writers."""

import gzip
import json
import struct
import zipfile

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import opgrad as og

DTYPES = ["float32", "float64", "int32", "int64", "uint8", "bool"]
WIDENED = {
    "float16": "float32",
    "int8": "int32",
    "int16": "int32",
    "uint16": "int32",
    "uint32": "int64",
}


def samples(dtypes):
    """Arrays of each dtype: a scalar, an empty one, and one longer than a piece of conversion."""
    rng = np.random.default_rng(0)
    return {
        f'größe/"{dtype}".{len(shape)}': np.array(rng.uniform(-9, 120, shape).clip(0), dtype)
        for dtype in dtypes
        for shape in [(), (2, 0), (3, 5, 1201)]
    }


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, array in expected.items():
        wide = array.astype(WIDENED.get(array.dtype.name, array.dtype.name))
        np.testing.assert_array_equal(actual[name], wide, strict=True)


def raw_safetensors(dtype, count, data, metadata=None):
    entry = {"dtype": dtype, "shape": [count], "data_offsets": [0, len(data)]}
    header = json.dumps({"x": entry, "__metadata__": metadata}).encode()
    return struct.pack("<Q", len(header)) + header + data


@pytest.mark.parametrize("arrays", [samples(DTYPES), {}], ids=["many", "none"])
def test_numpy_and_safetensors_read_what_opgrad_writes(tmp_path, arrays):
    strided = {name: np.array(array, order="F") for name, array in arrays.items()}
    og.save_tensors(tmp_path / "a.npz", strided)
    assert_same(np.load(tmp_path / "a.npz"), arrays)
    assert_same(og.load_tensors(tmp_path / "a.npz"), arrays)
    og.save_tensors(tmp_path / "a.safetensors", strided, {"note": 'a "b"\nä'})
    assert_same(safetensors.numpy.load_file(tmp_path / "a.safetensors"), arrays)
    with safetensors.safe_open(tmp_path / "a.safetensors", "numpy") as file:
        assert file.metadata() == {"note": 'a "b"\nä'}
    for array in strided.values():
        og.save_tensor(tmp_path / "a.npy", array)
        np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), array, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_reads_what_numpy_writes(tmp_path, save, order, byte_order):
    arrays = {
        name: array.astype(array.dtype.newbyteorder(byte_order), order=order)
        for name, array in samples([*DTYPES, *WIDENED]).items()
    }
    save(tmp_path / "a.npz", **arrays)
    assert_same(og.load_tensors(tmp_path / "a.npz"), arrays)
    path = tmp_path / "one"
    for name, array in arrays.items():
        with open(path, "wb") if save is np.savez else gzip.open(path, "wb", 1) as file:
            np.save(file, array)
        assert_same({name: og.load_tensor(path)}, {name: array})


def test_reads_what_safetensors_writes(tmp_path):
    arrays = samples([*DTYPES, *WIDENED])
    safetensors.numpy.save_file(arrays, tmp_path / "a", {"format": "pt"})
    assert_same(og.load_tensors(tmp_path / "a"), arrays)
    assert og.load_metadata(tmp_path / "a") == {"format": "pt"}


def test_widens_every_float16_and_bfloat16(tmp_path):
    bits = np.arange(2**16, dtype="<u2")
    exact = {
        "F16": bits.view("<f2").astype("float32"),
        "BF16": (bits.astype("<u4") << 16).view("<f4"),
    }
    for dtype, expected in exact.items():
        (tmp_path / "a").write_bytes(raw_safetensors(dtype, bits.size, bits.tobytes()))
        actual = og.load_tensor(tmp_path / "a")
        np.testing.assert_array_equal(actual, expected, strict=True)
        np.testing.assert_array_equal(np.signbit(actual), np.signbit(expected))


def test_the_same_tensors_give_the_same_bytes(tmp_path):
    og.save_tensors(tmp_path / "a.npz", {"x": [1.0]})
    assert zipfile.ZipFile(tmp_path / "a.npz").getinfo("x.npy").date_time == (1980, 1, 1, 0, 0, 0)


def test_a_checkpoint_is_plain_safetensors_and_resumes(tmp_path, program):
    w = program.parameter("w", np.ones(3, "float32"))
    og.minimize(og.ops.sum(og.ops.dropout(w) ** 2), og.Adam(learning_rate=0.1))
    first, path = og.Executor(program), tmp_path / "run.safetensors"
    first.run()
    og.save_checkpoint(path, first.scope, {"epoch": "1"})
    assert_same(safetensors.numpy.load_file(path), first.scope.get_all())

    second = og.Executor(program)
    assert og.load_checkpoint(path, program, second.scope) == {"epoch": "1"}
    for executor in [first, second] * 5:
        executor.run()
    assert_same(second.scope.get_all(), first.scope.get_all())


def test_partial_loading_is_explicit(tmp_path, program):
    program.parameter("w", np.zeros(2, "float32"))
    program.parameter("head", np.zeros(2, "float32"))
    path, scope = tmp_path / "weights.safetensors", og.Scope()
    safetensors.numpy.save_file({"w": np.ones(2, "float16"), "seen": np.ones(1, "uint64")}, path)
    with pytest.raises(og.Error, match='Missing from the file: "head"'):
        og.load_checkpoint(path, program, scope, allow_extra=True)
    with pytest.raises(og.Error, match='Extra in the file: "seen"'):
        og.load_checkpoint(path, program, scope, allow_missing=True)
    assert scope.names() == []
    og.load_checkpoint(path, program, scope, allow_missing=True, allow_extra=True)
    assert_same(scope.get_all(), {"w": np.ones(2, "float32")})


def test_a_tensor_of_a_foreign_type_can_be_left_out(tmp_path, program):
    program.parameter("w", np.zeros(2, "float32"))
    path, scope = tmp_path / "a.npz", og.Scope()
    np.savez(path, w=np.ones(2, "float32"), classes=np.array(["cat"]))
    og.load_checkpoint(path, program, scope, allow_extra=True)
    assert_same(scope.get_all(), {"w": np.ones(2, "float32")})
    np.savez(path, w=np.array(["a", "b"]))
    with pytest.raises(og.Error, match=r'"w" is string \[2\] in the file'):
        og.load_checkpoint(path, program, scope)


def test_a_newer_version_is_named_rather_than_its_new_dtypes(tmp_path, program):
    path = tmp_path / "a"
    path.write_bytes(raw_safetensors("F4", 2, b"1", {"opgrad.version": "2"}))
    with pytest.raises(og.Error, match="a checkpoint of version 2"):
        og.load_checkpoint(path, program, og.Scope())
    with pytest.raises(og.Error, match='tensor "x": no dtype holds its "F4" elements'):
        og.load_tensors(path)


def test_names_what_it_cannot_read_or_write(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, images=np.ones(2), names=np.array(["a"]))
    with pytest.raises(og.Error, match=r'tensor "names": no dtype holds its string elements'):
        og.load_tensors(path)
    np.savez(path, images=np.ones(2), labels=np.ones(2))
    with pytest.raises(og.Error, match=r'2 named tensors.*"images", "labels"'):
        og.load_tensor(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02")
    with pytest.raises(og.Error, match="PyTorch's pickle"):
        og.load_tensors(path)
    with pytest.raises(og.Error, match=r'tensor "z": opgrad has no dtype complex'):
        og.save_tensors(path, {"z": np.ones(1, complex)})
    with pytest.raises(og.Error, match="does not compress"):
        og.save_tensor(tmp_path / "a.npy.gz", np.ones(1))
    with pytest.raises(og.Error, match='the metadata "epoch" must be a str'):
        og.save_checkpoint(tmp_path / "a", og.Scope(), {"epoch": 1})


@pytest.mark.parametrize(("limit", "message"), [("8M", "limit of 8388608"), ("lots", "such as")])
def test_the_environment_sets_the_memory_limit(python, monkeypatch, limit, message):
    monkeypatch.setenv("OPGRAD_MAX_MEMORY", limit)
    code = """
import opgrad as og
program = og.Program()
program.parameter("w", og.Init.constant(0), shape=(2**22,))
try:
    og.Executor(program)
except og.Error as error:
    print(error)
"""
    assert message in python("-c", code)
