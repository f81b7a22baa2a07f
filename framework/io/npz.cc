#include "opgrad/framework/io/npz.h"

#include <algorithm>
#include <deque>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/npy.h"
#include "opgrad/framework/io/zip.h"

namespace opgrad {
namespace {

constexpr std::string_view kSuffix = ".npy";

TensorSet::Entry OpenMember(const std::shared_ptr<const ZipReader>& archive,
                            const ZipReader::Member& member) {
  const std::string start = archive->Open(member).Read(std::min(member.size, kMaxNpyHeaderBytes));
  OPGRAD_REQUIRE(IsNpy(start), "it is not a .npy file.",
                 member.name.ends_with("data.pkl")
                     ? " This archive looks like PyTorch's pickle; save the weights as safetensors."
                     : "");
  const StoredArray array = ParseNpyHeader(start);
  return {array, [archive, member, array] {
            const ZipReader::Stream stream = archive->Open(member);
            stream.Read(array.offset);
            Tensor tensor = DecodeArray(
                array, member.size,
                [&](int64_t, int64_t count, void* into) { stream.ReadInto(count, into); });
            stream.ExpectEnd();
            return tensor;
          }};
}

}  // namespace

TensorSet OpenNpz(const InputFile& file) {
  const auto archive = std::make_shared<const ZipReader>(file);
  TensorSet set;
  for (const ZipReader::Member& member : archive->Members()) {
    std::string name = member.name;
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    try {
      OPGRAD_REQUIRE(!set.entries.contains(name), "the archive names it twice.");
      set.entries[name] = OpenMember(archive, member);
    } catch (...) {
      RethrowAt(StrCat("tensor ", Quoted(name)));
    }
  }
  return set;
}

void SaveNpz(const std::string& path, const TensorsByName& tensors) {
  std::string bytes;
  try {
    const TensorsByName packed = PackedForWriting(tensors);
    std::deque<std::string> headers;
    std::vector<ZipMember> members;
    for (const auto& [name, tensor] : packed) {
      headers.push_back(EncodeNpyHeader(tensor.type()));
      members.push_back({StrCat(name, kSuffix), {headers.back(), BytesOf(tensor)}});
    }
    bytes = EncodeZip(members);
  } catch (...) {
    RethrowAt(StrCat("cannot write ", Quoted(path)));
  }
  WriteFile(path, bytes);
}

}  // namespace opgrad
