#include "opgrad/framework/io/npy.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// Reads the few Python literals that a header is made of.
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : rest_(text) {}

  bool Accept(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) FailExpecting(Quoted(token));
  }

  void ExpectEnd() {
    SkipSpace();
    if (!rest_.empty()) FailExpecting("the end");
  }

  // Calls read_item() for each item between the brackets. The last may have a comma too.
  template <typename ReadItem>
  void ReadList(std::string_view open, std::string_view close, ReadItem read_item) {
    Expect(open);
    while (!Accept(close)) {
      read_item();
      if (!Accept(",")) return Expect(close);
    }
  }

  std::string_view ReadString() {
    const std::string_view quote = Accept("\"") ? "\"" : "'";
    if (quote == "'") Expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    Expect(quote);
    return text;
  }

  bool ReadBool() {
    if (Accept("True")) return true;
    if (!Accept("False")) FailExpecting("True or False");
    return false;
  }

  int64_t ReadSize() {
    SkipSpace();
    int64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc() || size < 0) FailExpecting("a size from 0 to 2^63 - 1");
    rest_.remove_prefix(end - rest_.data());
    Accept("L");  // Python 2 marked long integers.
    return size;
  }

 private:
  void SkipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  [[noreturn]] void FailExpecting(std::string_view what) const {
    Fail("its header is malformed: expected ", what, " at ", Quoted(rest_.substr(0, 24)), ".");
  }

  std::string_view rest_;
};

// Reads a type string such as "<f4": a byte order, a kind and a size.
void ReadType(HeaderReader& reader, StoredArray& array) {
  constexpr std::pair<char, std::string_view> kOtherKinds[] = {
      {'c', "complex"}, {'O', "Python object"}, {'S', "string"},   {'U', "string"},
      {'V', "void"},    {'M', "datetime"},      {'m', "timedelta"}};
  if (reader.Accept("[")) FailOnStoredType("structured");
  const std::string_view whole = reader.ReadString();
  std::string_view text = whole;
  array.byte_order = text.starts_with('>') ? std::endian::big : std::endian::little;
  if (text.find_first_of("<>|=") == 0) text.remove_prefix(1);
  for (const auto& [kind, name] : kOtherKinds) {
    if (!text.starts_with(kind)) continue;
    array.foreign_type = name;
    return;
  }
  uint8_t size = 0;
  const char* end = text.data() + text.size();
  if (text.find_first_of("biuf") != 0 || std::from_chars(text.data() + 1, end, size).ptr != end ||
      size == 0) {
    FailOnStoredType(Quoted(whole.substr(0, 24)));
  }
  array.type = {static_cast<StoredType::Kind>(text[0]), size};
}

}  // namespace

bool IsNpy(std::string_view bytes) { return bytes.starts_with(kMagic); }

StoredArray ParseNpyHeader(std::string_view bytes) {
  StoredArray array{.offset = kMagic.size()};
  const auto take = [&](uint64_t count) {
    OPGRAD_REQUIRE(array.offset + count <= kMaxNpyHeaderBytes, "its header claims ", count,
                   " bytes, and the limit is 65535.");
    OPGRAD_REQUIRE(count <= bytes.size() - array.offset, "it is truncated inside its header.");
    return bytes.substr(std::exchange(array.offset, array.offset + count), count);
  };
  const uint8_t major = take(1)[0], minor = take(1)[0];
  OPGRAD_REQUIRE(major >= 1 && major <= 3 && minor == 0, "it is .npy version ", major, ".", minor,
                 ", and only 1.0 to 3.0 are known.");
  HeaderReader reader(take(DecodeUnsigned(take(major == 1 ? 2 : 4), std::endian::little)));

  std::set<std::string_view> unread = {"descr", "fortran_order", "shape"};
  reader.ReadList("{", "}", [&] {
    const std::string_view key = reader.ReadString();
    OPGRAD_REQUIRE(unread.erase(key) == 1, "its header has an unknown or repeated key, ",
                   Quoted(key.substr(0, 24)), ".");
    reader.Expect(":");
    if (key == "descr") {
      ReadType(reader, array);
    } else if (key == "fortran_order") {
      array.fortran_order = reader.ReadBool();
    } else {
      reader.ReadList("(", ")", [&] { array.shape.push_back(reader.ReadSize()); });
    }
  });
  reader.ExpectEnd();
  OPGRAD_REQUIRE(unread.empty(), "its header lacks ", Quoted(*unread.begin()), ".");
  return array;
}

std::string EncodeNpyHeader(const TensorType& tensor_type) {
  constexpr int64_t kDataAlignment = 64;
  constexpr int64_t kPrefixBytes = kMagic.size() + 4;  // Then a version and the header's length.
  const StoredType type = StoredTypeOf(tensor_type.dtype);
  const char order = type.size == 1 ? '|' : '<';
  std::vector<std::string> sizes;
  for (int64_t size : tensor_type.shape) sizes.push_back(StrCat(size));
  std::string header = StrCat("{'descr': '", std::string{order, type.kind}, type.size,
                              "', 'fortran_order': False, 'shape': (", Join(sizes),
                              tensor_type.shape.rank() == 1 ? "," : "", "), }");
  header.append(kDataAlignment - 1 - (kPrefixBytes + header.size()) % kDataAlignment, ' ');
  header += '\n';
  return StrCat(kMagic, std::string{1, 0}, EncodeLittleEndian(header.size(), 2), header);
}

}  // namespace opgrad
