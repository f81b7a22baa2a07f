#include "opgrad/framework/io/safetensors.h"

#include <algorithm>
#include <tuple>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/safetensors_header.h"

namespace opgrad {
namespace {

constexpr int64_t kLengthBytes = 8;

// The tensors must fill the data exactly. Then a small file cannot claim the same bytes many times,
// and no bytes can hide between tensors.
void CheckOffsets(const SafetensorsHeader& header, int64_t data_bytes) {
  std::vector<std::tuple<int64_t, int64_t, std::string_view>> spans;
  for (const auto& [name, entry] : header.entries) {
    try {
      const StoredArray& array = entry.array;
      OPGRAD_REQUIRE(!array.foreign_type.empty() || entry.end - entry.begin == array.bytes(),
                     array.type, " ", array.shape, " takes ", array.bytes(),
                     " bytes, but its offsets are ", entry.begin, " and ", entry.end, ".");
      OPGRAD_REQUIRE(entry.begin <= entry.end, "it ends before it starts.");
    } catch (...) {
      RethrowAt(StrCat("tensor ", Quoted(name)));
    }
    spans.emplace_back(entry.begin, entry.end, name);
  }
  std::ranges::sort(spans);
  int64_t filled = 0;
  for (const auto& [begin, end, name] : spans) {
    OPGRAD_REQUIRE(begin == filled, "tensor ", Quoted(name), " starts at ", begin,
                   ", but the data before it ends at ", filled, ".");
    filled = end;
  }
  OPGRAD_REQUIRE(filled <= data_bytes, "it is truncated: its tensors take ", filled, " bytes, but ",
                 data_bytes, " follow the header.");
  OPGRAD_REQUIRE(filled == data_bytes, data_bytes - filled, " more bytes follow its last tensor.");
}

}  // namespace

// The format has no mark, only a length that is far below 2^32 and then a brace. In IDX those zeros
// would be an empty first axis, and gzip and zip never have a brace there.
bool IsSafetensors(std::string_view start) {
  return start.size() > kLengthBytes && start[kLengthBytes] == '{' &&
         DecodeUnsigned(start.substr(4, 4), std::endian::little) == 0;
}

TensorSet OpenSafetensors(const InputFile& file) {
  const auto length =
      static_cast<int64_t>(DecodeUnsigned(file.Read(0, kLengthBytes), std::endian::little));
  OPGRAD_REQUIRE(length <= kMaxSafetensorsHeaderBytes, "its header claims ", length,
                 " bytes, and the limit is ", kMaxSafetensorsHeaderBytes, ".");
  const int64_t data = kLengthBytes + length;
  OPGRAD_REQUIRE(data <= file.size(), "it is truncated inside its header.");
  SafetensorsHeader header = ParseSafetensorsHeader(file.Read(kLengthBytes, length));
  CheckOffsets(header, file.size() - data);

  TensorSet set{.metadata = std::move(header.metadata)};
  for (const auto& [name, entry] : header.entries) {
    StoredArray array = entry.array;
    array.offset = data + entry.begin;
    set.entries[name] = {array, [&file, array, end = data + entry.end] {
                           return DecodeArray(array, end,
                                              std::bind_front(&InputFile::ReadInto, &file));
                         }};
  }
  return set;
}

void SaveSafetensors(const std::string& path, const TensorsByName& tensors,
                     const Metadata& metadata) {
  TensorsByName packed;
  std::string start;
  std::vector<std::string_view> pieces(1);
  try {
    packed = PackedForWriting(tensors);
    SafetensorsHeader header{.metadata = metadata};
    int64_t filled = 0;
    // With the widest elements first, each tensor is aligned for a reader that maps the file.
    for (const int64_t size : {8, 4, 1}) {
      for (const auto& [name, tensor] : packed) {
        if (SizeOf(tensor.dtype()) != size) continue;
        header.entries[name] = {
            {StoredTypeOf(tensor.dtype()), tensor.shape()}, filled, filled + tensor.bytes()};
        filled += tensor.bytes();
        pieces.push_back(BytesOf(tensor));
      }
    }
    std::string json = ToJson(header);
    json.append(-json.size() % kLengthBytes, ' ');
    OPGRAD_REQUIRE(json.size() <= kMaxSafetensorsHeaderBytes, "its header would take ", json.size(),
                   " bytes, and the limit is ", kMaxSafetensorsHeaderBytes, ".");
    pieces[0] = start = EncodeLittleEndian(json.size(), kLengthBytes) + json;
  } catch (...) {
    RethrowAt(StrCat("cannot write ", Quoted(path)));
  }
  WriteFileInPieces(path, pieces);
}

}  // namespace opgrad
