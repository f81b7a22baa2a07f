#include <fmt/format.h>

#include <algorithm>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/io/program_file.h"
#include "opgrad/tools/cli/command.h"

DEFINE_string(
    loss, "",
    "The scalar variable to differentiate. train also takes an operator, such as cross_entropy.");
DEFINE_string(no_grad, "", "Variables that no gradient flows to or through.");
DEFINE_string(wrt, "",
              "The variables that get gradients; by default, float inputs and parameters.");

namespace opgrad::cli {
namespace {

Vars DefaultTargets(const Program& program, const Vars& no_grad) {
  Vars targets = program.inputs();
  for (const Var& parameter : program.parameters()) targets.push_back(parameter);
  std::erase_if(targets, [&](const Var& var) {
    return !IsFloat(var.dtype()) || var.stop_gradient() ||
           std::ranges::count(no_grad, var.id(), &Var::id) > 0;
  });
  return targets;
}

int RunGrad(const Invocation& invocation) {
  const Program program = LoadProgram(OnlyArgument(invocation, "PROGRAM"));
  OPGRAD_REQUIRE(!FLAGS_loss.empty(), "name the variable to differentiate with --loss=NAME.");
  const Vars no_grad = VarsNamed(program, FLAGS_no_grad);
  const Vars targets =
      FLAGS_wrt.empty() ? DefaultTargets(program, no_grad) : VarsNamed(program, FLAGS_wrt);
  Grad(program.var(FLAGS_loss), targets, {.no_grad_set = no_grad});
  fmt::print("{}", ToString(program));
  return 0;
}

const CommandRegistration kGrad({
    .name = "grad",
    .arguments = "PROGRAM --loss=NAME",
    .summary = "Prints a program with the backward ops that compute each NAME@GRAD.",
    .example = "opgrad grad model.pbtxt --loss=loss --no_grad=x,y > backward.pbtxt",
    .flags = {"loss", "no_grad", "wrt"},
    .run = RunGrad,
});

}  // namespace
}  // namespace opgrad::cli
