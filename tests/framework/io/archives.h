// Compressed files, which opgrad reads but does not write.

#pragma once

#include <zlib.h>

#include <string>

#include "opgrad/framework/core/text.h"
#include "opgrad/framework/io/stored_array.h"

namespace opgrad {

// Bare deflate data, without zlib's two bytes of header and four of checksum.
inline std::string Deflate(std::string_view data) {
  uLongf size = compressBound(data.size());
  std::string packed(size, '\0');
  compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
            reinterpret_cast<const Bytef*>(data.data()), data.size(), Z_BEST_SPEED);
  return packed.substr(2, size - 6);
}

inline std::string Checksum(std::string_view data) {
  return EncodeLittleEndian(crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()),
                            4);
}

// One gzip member.
inline std::string Gzip(std::string_view data) {
  return StrCat(std::string_view("\x1f\x8b\x08\0\0\0\0\0\0\x03", 10), Deflate(data), Checksum(data),
                EncodeLittleEndian(data.size(), 4));
}

// A zip archive of one deflated member.
inline std::string DeflatedZip(std::string_view name, std::string_view data) {
  const auto number = EncodeLittleEndian;
  const std::string packed = Deflate(data);
  const std::string about =
      StrCat(number(20, 4), number(8, 6), Checksum(data), number(packed.size(), 4),
             number(data.size(), 4), number(name.size(), 4));
  const std::string member = StrCat("PK\3\4", about, name, packed);
  const std::string entry = StrCat("PK\1\2", number(20, 2), about, std::string(14, '\0'), name);
  return StrCat(member, entry, "PK\5\6", number(0, 4), number(1, 2), number(1, 2),
                number(entry.size(), 4), number(member.size(), 6));
}

}  // namespace opgrad
