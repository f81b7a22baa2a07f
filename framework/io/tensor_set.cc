#include "opgrad/framework/io/tensor_set.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/io/idx.h"
#include "opgrad/framework/io/npy.h"
#include "opgrad/framework/io/npz.h"
#include "opgrad/framework/io/safetensors.h"
#include "opgrad/framework/io/zip.h"

namespace opgrad {
namespace {

template <typename Work>
auto AtTensor(const std::string& name, const Work& work) try {
  return work();
} catch (...) {
  RethrowAt(StrCat("tensor ", Quoted(name)));
}

}  // namespace

std::vector<std::string> TensorSet::Names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries) names.push_back(name);
  return names;
}

TensorsByName TensorSet::Read(const std::vector<std::string>& names) const {
  int64_t bytes = 0;
  for (const std::string& name : names) {
    const StoredArray& array = entries.at(name).array;
    AtTensor(name, [&] {
      bytes = AddSizes(bytes, TensorType{WidenedDType(array), array.shape}.bytes());
    });
  }
  RequireMemory(bytes, "reading it");
  TensorsByName tensors;
  for (const std::string& name : names) tensors[name] = AtTensor(name, entries.at(name).read);
  return tensors;
}

bool IsTensorSet(std::string_view start) { return IsZip(start) || IsSafetensors(start); }

TensorSet OpenTensorSet(const InputFile& file) {
  const std::string start = file.Read(0, 64);
  if (IsSafetensors(start)) return OpenSafetensors(file);
  if (IsZip(start)) return OpenNpz(file);
  OPGRAD_REQUIRE(!start.empty(), "it is empty.");
  OPGRAD_REQUIRE(!IsNpy(start) && !IsIdx(start),
                 "it holds one tensor without a name, and is neither .npz nor safetensors.");
  Fail("it is neither an .npz nor a safetensors file.");
}

TensorsByName PackedForWriting(const TensorsByName& tensors) {
  TensorsByName packed;
  for (const auto& [name, tensor] : tensors) {
    packed[name] = AtTensor(name, [&] { return tensor.Packed(); });
  }
  return packed;
}

}  // namespace opgrad
