#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/graph/apply.h"
#include "opgrad/framework/graph/attr_descs.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/composite.h"
#include "opgrad/framework/graph/composite_body.h"
#include "opgrad/framework/graph/descs.h"
#include "opgrad/framework/graph/graph.h"

namespace opgrad {
namespace {

SlotVars ReadInputs(const Graph& graph, const OpDef& def, const OpDesc& desc) {
  std::vector<const OpDesc::Slot*> slots;
  SortSlots(desc.inputs(), def.inputs, "input", slots);
  SortSlots(desc.withheld(), def.inputs, "input", slots);
  SlotVars inputs(slots.size());
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot] == nullptr) continue;
    for (const std::string& name : slots[slot]->arguments())
      inputs[slot].push_back(graph.Get(name));
  }
  return inputs;
}

void NameOutputs(Graph& graph, const OpNode& op, const OpDesc& desc) {
  std::vector<const OpDesc::Slot*> slots;
  SortSlots(desc.outputs(), op.def->outputs, "output", slots);
  for (VarId id : AllVars(op.outputs)) graph.Unname(id);
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot] == nullptr || slots[slot]->arguments().empty()) continue;
    const std::vector<VarId>& ids = op.outputs[slot];
    OPGRAD_REQUIRE(slots[slot]->arguments_size() == ids.size(), "the output ",
                   slots[slot]->parameter(), " has ", ids.size(), " variables, but ",
                   slots[slot]->arguments_size(), " are named.");
    for (int i = 0; i < ids.size(); ++i) {
      const std::string& name = slots[slot]->arguments(i);
      if (const VarId first = graph.Find(name); first >= 0) {
        const VarNode& var = graph.vars[first];
        OPGRAD_REQUIRE(var.kind == VarNode::kComputed, "it writes ", Quoted(name), ", which is ",
                       var.kind == VarNode::kState ? "state. Write another name, and add an update."
                                                   : "an input.");
        Fail("it writes ", Quoted(name), ", which ", graph.OriginOf(var.producer),
             " also writes. Each variable is written once, so choose a new name.");
      }
      graph.Rename(ids[i], name);
    }
  }
}

Init FromDesc(const VarDesc::Init& init, const TensorType& type) {
  if (init.has_uniform()) return Init::Uniform(init.uniform().low(), init.uniform().high());
  if (init.has_normal()) return Init::Normal(init.normal().mean(), init.normal().stddev());
  if (!init.has_values()) return Init::Constant(init.constant());
  TensorDesc values = init.values();
  if (values.shape().empty()) values.mutable_shape()->Add(type.shape.begin(), type.shape.end());
  if (values.dtype() == TensorDesc::float32) values.set_dtype(ToDesc(type.dtype));
  return Init::Values(opgrad::FromDesc(values));
}

void Append(const Program& program, const OpDesc& desc, const LocalOps& local, Location at) {
  Graph& graph = program.graph();
  Graph::Transaction transaction(graph);
  const CallSite site(program, at);
  const auto with_place = [&, place = graph.NextPlace(desc.type())](auto work) -> decltype(auto) {
    try {
      return work();
    } catch (...) {
      RethrowAt(place);
    }
  };
  const OpDef& def = with_place([&]() -> const OpDef& { return local.Get(desc.type()); });
  // Not an error if it is missing: backward ops can be used without their forward op.
  const VarId gradient_of = graph.Find(desc.gradient_of());
  OpNode& op = graph.AddOp(def, with_place([&] { return opgrad::FromDesc(desc.attrs()); }),
                           with_place([&] { return ReadInputs(graph, def, desc); }));
  op.gradient_of = gradient_of;
  with_place([&] { NameOutputs(graph, op, desc); });
  transaction.Commit();
}

class ProgramReader {
 public:
  ProgramReader(const ProgramDesc& desc, const DescLocator& locate)
      : desc_(desc), locate_(locate) {}

  Program Read() {
    program_.set_seed(desc_.seed());
    local_ = LocalOps(desc_, locate_);
    RequireFewEnoughOps();
    SurveyOps();
    ForEach(desc_.vars(), ProgramDesc::kVarsFieldNumber, &ProgramReader::Declare);
    for (int index = 0; index < desc_.ops_size(); ++index) ReadOp(index);
    ForEach(desc_.vars(), ProgramDesc::kVarsFieldNumber, &ProgramReader::CheckAndMark);
    ForEach(desc_.updates(), ProgramDesc::kUpdatesFieldNumber, &ProgramReader::ReadUpdate);
    return program_;
  }

 private:
  Location Locate(int field, int index) const {
    return locate_ ? locate_(field, index) : Location();
  }

