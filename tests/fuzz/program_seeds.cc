#include "opgrad/tests/fuzz/program_seeds.h"

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/testing/realize.h"
#include "opgrad/framework/testing/samples.h"
#include "opgrad/opgrad.h"

namespace opgrad::fuzz {
namespace {

constexpr std::string_view kComposites = R"(
vars { name: "x" shape: [-1, 4] }
operators {
  type: "halves"
  inputs { name: "X" duplicable: true }
  outputs { name: "Out" duplicable: true }
  attrs { name: "scale" default_value { f: 2 } min: 0 }
  attrs { name: "axis" type: "int list" default_value { ints: [1] } }
  body { type: "size_of" inputs { parameter: "X" arguments: "X[0]" }
         outputs { parameter: "Out" arguments: "n" } attrs { name: "axis" i: 1 } }
  body { type: "floor_divide" inputs { parameter: "X" arguments: "n" }
         inputs { parameter: "Y" arguments: "2" } outputs { parameter: "Out" arguments: "half" } }
  body { type: "multiply" inputs { parameter: "X" arguments: "X[-1]" }
         inputs { parameter: "Y" arguments: "scale" } outputs { parameter: "Out" arguments: "y" } }
  body { type: "dropout" inputs { parameter: "X" arguments: "y" }
         outputs { parameter: "Out" arguments: "z" } }
  body { type: "split" inputs { parameter: "X" arguments: "z" }
         outputs { parameter: "Out" arguments: "Out" }
         attrs { name: "sizes" arguments: ["half", "half"] } attrs { name: "axis" arguments: "axis[0]" } }
}
operators {
  type: "outer"
  inputs { name: "X" }
  outputs { name: "Out" }
  body { type: "halves" inputs { parameter: "X" arguments: ["X", "X"] }
         outputs { parameter: "Out" arguments: "parts" } attrs { name: "scale" f: 0.5 } }
  body { type: "add_n" inputs { parameter: "X" arguments: "parts" }
         outputs { parameter: "Out" arguments: "Out" } }
}
ops { type: "outer" inputs { parameter: "X" arguments: "x" } outputs { parameter: "Out" arguments: "y" } }
)";

Program ProgramOf(const testing::OpUse& use) {
  Program program;
  Vars vars;
  for (const auto& [slot, name, value] : use.inputs) {
    const bool data = IsFloat(value.dtype()) && !slot->Is(kNoGradient | kStatic);
    vars.push_back(data ? program.Input(name, value.shape(), value.dtype())
                        : program.State(name, value.shape(), Init::Values(value), value.dtype()));
  }
  use.AddTo(program, vars);
  return program;
}

Program Trained(const Optimizer& optimizer) {
  Program program;
  const Var ids = program.Input("ids", {-1, 3}, DType::kInt64);
  const Var label = program.Input("label", {-1}, DType::kInt64);
  const Var x = Dropout(Relu(BatchNorm(Linear(Flatten(Embedding(ids, 7, 4), 1), 5))));
  Minimize(CrossEntropy(Linear(x, 6), label), optimizer);
  return program;
}

// Its sizes depend on data, so its plan is cut.
Program Selection() {
  Program program;
  const Var x = program.Input("x", {6});
  Sum(Exp(Gather(x, Reshape(Nonzero(x > 1), {-1}))));
  return program;
}

}  // namespace

Vars Ends(const Program& program) {
  Graph& graph = program.graph();
  std::vector<bool> read(graph.vars.size());
  for (const OpNode& op : graph.ops) {
    for (VarId id : AllVars(op.inputs)) read[id] = true;
    for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
      for (VarId id : op.outputs[slot]) read[id] = op.def->outputs[slot].Is(kIntermediate);
    }
  }
  Vars ends;
  for (VarId id = 0; id < graph.vars.size(); ++id) {
    const VarNode& var = graph.vars[id];
    if (var.kind == VarNode::kComputed && !read[id] && !var.name.empty())
      ends.push_back(graph.Handle(id));
  }
  return ends;
}

void AddGradients(const Program& program) {
  const auto not_float = [](const Var& var) { return !IsFloat(var.dtype()); };
  Vars ends = Ends(program), leaves = program.inputs();
  std::ranges::copy(program.parameters(), std::back_inserter(leaves));
  std::erase_if(ends, not_float);
  std::erase_if(leaves, not_float);
  if (!ends.empty() && !leaves.empty()) Grad(ends, leaves, {.grad_outputs = ends});
}

const std::vector<ProgramDesc>& SamplePrograms() {
  static const std::vector<ProgramDesc> programs = [] {
    std::vector<ProgramDesc> made;
    for (const OpDef* def : RegisteredOps()) {
      if (def->forward != nullptr) continue;
      for (const testing::Sample& sample : testing::SamplesOf(*def, {})) {
        if (sample.kind > testing::Sample::kGiven) continue;
        const std::vector<DType> dtypes = testing::DTypesFor(*def, sample.written);
        const DType dtype =
            std::ranges::count(dtypes, DType::kFloat32) > 0 ? DType::kFloat32 : dtypes[0];
        if (const auto use = testing::Realize(*def, sample.written, dtype, {})) {
          made.push_back(ToDesc(ProgramOf(*use)));
        }
      }
    }
    return made;
  }();
  return programs;
}

std::vector<ProgramDesc> SeedPrograms() {
  std::vector<ProgramDesc> seeds = SamplePrograms();
  for (const ProgramDesc& sample : SamplePrograms()) {
    const Program program = FromDesc(sample);
    AddGradients(program);
    if (program.graph().ops.size() > sample.ops_size()) seeds.push_back(ToDesc(program));
  }
  for (const Program& program : {Trained(Sgd{}), Trained(Adagrad{}), Trained(Adam{}), Selection(),
                                 ParseProgram(kComposites)}) {
    seeds.push_back(ToDesc(program));
  }
  return seeds;
}

}  // namespace opgrad::fuzz
