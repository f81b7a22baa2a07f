#include "opgrad/tools/onnx/onnx.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include <mutex>

#include "opgrad/python/src/named_arrays.h"
#include "opgrad/python/src/paths.h"
#include "opgrad/tools/onnx/read_model.h"
#include "opgrad/tools/onnx/runner.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;

OPGRAD_PYTHON_TYPE(ModelLike, "opgrad._typing.OnnxModel");

// A path, or else the bytes of a model.
struct Source {
  explicit Source(const nb::handle model) {
    if (nb::hasattr(model, "SerializeToString")) {
      bytes = nb::borrow<nb::bytes>(model.attr("SerializeToString")());
    } else if (PyBytes_Check(model.ptr())) {
      bytes = nb::borrow<nb::bytes>(model);
    } else {
      OPGRAD_REQUIRE(PyUnicode_Check(model.ptr()) || nb::hasattr(model, "__fspath__"),
                     "a model is a path, bytes or a ModelProto, not ", KindOf(model), ".");
      path = ToPath(model);
    }
    if (bytes) view = {bytes->c_str(), bytes->size()};
  }

  std::optional<nb::bytes> bytes;
  std::string_view view;
  std::string path;
};

std::pair<Program, Scope> FromOnnx(
    const ModelLike& model,
    const std::optional<std::map<std::string, std::vector<int64_t>>>& shapes,
    const std::optional<ValuesByName>& values, const std::vector<std::string>& freeze,
    const std::vector<std::string>& unfreeze) {
  ImportOptions options{.freeze = freeze, .unfreeze = unfreeze};
  if (shapes) options.shapes.insert(shapes->begin(), shapes->end());
  for (const auto& [name, value] : values ? ToDict(*values) : nb::dict()) {
    options.values[nb::str(name).c_str()] = CopyArray(value);
  }
  const Source source(model);
  const ImportedModel imported = ReleasingGil([&] {
    return source.bytes ? ImportOnnxBytes(source.view, options) : ImportOnnx(source.path, options);
  });
  return {imported.program, imported.scope};
}

// Lets Python's threads take turns on one runner.
class SharedRunner {
 public:
  SharedRunner(const ModelLike& model, std::optional<uint64_t> seed, int threads)
      : runner_(Make(Source(model), seed, threads)) {}

  const onnx::Runner& runner() const { return runner_; }

  std::vector<std::pair<NumpyArray, int>> Run(const ValuesByName& arrays) {
    std::vector<nb::object> owners;
    TensorsByName feeds;
    for (const auto& [name, value] : ToDict(arrays)) {
      const BorrowedArray array = BorrowArray(value);
      owners.push_back(array.owner);
      feeds[nb::str(name).c_str()] = array.tensor;
    }
    const std::vector<onnx::Array> outputs = ReleasingGil([&] {
      const std::lock_guard lock(mutex_);
      return runner_.Run(feeds);
    });
    std::vector<std::pair<NumpyArray, int>> results;
    for (const auto& [element, values] : outputs) {
      results.emplace_back(ToNumpy(values), static_cast<int>(element));
    }
    return results;
  }

 private:
  static onnx::Runner Make(const Source& source, std::optional<uint64_t> seed, int threads) {
    const nb::gil_scoped_release release;
    return onnx::Runner(source.bytes ? onnx::ParseModel(source.view) : onnx::ReadModel(source.path),
                        seed, {.threads = threads});
  }

  onnx::Runner runner_;
  std::mutex mutex_;
};

}  // namespace

void BindOnnx(nb::module_& module) {
  const std::vector<std::string> none;
  module.def("from_onnx", &FromOnnx, "model"_a, nb::kw_only(), "shapes"_a = nb::none(),
             "values"_a = nb::none(), "freeze"_a = none, "unfreeze"_a = none,
             "An ONNX model, from a path, bytes or a ModelProto, as a program and a scope with its "
             "weights. `shapes` replaces the shapes of inputs, and `values` makes inputs constant. "
             "Parameters that start with one of `freeze` are not trained, unless they start with a "
             "longer one of `unfreeze`, where a whole name also trains a scalar or a mask.");
  nb::class_<SharedRunner>(module, "OnnxRunner", "What opgrad.onnx_backend is made of.")
      .def(nb::init<const ModelLike&, std::optional<uint64_t>, int>(), "model"_a, "seed"_a.none(),
           "threads"_a)
      .def_prop_ro("input_names",
                   [](const SharedRunner& self) { return self.runner().input_names(); })
      .def_prop_ro("output_names",
                   [](const SharedRunner& self) { return self.runner().output_names(); })
      .def("run", &SharedRunner::Run, "feeds"_a, "Each output, with its TensorProto data type.");
  BindOnnxExport(module);
}

}  // namespace opgrad::python
