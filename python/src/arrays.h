// Tensors and dtypes to and from NumPy's.

#pragma once

#include "opgrad/framework/core/tensor.h"
#include "opgrad/python/src/binding.h"

namespace opgrad::python {

OPGRAD_PYTHON_TYPE(ArrayLike, "opgrad._typing.ArrayLike");
OPGRAD_PYTHON_TYPE(NumpyArray, "opgrad._typing.Array");
OPGRAD_PYTHON_TYPE(DTypeLike, "opgrad._typing.DTypeLike");
OPGRAD_PYTHON_TYPE(NumpyDType, "opgrad._typing.DType");

// A tensor over the memory of a Python object. The tensor does not own it, so the library can drop
// its copies without the GIL.
struct BorrowedArray {
  nb::object owner;
  Tensor tensor;
};

// Whether `value` has a dtype of its own, which numbers and lists do not.
bool IsArray(nb::handle value);

// A NumPy or DLPack array is read where it lies. Numbers and lists take `dtype`, if it is given.
BorrowedArray BorrowArray(nb::handle value, std::optional<DType> dtype = {});

inline Tensor CopyArray(nb::handle value, std::optional<DType> dtype = {}) {
  return BorrowArray(value, dtype).tensor.Clone();
}

// Shares the elements of `tensor`, which must own them.
NumpyArray ToNumpy(const Tensor& tensor);

DType ToDType(nb::handle value);
NumpyDType ToNumpy(DType dtype);

// A bool, int or float for one of those or a NumPy scalar; else an invalid object.
nb::object AsNumber(nb::handle value);

// Takes an int, or anything else with __index__.
int64_t ToInteger(nb::handle value);

inline bool IsList(nb::handle value) {
  return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()) || PyRange_Check(value.ptr());
}

}  // namespace opgrad::python
