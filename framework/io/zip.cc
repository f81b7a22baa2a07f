#include "opgrad/framework/io/zip.h"

#include <zip.h>

#include <algorithm>
#include <tuple>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/gzip.h"

namespace opgrad {
namespace {

// An archive without members is this record alone, filled with zeros.
constexpr std::string_view kEndRecord = "PK\5\6";
constexpr int kEndRecordBytes = 22;

struct ZipError : zip_error_t {
  ZipError() { zip_error_init(this); }
  ZipError(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

[[noreturn]] void FailOnDamage(zip_error_t* error) {
  Fail("its zip data is damaged or cut short: ", zip_error_strerror(error), ".");
}

// Opens `source`, and takes it over.
zip_t* OpenArchive(zip_source_t* source, int flags, ZipError& error) {
  zip_t* archive = source == nullptr ? nullptr : zip_open_from_source(source, flags, &error);
  if (archive == nullptr) zip_source_free(source);
  return archive;
}

}  // namespace

bool IsZip(std::string_view start) {
  return start.starts_with("PK\3\4") || start.starts_with(kEndRecord);
}

// An InputFile as libzip wants it.
struct ZipReader::Source {
  static zip_int64_t Call(void* source, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    return static_cast<Source*>(source)->Do(command, data, size);
  }

  int64_t Do(zip_source_cmd_t command, void* data, uint64_t size) try {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_OPEN:
        return position = 0;
      case ZIP_SOURCE_TELL:
        return position;
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error, data, size);
      case ZIP_SOURCE_SEEK: {
        const int64_t to =
            zip_source_seek_compute_offset(position, file.size(), data, size, &error);
        if (to < 0) return -1;
        position = to;
        return 0;
      }
      case ZIP_SOURCE_READ: {
        const auto count = static_cast<int64_t>(std::min<uint64_t>(size, file.size() - position));
        file.ReadInto(position, count, data);
        position += count;
        return count;
      }
      case ZIP_SOURCE_STAT: {
        auto* status = static_cast<zip_stat_t*>(data);
        status->size = file.size();
        status->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      }
      default:
        return 0;
    }
  } catch (...) {  // An exception must not pass through C.
    zip_error_set(&error, ZIP_ER_READ, EIO);
    return -1;
  }

  const InputFile& file;
  int64_t position = 0;
  ZipError error;
};

ZipReader::ZipReader(const InputFile& file) : source_(new Source{file}) {
  ZipError error;
  archive_ = OpenArchive(zip_source_function_create(Source::Call, source_.get(), &error),
                         ZIP_RDONLY, error);
  if (archive_ == nullptr) FailOnDamage(&error);
}

ZipReader::~ZipReader() { zip_discard(archive_); }

std::vector<ZipReader::Member> ZipReader::Members() const {
  std::vector<Member> members;
  uint64_t unclaimed = source_->file.size();
  for (int64_t index = 0, count = zip_get_num_entries(archive_, 0); index < count; ++index) {
    zip_stat_t status;
    if (zip_stat_index(archive_, index, 0, &status) != 0) FailOnDamage(zip_get_error(archive_));
    const std::string name = status.name;
    if (name.ends_with('/')) continue;
    const bool stored = status.comp_method == ZIP_CM_STORE;
    OPGRAD_REQUIRE(stored || status.comp_method == ZIP_CM_DEFLATE, "its member ", Quoted(name),
                   " is compressed by zip's method ", status.comp_method, ". Use deflate.");
    OPGRAD_REQUIRE(status.comp_size <= unclaimed &&
                       status.size / (stored ? 1 : kMostDeflated) <= status.comp_size,
                   "its member ", Quoted(name), " claims more bytes than the archive has.");
    unclaimed -= status.comp_size;
    members.push_back({name, static_cast<int64_t>(status.size), static_cast<uint64_t>(index)});
  }
  return members;
}

ZipReader::Stream ZipReader::Open(const Member& member) const {
  zip_file_t* file = zip_fopen_index(archive_, member.index, 0);
  if (file == nullptr) FailOnDamage(zip_get_error(archive_));
  Stream stream;
  stream.file_.reset(file, zip_fclose);
  return stream;
}

int64_t ZipReader::Stream::ReadSome(int64_t count, void* into) const {
  constexpr int64_t kStep = 1 << 20;  // The checksum then finds the bytes in the cache.
  const int64_t got = zip_fread(file_.get(), into, std::min(count, kStep));
  if (got < 0) FailOnDamage(zip_file_get_error(file_.get()));
  return got;
}

void ZipReader::Stream::ReadInto(int64_t count, void* into) const {
  for (int64_t done = 0; done < count;) {
    const int64_t got = ReadSome(count - done, static_cast<char*>(into) + done);
    OPGRAD_REQUIRE(got > 0, "it is shorter than the archive says.");
    done += got;
  }
}

std::string ZipReader::Stream::Read(int64_t count) const {
  std::string bytes(count, '\0');
  ReadInto(count, bytes.data());
  return bytes;
}

void ZipReader::Stream::ExpectEnd() const {
  char more = 0;
  OPGRAD_REQUIRE(ReadSome(1, &more) == 0, "it is longer than the archive says.");
}

std::string EncodeZip(const std::vector<ZipMember>& members) {
  if (members.empty()) return std::string(kEndRecord).append(kEndRecordBytes - 4, '\0');
  ZipError error;
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> output(
      zip_source_buffer_create(nullptr, 0, 0, &error), zip_source_free);
  if (output) zip_source_keep(output.get());
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(OpenArchive(output.get(), ZIP_TRUNCATE, error),
                                                   zip_discard);
  OPGRAD_REQUIRE(archive != nullptr, zip_error_strerror(&error), ".");

  for (const auto& [name, pieces] : members) {
    constexpr uint16_t kFirstDayOf1980 = 1 << 5 | 1;  // Zip's earliest date.
    OPGRAD_REQUIRE(name.find('\0') == std::string::npos && name.size() <= UINT16_MAX,
                   "zip cannot hold the name ", Quoted(name.substr(0, 80)), ".");
    std::vector<zip_buffer_fragment_t> fragments;
    for (std::string_view piece : pieces) {
      auto* data = reinterpret_cast<zip_uint8_t*>(const_cast<char*>(piece.data()));
      fragments.push_back({data, piece.size()});
    }
    zip_source_t* source =
        zip_source_buffer_fragment(archive.get(), fragments.data(), fragments.size(), 0);
    const int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    OPGRAD_REQUIRE(index >= 0 &&
                       zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
                       zip_file_set_dostime(archive.get(), index, 0, kFirstDayOf1980, 0) == 0,
                   "zip cannot hold ", Quoted(name), ": ", zip_strerror(archive.get()), ".");
  }
  OPGRAD_REQUIRE(zip_close(archive.get()) == 0, zip_strerror(archive.get()), ".");
  std::ignore = archive.release();  // Closing has freed it.

  zip_stat_t status;
  OPGRAD_REQUIRE(zip_source_stat(output.get(), &status) == 0 && zip_source_open(output.get()) == 0,
                 zip_error_strerror(zip_source_error(output.get())), ".");
  std::string bytes(status.size, '\0');
  OPGRAD_REQUIRE(zip_source_read(output.get(), bytes.data(), bytes.size()) == std::ssize(bytes),
                 zip_error_strerror(zip_source_error(output.get())), ".");
  return bytes;
}

}  // namespace opgrad
