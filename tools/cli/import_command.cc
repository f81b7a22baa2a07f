#include <fmt/format.h>

#include <cmath>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/io/program_file.h"
#include "opgrad/framework/io/tensor_file.h"
#include "opgrad/tools/cli/call_argument.h"
#include "opgrad/tools/cli/command.h"
#include "opgrad/tools/onnx/onnx.h"

DEFINE_string(freeze, "",
              "Prefixes of the parameters that are not to be trained. --freeze= is all.");
DEFINE_string(shapes, "", "Shapes for inputs, as in pixels=-1x3x224x224.");
DEFINE_string(
    unfreeze, "",
    "Longer prefixes that are trained after all, and whole names of scalars or masks to train.");
DEFINE_string(weights_out, "",
              "A .safetensors or .npz file to hold the weights, in place of the program.");

namespace opgrad::cli {
namespace {

std::pair<std::string, Shape> NamedShape(const std::string& entry) {
  const size_t equals = entry.rfind('=');
  const std::optional<Shape> shape = ParseShape(entry.substr(equals + 1));
  OPGRAD_REQUIRE(equals != std::string::npos && shape, "--shapes holds ", Quoted(entry),
                 ". Write NAME=2x3, with -1 for any size.");
  return {entry.substr(0, equals), *shape};
}

// A run that forgets to load the weights then gives NaN, rather than numbers that look right.
void ForgetWeights(const Program& program) {
  for (VarNode& var : program.graph().vars) {
    if (var.init) var.init = std::make_shared<Init>(Init::Constant(NAN));
  }
}

int RunImport(const Invocation& invocation) {
  OPGRAD_REQUIRE(invocation.arguments.size() == 2,
                 "it takes a MODEL and the PROGRAM to write. See --help.");
  ImportOptions options{.freeze = SplitList(FLAGS_freeze), .unfreeze = SplitList(FLAGS_unfreeze)};
  if (FlagIsGiven("freeze") && FLAGS_freeze.empty()) options.freeze = {""};
  for (const std::string& entry : SplitList(FLAGS_shapes)) options.shapes.insert(NamedShape(entry));
  const ImportedModel model = ImportOnnx(invocation.arguments[0], options);
  if (!FLAGS_weights_out.empty()) {
    ForgetWeights(model.program);
    SaveTensors(FLAGS_weights_out, model.scope.GetAll());
  }
  SaveProgram(invocation.arguments[1], model.program);

  for (const Var& var : model.inputs)
    fmt::print("input {} {}\n", Quoted(var.name()), ToString(var.type()));
  for (const Var& var : model.outputs)
    fmt::print("output {} {}\n", Quoted(var.name()), ToString(var.type()));
  const Vars parameters = model.program.parameters();
  int64_t count = 0;
  for (const Var& parameter : parameters) count += parameter.shape().count();
  fmt::print("{} parameters hold {} values\n", parameters.size(), count);
  return 0;
}

const CommandRegistration kImport({
    .name = "import",
    .arguments = "MODEL PROGRAM",
    .summary = "Writes an ONNX model as a program, with its weights as the initial values.",
    .example = "opgrad import model.onnx model.pb --freeze= --unfreeze=head.",
    .flags = {"freeze", "shapes", "unfreeze", "weights_out"},
    .run = RunImport,
});

}  // namespace
}  // namespace opgrad::cli
