#include "opgrad/framework/io/tensor_file.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/gzip.h"
#include "opgrad/framework/io/idx.h"
#include "opgrad/framework/io/npy.h"

namespace opgrad {
namespace {

Tensor Decode(std::string_view bytes) {
  OPGRAD_REQUIRE(!bytes.empty(), "it is empty.");
  if (IsNpy(bytes)) return DecodeArray(ParseNpyHeader(bytes), bytes);
  if (IsIdx(bytes)) return DecodeArray(ParseIdxHeader(bytes), bytes);
  Fail("it is neither a .npy nor an IDX file.");
}

// The header is read first and bounds the rest, so that a small file cannot fill the memory with
// what would be refused anyway.
Tensor DecodeGzippedIdx(std::string_view bytes) {
  const std::string start = Gunzip(bytes, kMaxIdxHeaderBytes);
  OPGRAD_REQUIRE(IsIdx(start), "it is gzip, but does not hold an IDX file.");
  const StoredArray array = ParseIdxHeader(start);
  const int64_t size = AddSizes(array.offset, array.bytes());
  const std::string whole = Gunzip(bytes, AddSizes(size, 1));
  OPGRAD_REQUIRE(whole.size() <= size, "more bytes follow the data of shape ", array.shape, ".");
  return DecodeArray(array, whole);
}

}  // namespace

Tensor LoadTensor(const std::string& path) {
  const std::string bytes = ReadFile(path);
  try {
    return IsGzip(bytes) ? DecodeGzippedIdx(bytes) : Decode(bytes);
  } catch (...) {
    RethrowAt(StrCat("cannot read ", Quoted(path)));
  }
}

void SaveTensor(const std::string& path, const Tensor& tensor) {
  OPGRAD_REQUIRE(tensor.defined(), "cannot write ", Quoted(path), ": the Tensor holds nothing.");
  WriteFile(path, EncodeNpy(tensor));
}

}  // namespace opgrad
