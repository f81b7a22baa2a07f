#include "opgrad/framework/io/program_file.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/graph/composite.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/operator_file.h"
#include "opgrad/framework/io/text_format.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad {
namespace {

bool IsBinary(const std::string& path) { return path.ends_with(".pb"); }

// Returns use(desc, locator). A binary file has no lines, so its errors start with its path.
template <typename Use>
auto ReadDesc(const std::string& path, Use use) {
  const std::string contents = ReadFile(path);
  OPGRAD_REQUIRE(!contents.empty(), path, ": the file is empty.");
  ProgramDesc desc;
  if (!IsBinary(path)) return use(desc, ParseText(contents, path, desc));
  OPGRAD_REQUIRE(desc.ParseFromString(contents), path, ": it is not a binary program, or is cut ",
                 "short. A program in text format needs a name that does not end in .pb.");
  try {
    return use(desc, DescLocator());
  } catch (...) {
    RethrowAt(path);
  }
}

}  // namespace

Program ParseProgram(std::string_view text, std::string_view file) {
  ProgramDesc desc;
  const DescLocator locate = ParseText(text, file, desc);
  return FromDesc(desc, locate);
}

std::string ToString(const Program& program) { return PrintText(ToDesc(program)); }

Program LoadProgram(const std::string& path) {
  return ReadDesc(path, [](const ProgramDesc& desc, const DescLocator& locate) {
    return FromDesc(desc, locate);
  });
}

std::vector<const OpDef*> LoadOperators(const std::string& path) {
  if (!IsBinary(path) && !path.ends_with(".pbtxt")) return LoadPlugin(path);
  std::vector<const OpDef*> defs = ReadDesc(path, &RegisterComposites);
  OPGRAD_REQUIRE(!defs.empty(), path, ": it defines no operator.");
  return defs;
}

void SaveProgram(const std::string& path, const Program& program) {
  if (!IsBinary(path)) return WriteFile(path, ToString(program));
  std::string contents;
  OPGRAD_REQUIRE(ToDesc(program).SerializeToString(&contents), path,
                 ": the program is larger than the 2 GB that its format allows.");
  WriteFile(path, contents);
}

}  // namespace opgrad
