#include "opgrad/framework/io/tensor_file.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/gzip.h"
#include "opgrad/framework/io/idx.h"
#include "opgrad/framework/io/npy.h"
#include "opgrad/framework/io/npz.h"
#include "opgrad/framework/io/safetensors.h"
#include "opgrad/framework/io/tensor_set.h"

namespace opgrad {
namespace {

static_assert(kMaxIdxHeaderBytes <= kMaxNpyHeaderBytes);

bool IsArray(std::string_view start) { return IsNpy(start) || IsIdx(start); }

StoredArray ParseHeader(std::string_view start) {
  return IsNpy(start) ? ParseNpyHeader(start) : ParseIdxHeader(start);
}

// The header is read first and bounds the rest, so that a small file cannot fill the memory with
// what would be refused anyway.
Tensor DecodeGzipped(std::string_view bytes) {
  const std::string start = Gunzip(bytes, kMaxNpyHeaderBytes);
  OPGRAD_REQUIRE(IsArray(start), "it is gzip, but does not hold an IDX file or a .npy file.");
  const StoredArray array = ParseHeader(start);
  if (!CanWiden(array)) FailOnStoredType(TypeNameOf(array));
  const int64_t size = AddSizes(array.offset, array.bytes());
  OPGRAD_REQUIRE(size / kMostDeflated <= std::ssize(bytes), "it is truncated: ", array.type, " ",
                 array.shape, " cannot be compressed into ", bytes.size(), " bytes.");
  RequireMemory(MultiplySizes(size, 2), "uncompressing it");
  const std::string whole = Gunzip(bytes, size + 1);
  OPGRAD_REQUIRE(whole.size() <= size, "more bytes follow the data of shape ", array.shape, ".");
  return DecodeArray(array, std::ssize(whole), [&](int64_t offset, int64_t count, void* into) {
    whole.copy(static_cast<char*>(into), count, offset);
  });
}

Tensor OnlyTensor(const TensorSet& set) {
  const std::vector<std::string> names = set.Names();
  OPGRAD_REQUIRE(names.size() == 1, "it holds ", names.size(), " named tensors, not one.",
                 Suggest("", names));
  return set.Read(names).begin()->second;
}

}  // namespace

Tensor LoadTensor(const std::string& path) try {
  const InputFile file(path);
  const std::string start = file.Read(0, kMaxNpyHeaderBytes);
  OPGRAD_REQUIRE(!start.empty(), "it is empty.");
  // First, since safetensors starts with a length, which may spell another format's mark.
  if (IsTensorSet(start)) return OnlyTensor(OpenTensorSet(file));
  if (IsGzip(start)) return DecodeGzipped(file.Read(0, file.size()));
  OPGRAD_REQUIRE(IsArray(start), "it is not a .npy, .npz, safetensors or IDX file.");
  return DecodeArray(ParseHeader(start), file.size(), std::bind_front(&InputFile::ReadInto, &file));
} catch (...) {
  RethrowAt(StrCat("cannot read ", Quoted(path)));
}

void SaveTensor(const std::string& path, const Tensor& tensor) {
  OPGRAD_REQUIRE(tensor.defined(), "cannot write ", Quoted(path), ": the Tensor holds nothing.");
  OPGRAD_REQUIRE(!path.ends_with(".npz") && !path.ends_with(".safetensors"), "cannot write ",
                 Quoted(path), ": that format needs a name for the tensor. Use .npy.");
  OPGRAD_REQUIRE(!path.ends_with(".gz"), "cannot write ", Quoted(path),
                 ": opgrad does not compress. Use .npy.");
  WriteFileInPieces(path, {EncodeNpyHeader(tensor.type()), BytesOf(tensor.Packed())});
}

TensorsByName LoadTensors(const std::string& path, Metadata* metadata) try {
  const InputFile file(path);
  const TensorSet set = OpenTensorSet(file);
  TensorsByName tensors = set.Read(set.Names());
  if (metadata != nullptr) *metadata = set.metadata;
  return tensors;
} catch (...) {
  RethrowAt(StrCat("cannot read ", Quoted(path)));
}

Metadata LoadMetadata(const std::string& path) try {
  return OpenTensorSet(InputFile(path)).metadata;
} catch (...) {
  RethrowAt(StrCat("cannot read ", Quoted(path)));
}

void SaveTensors(const std::string& path, const TensorsByName& tensors, const Metadata& metadata) {
  if (path.ends_with(".safetensors")) return SaveSafetensors(path, tensors, metadata);
  OPGRAD_REQUIRE(path.ends_with(".npz"), "cannot write ", Quoted(path),
                 ": the name must end in .npz or .safetensors.");
  OPGRAD_REQUIRE(metadata.empty(), "cannot write ", Quoted(path),
                 ": .npz has no place for metadata. Use .safetensors.");
  SaveNpz(path, tensors);
}

}  // namespace opgrad
