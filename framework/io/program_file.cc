#include "opgrad/framework/io/program_file.h"

#include <filesystem>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/graph/composite.h"
#include "opgrad/framework/io/binary_format.h"
#include "opgrad/framework/io/desc_limits.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/operator_file.h"
#include "opgrad/framework/io/text_format.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad {
namespace {

bool IsBinary(const std::string& path) { return path.ends_with(".pb"); }

bool HasLine(const Error& error, const std::string& file) {
  const std::string name = file.substr(file.rfind('/') + 1);
  return std::string_view(error.what()).find(name + ":") != std::string_view::npos;
}

// Returns use(desc, locator). Errors that have no line start with the file's name alone.
template <typename Use>
auto ReadDesc(std::string_view contents, bool binary, const std::string& file, Use use) try {
  ProgramDesc desc;
  DescLocator locate;
  try {
    binary ? ParseBinary(contents, desc) : void(locate = ParseText(contents, file, desc));
  } catch (const Error&) {
    RequireKnownVersion(desc);  // What a newer version added is no mistake in the file.
    throw;
  }
  return use(desc, locate);
} catch (const Error& error) {
  if (!binary && HasLine(error, file)) throw;
  RethrowAt(file);
} catch (...) {
  RethrowAt(file);
}

template <typename Use>
auto LoadDesc(const std::string& path, Use use) {
  const std::string contents = ReadFile(path, kMaxDescBytes);
  OPGRAD_REQUIRE(!contents.empty(), path, ": the file is empty.");
  // opgrad writes the version first, and its tag is a backspace.
  return ReadDesc(contents, IsBinary(path) || contents[0] == '\b', path, use);
}

Program ToProgram(const ProgramDesc& desc, const DescLocator& locate) {
  return FromDesc(desc, locate);
}

}  // namespace

Program ParseProgram(std::string_view text, std::string_view file) {
  return ReadDesc(text, false, std::string(file), ToProgram);
}

std::string ToString(const Program& program) { return PrintText(ToDesc(program)); }

Program LoadProgram(const std::string& path) try {
  return LoadDesc(path, ToProgram);
} catch (const Error&) {
  // ONNX's first field is a version too, so a model would pass for a program from the future.
  std::error_code ignored;
  OPGRAD_REQUIRE(!path.ends_with(".onnx") || !std::filesystem::exists(path, ignored), path,
                 ": an ONNX model is not a program. Convert it with `opgrad import`, ImportOnnx "
                 "or from_onnx.");
  throw;
}

std::vector<const OpDef*> LoadOperators(const std::string& path) {
  if (!IsBinary(path) && !path.ends_with(".pbtxt")) return LoadPlugin(path);
  std::vector<const OpDef*> defs = LoadDesc(path, &RegisterComposites);
  OPGRAD_REQUIRE(!defs.empty(), path, ": it defines no operator.");
  return defs;
}

void SaveProgram(const std::string& path, const Program& program) {
  std::string contents;
  try {
    const ProgramDesc desc = ToDesc(program);
    RequireUtf8(desc);
    RequireDescBytes(desc.ByteSizeLong());
    contents = IsBinary(path) ? desc.SerializeAsString() : PrintText(desc);
    RequireDescBytes(contents.size());
  } catch (...) {
    RethrowAt(StrCat("cannot write ", Quoted(path)));
  }
  WriteFile(path, contents);
}

}  // namespace opgrad
