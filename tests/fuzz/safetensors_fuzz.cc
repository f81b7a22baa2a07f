// safetensors, read as tensors and as a checkpoint.

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/checkpoint.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/tests/fuzz/fuzz.h"
#include "opgrad/tests/fuzz/sample_tensors.h"

namespace opgrad::fuzz {

// An input that starts with a brace is a header, a line break and the data. It gets its length
// here, so that a mutation may lengthen it.
void Use(std::string_view bytes) {
  std::string file(bytes);
  if (const size_t end = file.find('\n'); file.starts_with('{') && end != std::string::npos) {
    file.insert(0, EncodeLittleEndian(end + 1, 8));
  }
  const std::string path = AsFile(file);
  LoadTensors(path);

  static const Program program = [] {
    Program made;
    for (const auto& [name, tensor] : SampleTensors()) {
      made.State(name, tensor.shape(), {}, tensor.dtype());
    }
    return made;
  }();
  const Scope scope;
  try {
    LoadCheckpoint(path, program, scope, {.allow_missing = true, .allow_extra = true});
  } catch (const Error&) {
    if (!scope.Names().empty() || scope.step() != 0) Finding("a failed load changed the scope");
    throw;
  }
}

std::vector<std::string> Seeds() {
  const Scope scope;
  scope.SetAll(SampleTensors());
  const std::string path = ScratchPath("seed");
  SaveCheckpoint(path, scope, {{"note", "größe\n"}});
  std::vector<std::string> seeds = {ReadFile(path)};
  for (const char* dtype : {"F16", "BF16"}) {
    seeds.push_back(StrCat(R"({"__metadata__":{"opgrad.version":"1","opgrad.step":"7"},"float64":)",
                           R"({"dtype":")", dtype, R"(","shape":[],"data_offsets":[0,2]},"b":)",
                           R"({"dtype":"I8","shape":[1,3],"data_offsets":[2,5]}})", "\n12345"));
  }
  return seeds;
}

}  // namespace opgrad::fuzz
