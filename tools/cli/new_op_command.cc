#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "opgrad/framework/io/file.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/tools/cli/command.h"
#include "opgrad/version.h"

namespace opgrad::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kProject = R"(cmake_minimum_required(VERSION 3.22)
project(@NAME@ CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# The hint is the opgrad that wrote this file. CMAKE_PREFIX_PATH comes before it.
find_package(opgrad @VERSION@ REQUIRED HINTS [=[@PACKAGE@]=])

opgrad_add_plugin(@NAME@ @NAME@.cc)

enable_testing()
opgrad_check_operators(@NAME@ CASES cases.pbtxt)
)";

constexpr std::string_view kOperator = R"(#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/operators.h"

namespace {

using namespace opgrad;

// Shapes, dtypes, gradients of every order and the checks all follow from this record.
OPGRAD_REGISTER_OP(@NAME@)
    .Doc("x * tanh(scale * x), element by element.")
    .Input("X")
    .Output("Out")
    .Attr("scale", 1.0, "The slope inside tanh.")
    .Body([](const OpContext& op, Var x) { return x * Tanh(op.Float("scale") * x); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {0.761594, 0.0, 1.928055}}})
    .Sample({{"X", Draw({3, 4})}}, {{"scale", 0.5}});

}  // namespace
)";

constexpr std::string_view kCases =
    R"(# Tests that need no compiler. See opgrad/proto/testing.proto.

cases {
  name: "scale sets the slope"
  type: "@NAME@"
  inputs  { parameter: "X"   floats: [0, 2] }
  attrs   { name: "scale" f: 0.5 }
  outputs { parameter: "Out" floats: [0, 1.523188] }
  grads   { parameter: "X"   floats: [0, 1.181568] }
  check_second_order: true
}
)";

// The name is also that of a CMake target and of a library.
constexpr std::string_view kReserved[] = {
    "all",     "clean",          "depend",     "edit_cache",    "general",
    "debug",   "optimized",      "help",       "install",       "opgrad",
    "package", "package_source", "preinstall", "rebuild_cache", "test"};

void CheckName(const std::string& name) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  OPGRAD_REQUIRE(
      std::ranges::all_of(name, is_word) && std::islower(static_cast<unsigned char>(name[0])) != 0,
      "the name ", Quoted(name), " must be a lower-case letter followed by letters, ",
      "digits and underscores, such as my_op.");
  OPGRAD_REQUIRE(!name.ends_with(kGradOpSuffix), "a name that ends in ", kGradOpSuffix,
                 " is kept for the gradient of another operator. Choose another.");
  OPGRAD_REQUIRE(std::ranges::count(kReserved, name) == 0, Quoted(name),
                 " cannot be the name of a CMake target. Choose another, such as my_", name, ".");
  OPGRAD_REQUIRE(FindOp(name) == nullptr, "there is already an operator ", name,
                 ". Choose another name, such as my_", name, ".");
}

// The CMake package of the library that this process has loaded.
std::string PackageFolder() {
  Dl_info library{};
  OPGRAD_REQUIRE(dladdr(GetOp("add").location.file, &library) != 0, "cannot locate libopgrad.");
  return fs::canonical(library.dli_fname).parent_path() / "cmake" / "opgrad";
}

std::string Fill(std::string text, std::string_view key, std::string_view value) {
  for (size_t at = 0; (at = text.find(key, at)) != std::string::npos; at += value.size()) {
    text.replace(at, key.size(), value);
  }
  return text;
}

int RunNewOp(const Invocation& invocation) {
  const std::string& name = OnlyArgument(invocation, "NAME");
  CheckName(name);
  OPGRAD_REQUIRE(!fs::exists(fs::symlink_status(name)), Quoted(name),
                 " exists, and is left as it is. Remove it, or choose another name.");
  std::error_code error;
  OPGRAD_REQUIRE(fs::create_directory(name, error), "cannot make the folder ", Quoted(name), ": ",
                 error.message());
  const auto write = [&](const std::string& file, std::string_view pattern) {
    const std::string text =
        Fill(Fill(std::string(pattern), "@NAME@", name), "@VERSION@", OPGRAD_VERSION);
    WriteFile(fs::path(name) / file, Fill(text, "@PACKAGE@", PackageFolder()));
  };
  write("CMakeLists.txt", kProject);
  write(name + ".cc", kOperator);
  write("cases.pbtxt", kCases);
  fmt::print(
      "Wrote {0}/{0}.cc, with a project around it. To build and check it:\n\n"
      "  cd {0}\n"
      "  cmake -S . -B build && cmake --build build\n"
      "  opgrad check --plugin=build/lib{0}.so\n",
      name);
  return 0;
}

const CommandRegistration kNewOp({
    .name = "new-op",
    .arguments = "NAME",
    .summary = "Writes a new operator, as a small project in the folder NAME.",
    .example = "opgrad new-op my_op",
    .run = RunNewOp,
});

}  // namespace
}  // namespace opgrad::cli
