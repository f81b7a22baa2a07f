// Mutates programs with the registry's knowledge, so that most of them still load.

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/graph/attr_descs.h"
#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/io/log_silencer.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/tests/fuzz/message_mutator.h"
#include "opgrad/tests/fuzz/program_seeds.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

namespace opgrad::fuzz {
namespace {

Attribute RandomValue(const AttrDef& attr, Dice& dice) {
  Attribute::Values values{attr.type};
  for (int count = attr.type.list ? dice.Below(5) : 1; count > 0; --count) {
    switch (attr.type.element) {
      case AttrType::kBool:
        values.ints.push_back(dice.Below(2));
        break;
      case AttrType::kInt:
        values.ints.push_back(dice.Integer());
        break;
      case AttrType::kFloat:
        values.floats.push_back(dice.Real());
        break;
      case AttrType::kDType:
        values.ints.push_back(dice.Below(std::size(kEveryDType)));
        break;
      case AttrType::kString: {
        std::string text = attr.choices.empty() ? "" : dice.Pick(attr.choices);
        while (attr.choices.empty() && !dice.OneIn(9)) {
          text += dice.Pick(std::vector<std::string>{"i", "j", "k", "i", "j", ",", "->", "..."});
        }
        values.strings.push_back(text);
        break;
      }
      case AttrType::kTensor:
        return Tensor::Full({dice.Below(4)}, dice.Below(2), dice.Pick(kEveryDType));
    }
  }
  return Attribute(values);
}

// Also one that the op leaves at its default.
void SetAttribute(OpDesc& op, Dice& dice) {
  const OpDef* def = FindOp(op.type());
  if (def == nullptr || def->attrs.empty()) return;
  const AttrDef& attr = dice.Pick(def->attrs);
  const auto given = std::ranges::find(*op.mutable_attrs(), attr.name, &OpDesc::Attr::name);
  (given != op.mutable_attrs()->end() ? *given : *op.add_attrs()) =
      ToDesc(attr.name, RandomValue(attr, dice));
}

void SetDType(ProgramDesc& desc, Dice& dice) {
  const auto dtype = ToDesc(dice.OneIn(2) ? DType::kFloat64 : dice.Pick(kEveryDType));
  for (VarDesc& var : *desc.mutable_vars()) {
    if (!var.has_init()) var.set_dtype(dtype);
  }
}

// Appends an operator's sample, reading this program's results in place of some of its own inputs.
// Chains are what the planner's windows, fusion and reuse of memory work on.
void AppendSample(ProgramDesc& desc, Dice& dice) {
  std::vector<std::string> results;
  for (const OpDesc& op : desc.ops()) {
    for (const OpDesc::Slot& slot : op.outputs()) {
      results.insert(results.end(), slot.arguments().begin(), slot.arguments().end());
    }
  }
  if (results.empty()) return;
  ProgramDesc sample = dice.Pick(SamplePrograms());
  const std::string prefix = StrCat(desc.ops_size(), ".");
  for (VarDesc& var : *sample.mutable_vars()) var.set_name(prefix + var.name());
  bool joined = false;
  for (OpDesc& op : *sample.mutable_ops()) {
    for (auto* slots : {op.mutable_inputs(), op.mutable_outputs()}) {
      for (OpDesc::Slot& slot : *slots) {
        for (std::string& name : *slot.mutable_arguments()) {
          name.insert(0, prefix);
          if (slots != &op.inputs() || (joined && dice.OneIn(2))) continue;
          name = dice.OneIn(2) ? results.back() : dice.Pick(results);
          joined = true;
        }
      }
    }
  }
  desc.MergeFrom(sample);
}

void Mutate(ProgramDesc& desc, Dice& dice) {
  const int choice = dice.Below(20);
  if (choice < 7 || desc.ops().empty()) return MutateOneValue(desc, dice);
  if (choice < 10) return MutateEveryEqual(desc, "shape", dice);
  if (choice < 14) return SetAttribute(*desc.mutable_ops(dice.Below(desc.ops_size())), dice);
  if (choice < 15) return SetDType(desc, dice);
  if (choice < 16) return desc.set_seed(dice.Below(1 << 16));
  AppendSample(desc, dice);
}

}  // namespace
}  // namespace opgrad::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  opgrad::fuzz::Dice dice(seed);
  opgrad::ProgramDesc desc;
  const opgrad::LogSilencer silence;
  if (dice.OneIn(20) || !desc.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, most);
  }
  do {
    opgrad::fuzz::Mutate(desc, dice);
  } while (dice.OneIn(4));
  const std::string bytes = desc.SerializeAsString();
  return bytes.size() <= most ? bytes.copy(data, most) : size;
}
