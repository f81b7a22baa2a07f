// NumPy's own C interface makes and reads an array in a fraction of the time that DLPack or the
// buffer protocol take, which matters to a step of a few microseconds.

#include "opgrad/python/src/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

namespace opgrad::python {
namespace {

// In the order of DType.
constexpr int kNumpyTypes[] = {NPY_FLOAT32, NPY_FLOAT64, NPY_INT32, NPY_INT64, NPY_UINT8, NPY_BOOL};

void ImportNumpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

PyArray_Descr* NewDescr(DType dtype) {
  ImportNumpy();
  return PyArray_DescrFromType(kNumpyTypes[static_cast<int>(dtype)]);
}

DType FromDescr(PyArray_Descr* descr) {
  for (DType dtype : kEveryDType) {
    if (descr->type_num == kNumpyTypes[static_cast<int>(dtype)]) return dtype;
  }
  if (descr->type_num == NPY_LONGLONG) return DType::kInt64;
  Fail("opgrad has no dtype ", nb::str(nb::handle(reinterpret_cast<PyObject*>(descr))).c_str(),
       ". Convert it to ", kAnyDType, ".");
}

nb::object CallNumpy(const char* function, nb::handle value, std::string_view wanted) {
  try {
    return nb::module_::import_("numpy").attr(function)(value);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    Fail(KindOf(value), " cannot be read as ", wanted, ": ", nb::str(error.value()).c_str());
  }
}

BorrowedArray BorrowNumpy(nb::object owner) {
  auto* array = reinterpret_cast<PyArrayObject*>(owner.ptr());
  TensorType type{FromDescr(PyArray_DESCR(array))};
  const int64_t element = SizeOf(type.dtype);
  Strides strides;
  bool readable = PyArray_ISNOTSWAPPED(array);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    type.shape.push_back(PyArray_DIM(array, axis));
    strides.push_back(PyArray_STRIDE(array, axis) / element);
    readable &= PyArray_STRIDE(array, axis) % element == 0;
  }
  if (!readable) return BorrowNumpy(owner.attr("astype")(ToNumpy(type.dtype), "C"));
  return {std::move(owner), Tensor::Wrap(type, PyArray_DATA(array), strides, false)};
}

}  // namespace

bool IsArray(nb::handle value) {
  ImportNumpy();
  return PyArray_Check(value.ptr()) || nb::hasattr(value, "__dlpack__");
}

BorrowedArray BorrowArray(nb::handle value, std::optional<DType> dtype) {
  ImportNumpy();
  if (PyArray_Check(value.ptr())) return BorrowNumpy(nb::borrow(value));
  if (IsArray(value)) return BorrowNumpy(CallNumpy("from_dlpack", value, "a DLPack array"));
  const nb::object converted = CallNumpy("asarray", value, "an array");
  OPGRAD_REQUIRE(PyArray_ISNUMBER(reinterpret_cast<PyArrayObject*>(converted.ptr())), KindOf(value),
                 " cannot be read as an array of numbers.");
  BorrowedArray array = BorrowNumpy(converted);
  if (dtype) array.tensor = array.tensor.Exactly(*dtype);
  return array;
}

NumpyArray ToNumpy(const Tensor& tensor) {
  auto kept = std::make_unique<Tensor>(tensor.writable() ? tensor.Packed() : tensor.Clone());
  nb::capsule owner(kept.get(), [](void* own) noexcept { delete static_cast<Tensor*>(own); });
  const Tensor& packed = *kept.release();
  PyArray_Descr* descr = NewDescr(packed.dtype());
  PyObject* array =
      PyArray_NewFromDescr(&PyArray_Type, descr, packed.rank(), packed.shape().begin(), nullptr,
                           packed.mutable_raw_data(), NPY_ARRAY_CARRAY, nullptr);
  if (array == nullptr) throw nb::python_error();
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array), owner.release().ptr());
  return nb::steal<NumpyArray>(array);
}

DType ToDType(nb::handle value) {
  if (nb::isinstance<nb::str>(value)) return ParseDType(nb::cast<std::string_view>(value));
  return FromDescr(reinterpret_cast<PyArray_Descr*>(CallNumpy("dtype", value, "a dtype").ptr()));
}

NumpyDType ToNumpy(DType dtype) {
  return nb::steal<NumpyDType>(reinterpret_cast<PyObject*>(NewDescr(dtype)));
}

nb::object AsNumber(nb::handle value) {
  ImportNumpy();
  nb::object plain =
      PyArray_IsScalar(value.ptr(), Generic) ? value.attr("item")() : nb::borrow(value);
  return PyLong_Check(plain.ptr()) || PyFloat_Check(plain.ptr()) ? plain : nb::object();
}

int64_t ToInteger(nb::handle value) {
  OPGRAD_REQUIRE(PyIndex_Check(value.ptr()), "an integer is needed, not ", KindOf(value), ".");
  int overflow = 0;
  const int64_t integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  OPGRAD_REQUIRE(overflow == 0, "an integer does not fit in 64 bits.");
  return integer;
}

}  // namespace opgrad::python
