#include "opgrad/framework/io/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/limits.h"

namespace opgrad {

bool IsGzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

std::string Gunzip(std::string_view bytes, int64_t most) {
  constexpr int kGzipWrapper = 16;
  constexpr int64_t kStep = 1 << 18;  // zlib counts in 32 bits.
  z_stream stream = {};
  OPGRAD_REQUIRE(inflateInit2(&stream, MAX_WBITS + kGzipWrapper) == Z_OK, "out of memory.");
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end_stream(&stream, inflateEnd);

  std::string contents;
  while (contents.size() < most) {
    const int64_t size = std::ssize(contents), offered = std::min(std::ssize(bytes), kStep);
    RequireMemory(size, "its uncompressed data");
    contents.resize(std::min(size + kStep, most));
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(contents.data() + size);
    stream.avail_out = contents.size() - size;
    const int status = inflate(&stream, Z_NO_FLUSH);
    bytes.remove_prefix(offered - stream.avail_in);
    contents.resize(contents.size() - stream.avail_out);
    if (status == Z_OK) continue;
    OPGRAD_REQUIRE(status != Z_BUF_ERROR, "its gzip data is truncated.");
    OPGRAD_REQUIRE(status == Z_STREAM_END, "its gzip data is damaged: ",
                   stream.msg != nullptr ? stream.msg : zError(status), ".");
    if (bytes.empty()) break;
    // Several gzip members in a row make one file.
    OPGRAD_REQUIRE(IsGzip(bytes), bytes.size(), " more bytes follow its gzip data.");
    inflateReset(&stream);
  }
  return contents;
}

}  // namespace opgrad
