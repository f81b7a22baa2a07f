#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opgrad/framework/io/open_file.h"

struct zip;
struct zip_file;

namespace opgrad {

bool IsZip(std::string_view start);

// Reads a zip archive whose members are stored or deflated.
class ZipReader {
 public:
  struct Member {
    std::string name;
    int64_t size;  // Uncompressed. It is no more than the archive's own size could give.
    uint64_t index;
  };

  // Reads one member from its start.
  class Stream {
   public:
    // An Error if the member ends first.
    void ReadInto(int64_t count, void* into) const;
    std::string Read(int64_t count) const;

    // An Error if more follows, or if what was read does not match the member's checksum.
    void ExpectEnd() const;

   private:
    friend class ZipReader;
    int64_t ReadSome(int64_t count, void* into) const;

    std::shared_ptr<zip_file> file_;
  };

  // `file` must outlive the reader, and the reader its streams.
  explicit ZipReader(const InputFile& file);
  ZipReader(const ZipReader&) = delete;
  ~ZipReader();

  // Without folders.
  std::vector<Member> Members() const;
  Stream Open(const Member& member) const;

 private:
  struct Source;

  std::unique_ptr<Source> source_;
  zip* archive_;
};

// A member to write: its name, and its contents in pieces.
using ZipMember = std::pair<std::string, std::vector<std::string_view>>;

// An archive that stores the members without compressing them, and has no dates of its own.
std::string EncodeZip(const std::vector<ZipMember>& members);

}  // namespace opgrad
