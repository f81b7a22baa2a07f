#include "opgrad/tools/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/open_file.h"

namespace opgrad::onnx {
namespace {

namespace fs = std::filesystem;

fs::path Resolved(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::canonical(path, error);
  if (error) FailOnSystemError(error.value());
  return resolved;
}

bool IsWithin(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

fs::path Locate(const std::string& model_path, const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  OPGRAD_REQUIRE(!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
                     location.find('\0') == std::string::npos,
                 "it must be a relative path within the model's folder.");
  const fs::path folder = Resolved(fs::absolute(model_path).parent_path());
  fs::path file = Resolved(folder / relative);
  // A download cache makes the model and its data links to files that lie side by side elsewhere.
  OPGRAD_REQUIRE(IsWithin(file, folder) || file.parent_path() == Resolved(model_path).parent_path(),
                 "it is a link that leads out of the model's folder.");
  OPGRAD_REQUIRE(fs::is_regular_file(file), "it is not a regular file.");
  return file;
}

int64_t ByteCount(const std::map<std::string, std::string>& entries, const std::string& key,
                  int64_t absent) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return absent;
  const std::string& text = entry->second;
  int64_t count = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  OPGRAD_REQUIRE(count >= 0 && end == text.data() + text.size(), "its ", key, " is ", Quoted(text),
                 ", which is not a number of bytes.");
  return count;
}

}  // namespace

Tensor ReadExternalData(const std::string& model_path,
                        const std::map<std::string, std::string>& entries, StoredArray array) {
  OPGRAD_REQUIRE(entries.contains("location"), "its external data has no location.");
  const std::string& location = entries.at("location");
  try {
    OPGRAD_REQUIRE(!model_path.empty(), "a model in memory has no folder. Import it by its path.");
    const InputFile file(Locate(model_path, location));
    array.offset = ByteCount(entries, "offset", 0);
    const int64_t length = ByteCount(entries, "length", array.bytes());
    OPGRAD_REQUIRE(length == array.bytes(), "its length is ", length, ", but ", array.type, " ",
                   array.shape, " takes ", array.bytes(), " bytes.");
    OPGRAD_REQUIRE(length <= file.size() - array.offset, "it is truncated: it has ", file.size(),
                   " bytes, but ", length, " are needed from offset ", array.offset, ".");
    return DecodeArray(array, array.offset + length, [&](int64_t at, int64_t count, void* into) {
      file.ReadInto(at, count, into);
    });
  } catch (...) {
    RethrowAt("the external data " + Quoted(location));
  }
}

}  // namespace opgrad::onnx
