#include <nanobind/stl/map.h>

#include "opgrad/framework/io/checkpoint.h"
#include "opgrad/framework/io/program_file.h"
#include "opgrad/python/src/access.h"
#include "opgrad/python/src/named_arrays.h"
#include "opgrad/python/src/paths.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;

OPGRAD_PYTHON_TYPE(TextByName, "collections.abc.Mapping[str, str]");

std::string ToText(nb::handle value, std::string_view what) {
  std::string text;
  OPGRAD_REQUIRE(nb::try_cast(value, text), what, " must be a str, not ", KindOf(value), ".");
  return text;
}

Metadata ToMetadata(const std::optional<TextByName>& given) {
  Metadata metadata;
  if (!given) return metadata;
  for (const auto& [key, value] : ToDict(*given)) {
    const std::string name = ToText(key, "a key of the metadata");
    metadata[name] = ToText(value, "the metadata " + Quoted(name));
  }
  return metadata;
}

// Returns work(path), without the GIL.
template <typename Work>
auto OnFile(const PathLike& path, const Work& work) {
  const std::string file = ToPath(path);
  return ReleasingGil([&] { return work(file); });
}

void SaveArrays(const PathLike& path, const ValuesByName& arrays,
                const std::optional<TextByName>& metadata) {
  std::vector<nb::object> owners;
  TensorsByName tensors;
  for (const auto& [key, value] : ToDict(arrays)) {
    const std::string name = ToText(key, "a tensor's name");
    try {
      const BorrowedArray array = BorrowArray(value);
      owners.push_back(array.owner);
      tensors[name] = array.tensor;
    } catch (const Error&) {
      RethrowAt("tensor " + Quoted(name));
    }
  }
  const Metadata notes = ToMetadata(metadata);
  OnFile(path, [&](const std::string& file) { SaveTensors(file, tensors, notes); });
}

void BindProgramFiles(nb::module_& module) {
  module.def(
      "parse_program", [](std::string_view text) { return ParseProgram(text); }, "text"_a,
      "Reads a program's text form.");
  module.def(
      "load_program", [](const PathLike& path) { return LoadProgram(ToPath(path)); }, "path"_a,
      "Reads the binary format from a path that ends in .pb, and else the text form.");
  module.def(
      "save_program",
      [](const PathLike& path, const Program& program) {
        const std::string file = ToPath(path);
        const Reading reading(program);
        SaveProgram(file, program);
      },
      "path"_a, "program"_a, "Writes what load_program reads.");
}

void BindTensorFiles(nb::module_& module) {
  module.def(
      "load_tensor", [](const PathLike& path) { return ToNumpy(OnFile(path, LoadTensor)); },
      "path"_a, "Reads .npy or IDX, with or without gzip, or a file of one named tensor.");
  module.def(
      "save_tensor",
      [](const PathLike& path, const ArrayLike& array) {
        const BorrowedArray borrowed = BorrowArray(array);
        OnFile(path, [&](const std::string& file) { SaveTensor(file, borrowed.tensor); });
      },
      "path"_a, "array"_a, "Writes .npy. The file appears whole or not at all.");
  module.def(
      "load_tensors",
      [](const PathLike& path) {
        return ToNumpy(OnFile(path, [](const std::string& file) { return LoadTensors(file); }));
      },
      "path"_a, "Reads .npz or safetensors. float16 and bfloat16 become float32.");
  module.def(
      "load_metadata", [](const PathLike& path) { return OnFile(path, LoadMetadata); }, "path"_a,
      "Reads the text that a safetensors file holds, and none of its tensors.");
  module.def("save_tensors", &SaveArrays, "path"_a, "arrays"_a, "metadata"_a = nb::none(),
             "Writes .npz or .safetensors, as the path ends. Only the latter holds metadata.");
}

void BindCheckpoints(nb::module_& module) {
  module.def(
      "save_checkpoint",
      [](const PathLike& path, const Scope& scope, const std::optional<TextByName>& metadata) {
        const Metadata notes = ToMetadata(metadata);
        OnFile(path, [&](const std::string& file) { SaveCheckpoint(file, scope, notes); });
      },
      "path"_a, "scope"_a, "metadata"_a = nb::none(),
      "Writes all state and the scope's step as safetensors. After a kill or on a full disk, the "
      "path holds the old checkpoint or the new.");
  module.def(
      "load_checkpoint",
      [](const PathLike& path, const Program& program, const Scope& scope, bool allow_missing,
         bool allow_extra) {
        const Reading reading(program);
        return OnFile(path, [&](const std::string& file) {
          return LoadCheckpoint(file, program, scope, {allow_missing, allow_extra});
        });
      },
      "path"_a, "program"_a, "scope"_a, nb::kw_only(), "allow_missing"_a = false,
      "allow_extra"_a = false,
      "Sets the program's state from a checkpoint, or any safetensors or .npz file, and returns "
      "its metadata. An error names every missing, extra or misshapen tensor, and changes "
      "nothing.");
}

}  // namespace

void BindFiles(nb::module_& module) {
  BindProgramFiles(module);
  BindTensorFiles(module);
  BindCheckpoints(module);
}

}  // namespace opgrad::python
