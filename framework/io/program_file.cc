#include "opgrad/framework/io/program_file.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/text_format.h"

namespace opgrad {
namespace {

bool IsBinary(const std::string& path) { return path.ends_with(".pb"); }

}  // namespace

Program ParseProgram(std::string_view text, std::string_view file) {
  ProgramDesc desc;
  const DescLocator locate = ParseText(text, file, desc);
  return FromDesc(desc, locate);
}

std::string ToString(const Program& program) { return PrintText(ToDesc(program)); }

Program LoadProgram(const std::string& path) {
  const std::string contents = ReadFile(path);
  OPGRAD_REQUIRE(!contents.empty(), path, ": the file is empty.");
  if (!IsBinary(path)) return ParseProgram(contents, path);
  ProgramDesc desc;
  OPGRAD_REQUIRE(desc.ParseFromString(contents), path, ": it is not a binary program, or is cut ",
                 "short. A program in text format needs a name that does not end in .pb.");
  try {
    return FromDesc(desc);
  } catch (...) {
    RethrowAt(path);
  }
}

void SaveProgram(const std::string& path, const Program& program) {
  if (!IsBinary(path)) return WriteFile(path, ToString(program));
  std::string contents;
  OPGRAD_REQUIRE(ToDesc(program).SerializeToString(&contents), path,
                 ": the program is larger than the 2 GB that its format allows.");
  WriteFile(path, contents);
}

}  // namespace opgrad
