#include "opgrad/framework/io/program_file.h"
#include "opgrad/tools/cli/command.h"
#include "opgrad/tools/cli/restored.h"
#include "opgrad/tools/onnx/onnx.h"

DECLARE_string(fetch);

namespace opgrad::cli {
namespace {

int RunExport(const Invocation& invocation) {
  OPGRAD_REQUIRE(invocation.arguments.size() == 2,
                 "it takes a PROGRAM and the MODEL to write. See --help.");
  const Program program = LoadProgram(invocation.arguments[0]);
  const Vars outputs = VarsNamed(program, FLAGS_fetch);
  OPGRAD_REQUIRE(!outputs.empty(), "name the model's outputs with --fetch=NAME.");
  const Restored restored = Restore(program);
  ExportOnnx(invocation.arguments[1], restored.program, restored.scope, outputs);
  return 0;
}

const CommandRegistration kExport({
    .name = "export",
    .arguments = "PROGRAM MODEL --fetch=NAME",
    .summary = "Writes what run computes with the same flags as an ONNX model.",
    .example = "opgrad export model.pbtxt model.onnx --fetch=logits --checkpoint=model.safetensors",
    .flags = {"checkpoint", "fetch", "inference"},
    .run = RunExport,
});

}  // namespace
}  // namespace opgrad::cli