  template <typename Descs, typename Method>
  void ForEach(const Descs& descs, int field, Method method) {
    for (int index = 0; index < descs.size(); ++index) {
      try {
        (this->*method)(descs[index]);
      } catch (...) {
        if (const Location at = Locate(field, index)) RethrowAt(ToString(at));
        throw;
      }
    }
  }

  void RequireFewEnoughOps() const {
    int64_t count = desc_.ops_size();
    for (const OpDesc& op : desc_.ops()) {
      const OpDef* def = local_.Find(op.type());
      const CompositeBody* body = def != nullptr ? CompositeBodyOf(*def) : nullptr;
      if (body != nullptr) count += body->size();
    }
    OPGRAD_REQUIRE(count <= kMaxOps, "the program comes to ", count, " ops, and the limit is ",
                   kMaxOps, ".");
  }

  // Notes who writes each name, and keeps the streams of given keys from ops that bring none.
  void SurveyOps() {
    int64_t& next_stream = program_.graph().next_stream;
    for (int index = 0; index < desc_.ops_size(); ++index) {
      const OpDesc& op = desc_.ops(index);
      for (const OpDesc::Slot& slot : op.outputs()) {
        for (const std::string& name : slot.arguments()) writers_.emplace(name, index);
      }
      if (op.type() != builtin::kRandomKey) continue;
      for (const OpDesc::Attr& attr : op.attrs()) {
        next_stream = std::max(next_stream, std::min<int64_t>(attr.i(), INT32_MAX) + 1);
      }
    }
  }

  void Declare(const VarDesc& var) {
    OPGRAD_REQUIRE(declared_.insert(var.name()).second, Quoted(var.name()), " is declared twice.");
    OPGRAD_REQUIRE(var.has_init() || !var.trainable(), Quoted(var.name()),
                   " is trainable, so it needs an init.");
    const TensorType type{opgrad::FromDesc(var.dtype()), opgrad::FromDesc(var.shape())};
    if (!var.has_init()) {
      if (!writers_.contains(var.name())) program_.Input(var.name(), type.shape, type.dtype);
    } else if (var.has_trainable() ? var.trainable() : IsFloat(type.dtype)) {
      program_.Parameter(var.name(), type.shape, FromDesc(var.init(), type), type.dtype);
    } else {
      program_.State(var.name(), type.shape, FromDesc(var.init(), type), type.dtype);
    }
  }

  void ReadOp(int index) {
    const OpDesc& op = desc_.ops(index);
    const Location at = Locate(ProgramDesc::kOpsFieldNumber, index);
    for (const OpDesc::Slot& slot : op.inputs()) {
      for (const std::string& name : slot.arguments()) {
        const auto writer = writers_.find(name);
        OPGRAD_REQUIRE(program_.Has(name) || writer == writers_.end(), Origin{op.type(), index, at},
                       ": it reads ", Quoted(name), " before op ", writer->second,
                       " writes it. Each op must follow those that it reads from.");
      }
    }
    Append(program_, op, local_, at);
  }

  void CheckAndMark(const VarDesc& desc) {
    const Var var = program_.var(desc.name());
    const TensorType declared{desc.has_dtype() ? opgrad::FromDesc(desc.dtype()) : var.dtype(),
                              desc.shape().empty() ? var.shape() : opgrad::FromDesc(desc.shape())};
    OPGRAD_REQUIRE(declared.dtype == var.dtype() && Compatible(declared.shape, var.shape()),
                   Quoted(desc.name()), " is declared as ", declared, ", but its op gives ",
                   var.type(), ".");
    var.set_stop_gradient(desc.stop_gradient());
  }

  void ReadUpdate(const UpdateDesc& update) {
    Assign(program_.var(update.state()), program_.var(update.value()),
           update.name().empty() ? kDefaultUpdateName : update.name());
  }

  const ProgramDesc& desc_;
  const DescLocator& locate_;
  Program program_;
  LocalOps local_;
  std::unordered_map<std::string_view, int> writers_;
  std::unordered_set<std::string_view> declared_;
};

}  // namespace

void RequireKnownVersion(const ProgramDesc& desc) {
  OPGRAD_REQUIRE(desc.version() <= kFormatVersion, "the program has format version ",
                 desc.version(), ", but this opgrad reads up to version ", kFormatVersion,
                 ". Use a newer opgrad.");
}

void AppendOp(const Program& program, const OpDesc& desc, Location at) {
  Append(program, desc, {}, at);
}

Program FromDesc(const ProgramDesc& desc, const DescLocator& locate) {
  return ProgramReader(desc, locate).Read();
}

}  // namespace opgrad
