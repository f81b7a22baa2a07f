#include "opgrad/framework/graph/apply.h"

#include <algorithm>

#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad {

// Turns operands into variables, and adds the op.
class Application {
 public:
  Application(std::string_view type, std::span<const Operands> inputs, Attrs attrs, Location at)
      : inputs_(inputs), attrs_(std::move(attrs)), at_(at) {
    for (const Operands& slot : inputs) {
      for (const Operand& operand : slot.list()) {
        if (!at_) at_ = operand.at();
        if (!first_var_) first_var_ = operand.var_;
      }
    }
    try {
      def_ = &GetOp(type);
    } catch (...) {
      RethrowAt(ToString(at_));
    }
  }

  Program program() const {
    OPGRAD_REQUIRE(first_var_, at_, ": ", def_->type, " needs a Var among its inputs.");
    return first_var_.program();
  }

  Vars AddTo(const Program& program) {
    Graph& graph = program.graph();
    Graph::Transaction transaction(graph);
    const CallSite site(program, at_);
    SlotVars slots(def_->inputs.size());
    try {
      OPGRAD_REQUIRE(inputs_.size() <= slots.size(), "it has ", slots.size(),
                     " input slots, but was given ", inputs_.size(), ".");
      for (size_t slot = 0; slot < inputs_.size(); ++slot) {
        slots[slot] = Fill(program, def_->inputs[slot], inputs_[slot]);
      }
    } catch (...) {
      RethrowAt(graph.NextPlace(def_->type));
    }
    const OpNode& op = graph.AddOp(*def_, std::move(attrs_), std::move(slots));
    transaction.Commit();
    return graph.Handles(AllVars(op.outputs));
  }

 private:
  std::vector<VarId> Fill(const Program& program, const SlotDef& slot, const Operands& given) {
    const std::vector<Operand>& list = given.list();
    const auto is_number = [](const Operand& operand) { return operand.kind_ == Operand::kNumber; };
    if (!slot.sizes_attr.empty() && given.given_ && std::ranges::all_of(list, is_number)) {
      std::vector<int64_t> sizes;
      for (const Operand& size : list) {
        sizes.push_back(size.number_.ToTensor(DType::kInt64).item<int64_t>());
      }
      attrs_.Set(slot.sizes_attr, sizes);
      return {};
    }
    std::vector<VarId> ids;
    for (const Operand& operand : list) {
      const Var var = operand.kind_ == Operand::kVar
                          ? operand.var_
                          : operand.In(program, DTypeForNumber(slot, operand));
      OPGRAD_REQUIRE(&var.graph() == &program.graph(), slot.name, " ", Quoted(var.name()),
                     " belongs to another program.");
      ids.push_back(var.id());
    }
    return ids;
  }

  static DType NaturalDType(const Operand& operand) {
    if (operand.kind_ != Operand::kNumber) return operand.var_.dtype();
    const DType written = operand.number_.ToTensor().dtype();
    return IsFloat(written) ? DType::kFloat32 : written;
  }

  // That of the first Var in a slot that shares the op's dtype. If there is none, the numbers
  // decide.
  DType SharedDType() const {
    std::optional<DType> of_numbers;
    for (size_t slot = 0; slot < inputs_.size(); ++slot) {
      if (!def_->inputs[slot].dtypes.empty()) continue;
      for (const Operand& operand : inputs_[slot].list()) {
        if (operand.kind_ == Operand::kVar) return operand.var_.dtype();
        if (!of_numbers || !IsFloat(*of_numbers)) of_numbers = NaturalDType(operand);
      }
    }
    return of_numbers.value_or(DType::kFloat32);
  }

  DType DTypeForNumber(const SlotDef& slot, const Operand& operand) const {
    if (slot.dtypes.empty()) return SharedDType();
    const DType natural = NaturalDType(operand);
    if (!IsFloat(natural) && slot.dtypes.contains(natural)) return natural;
    if (slot.dtypes.contains(DType::kFloat64)) return DType::kFloat64;
    return *std::ranges::find_if(kEveryDType, [&](DType d) { return slot.dtypes.contains(d); });
  }

