#include "opgrad/framework/registry/open_library.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "opgrad/framework/core/error.h"
#include "opgrad/version.h"

namespace opgrad {
namespace {

constexpr std::string_view kLibraryStem = "libopgrad.so.";

// What the loader would read of a shared library.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path)
      : file_(path, std::ios::binary), size_(std::filesystem::file_size(path)) {
    OPGRAD_REQUIRE(file_.is_open(), "it cannot be read.");
    const auto header = size_ < sizeof(ElfW(Ehdr)) ? ElfW(Ehdr){} : Read<ElfW(Ehdr)>(0);
    OPGRAD_REQUIRE(std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN &&
                       header.e_phentsize == sizeof(ElfW(Phdr)),
                   "it is not a shared library for this machine. Build one with the CMake ",
                   "function opgrad_add_plugin.");
    for (int i = 0; i < header.e_phnum; ++i) {
      segments_.push_back(Read<ElfW(Phdr)>(header.e_phoff + i * sizeof(ElfW(Phdr))));
      // The loader maps a segment unseen, and dies of a signal where the file ends too soon.
      RequireWithin(segments_.back().p_offset, segments_.back().p_filesz);
    }
  }

  std::vector<std::string> NeededLibraries() {
    uint64_t strings = 0;
    std::vector<uint64_t> needed;
    for (const ElfW(Phdr) & segment : segments_) {
      if (segment.p_type != PT_DYNAMIC) continue;
      for (uint64_t at = 0; at < segment.p_filesz; at += sizeof(ElfW(Dyn))) {
        const auto entry = Read<ElfW(Dyn)>(segment.p_offset + at);
        if (entry.d_tag == DT_STRTAB) strings = OffsetOf(entry.d_un.d_ptr);
        if (entry.d_tag == DT_NEEDED) needed.push_back(entry.d_un.d_val);
      }
    }
    std::vector<std::string> names;
    for (uint64_t name : needed)
      std::getline(file_.seekg(strings + name), names.emplace_back(), '\0');
    return names;
  }

 private:
  void RequireWithin(uint64_t offset, uint64_t bytes) const {
    OPGRAD_REQUIRE(bytes == 0 || (offset <= size_ && bytes <= size_ - offset),
                   "the file is cut short. Build or copy it again.");
  }

  template <typename T>
  T Read(uint64_t offset) {
    RequireWithin(offset, sizeof(T));
    T value{};
    file_.seekg(offset).read(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  uint64_t OffsetOf(uint64_t address) const {
    for (const ElfW(Phdr) & segment : segments_) {
      const uint64_t inside = address - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && inside < segment.p_filesz) return segment.p_offset + inside;
    }
    return size_;
  }

  std::ifstream file_;
  uint64_t size_;
  std::vector<ElfW(Phdr)> segments_;
};

[[noreturn]] void FailOnVersion(std::string_view evidence) {
  Fail("it was built for another version of opgrad. Rebuild it against ", OPGRAD_VERSION, ". (",
       evidence, ")");
}

}  // namespace

void* OpenLibrary(const std::string& path) {
  OPGRAD_REQUIRE(std::filesystem::is_regular_file(path), "there is no such file.");
  // If that other opgrad is still installed, dlopen would load it too, and protobuf would end the
  // process on meeting framework.proto a second time.
  constexpr std::string_view kVersion = OPGRAD_VERSION;
  const std::string ours = StrCat(kLibraryStem, kVersion.substr(0, kVersion.rfind('.')));
  for (const std::string& needed : ElfFile(path).NeededLibraries()) {
    if (needed.starts_with(kLibraryStem) && needed != ours)
      FailOnVersion("It needs " + needed + ".");
  }
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library != nullptr) return library;
  const std::string reason = dlerror();
  if (reason.find("undefined symbol: _ZN6opgrad") != std::string::npos ||
      reason.find(kLibraryStem) != std::string::npos) {
    FailOnVersion(reason);
  }
  Fail(reason);
}

}  // namespace opgrad