  const OpDef* def_ = nullptr;
  std::span<const Operands> inputs_;
  Attrs attrs_;
  Location at_;
  Var first_var_;
};

Operand::Operand(const Var& var, Location at) : var_(var), at_(at) {}

Operand::Operand(const Size& size, Location at)
    : var_(size.var()),
      number_(size.known() ? size.value() : 0),
      kind_(size.known() ? kNumber : kSize),
      at_(at) {}

const Var& Operand::var() const {
  OPGRAD_REQUIRE(kind_ != kNumber, at_, ": a Var is needed here, not a number.");
  return var_;
}

Var Operand::In(const Program& program, DType dtype) const {
  if (kind_ == kNumber) return program.Constant(number_, dtype, at_);
  if (kind_ == kVar || var_.dtype() == dtype) return var_;
  return Apply(builtin::kCast, {Operand(var_, at_)}, {{"dtype", dtype}});
}

Operands::Operands() : given_(false) {}
Operands::Operands(const Operand& operand) : given_(operand) {
  if (operand) list_.push_back(operand);
}
Operands::Operands(const Var& var, Location at) : Operands(Operand(var, at)) {}
Operands::Operands(const Size& size, Location at) : Operands(Operand(size, at)) {}
Operands::Operands(std::initializer_list<Operand> list) : list_(list) {}
Operands::Operands(const Vars& vars, Location at) : given_(!vars.empty()) {
  for (const Var& var : vars) list_.emplace_back(var, at);
}
Operands::Operands(const Sizes& sizes, Location at) {
  for (const Size& size : sizes) list_.emplace_back(size, at);
}
Operands::Operands(const Operands&) = default;
Operands::~Operands() = default;

namespace {

Var First(const Vars& outputs) { return outputs.empty() ? Var() : outputs.front(); }

}  // namespace

Var Apply(std::string_view type, std::initializer_list<Operands> inputs, const Attrs& attrs) {
  Application application(type, inputs, attrs, {});
  return First(application.AddTo(application.program()));
}

Vars ApplyAll(std::string_view type, const std::vector<Operands>& inputs, const Attrs& attrs) {
  Application application(type, inputs, attrs, {});
  return application.AddTo(application.program());
}

Var Apply(const Program& program, std::string_view type, std::initializer_list<Operands> inputs,
          const Attrs& attrs, Location at) {
  return First(Application(type, inputs, attrs, at).AddTo(program));
}

Vars ApplyAll(const Program& program, std::string_view type, const std::vector<Operands>& inputs,
              const Attrs& attrs, Location at) {
  return Application(type, inputs, attrs, at).AddTo(program);
}

CallSite::CallSite(const Program& program, Location at)
    : program_(program), previous_(program.graph().site) {
  if (!previous_) program.graph().site = at;
}

CallSite::~CallSite() { program_.graph().site = previous_; }

Var operator+(const Operand& x, const Operand& y) { return Apply(builtin::kAdd, {x, y}); }
Var operator-(const Operand& x, const Operand& y) { return Apply(builtin::kSubtract, {x, y}); }
Var operator*(const Operand& x, const Operand& y) { return Apply(builtin::kMultiply, {x, y}); }
Var operator/(const Operand& x, const Operand& y) { return Apply(builtin::kDivide, {x, y}); }
Var operator-(const Operand& x) { return Apply(builtin::kNegative, {x}); }
Var operator<(const Operand& x, const Operand& y) { return Apply(builtin::kLess, {x, y}); }
Var operator<=(const Operand& x, const Operand& y) { return Apply(builtin::kLessEqual, {x, y}); }
Var operator>(const Operand& x, const Operand& y) { return Apply(builtin::kGreater, {x, y}); }
Var operator>=(const Operand& x, const Operand& y) { return Apply(builtin::kGreaterEqual, {x, y}); }

}  // namespace opgrad
