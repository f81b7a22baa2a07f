#include "opgrad/framework/registry/complete_record.h"

#include <algorithm>
#include <cctype>
#include <set>

namespace opgrad {
namespace {

SlotFlags Keep(SlotFlags flags, SlotFlags kept) { return SlotFlags(flags & kept); }

// A grad op reads the forward inputs, the forward outputs and their gradients, and writes the
// gradients of the inputs. Of a withheld input it keeps the shape, which that gradient must have.
void DeriveGradSlots(OpDef& def, const OpDef& forward) {
  OPGRAD_REQUIRE(def.inputs.empty() && def.outputs.empty() && def.attrs.empty() && !def.shape_rule,
                 "it takes its slots, attributes and shapes from ", forward.type,
                 ", so it must not declare any.");
  OPGRAD_REQUIRE(forward.forward == nullptr, "a grad op has no grad op of its own. Give ",
                 forward.type, " a Body or a Gradient.");
  def.forward = &forward;
  def.attrs = forward.attrs;
  def.impure |= forward.impure;
  def.channels_last = forward.channels_last;
  for (const std::string& slot : forward.images) {
    def.images.insert(def.images.end(), {slot, StrCat(slot, kGradSuffix)});
  }
  if (def.doc.empty()) def.doc = StrCat("The gradients of ", forward.type, ".");
  for (SlotDef input : forward.inputs) {
    if (!input.Is(kNoGradient)) {
      def.outputs.push_back({StrCat(input.name, kGradSuffix), Keep(input.flags, kDuplicable)});
    }
    if (input.Is(kNotInGradient)) input.flags = input.flags | kShapeOnly | kNoGradient;
    def.inputs.push_back(input);
  }
  for (const SlotDef& output : forward.outputs) {
    if (output.Is(kNotInGradient)) continue;
    def.inputs.push_back({output.name, Keep(output.flags, kDuplicable) | kOptional, kAnyDType});
  }
  for (const SlotDef& output : forward.outputs) {
    if (output.Is(kIntermediate)) continue;
    def.inputs.push_back(
        {StrCat(output.name, kGradSuffix), Keep(output.flags, kDuplicable) | kOptional, kAnyDType});
  }
}

void CheckName(std::string_view name, std::set<std::string_view>& taken) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  OPGRAD_REQUIRE(!name.empty() && std::ranges::all_of(name, is_word), "the name ", Quoted(name),
                 " must consist of letters, digits and underscores.");
  OPGRAD_REQUIRE(taken.insert(name).second, "it declares ", Quoted(name), " twice.");
}

void CheckDeclarations(OpDef& def) {
  OPGRAD_REQUIRE(!def.outputs.empty(), "it has no output.",
                 def.type.ends_with(kGradOpSuffix) ? " Is its forward operator registered?" : "");
  std::set<std::string_view> types, slots, attrs;
  CheckName(def.type, types);
  for (SlotDef& input : def.inputs) {
    CheckName(input.name, slots);
    const bool integral = !input.dtypes.empty() && (input.dtypes.bits & kFloats.bits) == 0;
    if (integral || input.Is(kShapeOnly | kStatic)) input.flags = input.flags | kNoGradient;
  }
  for (const std::string& slot : def.images) {
    OPGRAD_REQUIRE(def.InputIndex(slot) >= 0 || def.OutputIndex(slot) >= 0, "ChannelsLast names ",
                   Quoted(slot), ", which is not a slot.");
  }
  int lists = 0;
  for (const SlotDef& output : def.outputs) {
    CheckName(output.name, slots);
    lists += output.Is(kDuplicable) ? 1 : 0;
  }
  OPGRAD_REQUIRE(lists <= 1, "only one output may be duplicable.");
  for (AttrDef& attr : def.attrs) {
    CheckName(attr.name, attrs);
    if (attr.default_value) attr.default_value = CheckAttribute(attr, *attr.default_value);
  }
}

void CheckCases(const OpDef& def, const std::vector<OpCase>& cases) {
  for (const OpCase& use : cases) {
    for (const CaseTensor& input : use.inputs) {
      OPGRAD_REQUIRE(def.InputIndex(input.slot) >= 0, "an example or sample names the input ",
                     Quoted(input.slot), ".", Suggest(input.slot, NamesOf(def.inputs)));
    }
    for (const CaseTensor& output : use.outputs) {
      OPGRAD_REQUIRE(def.OutputIndex(output.slot) >= 0, "an example names the output ",
                     Quoted(output.slot), ".", Suggest(output.slot, NamesOf(def.outputs)));
    }
  }
}

void CheckKernels(const OpDef& def, const std::vector<KernelDef>& kernels) {
  for (const KernelDef& kernel : kernels) {
    OPGRAD_REQUIRE(!def.body || kernel.backend != Backend::kReference,
                   "its body is its plain definition, so a kernel must be a FastKernel.");
    OPGRAD_REQUIRE(!kernel.loop || def.elementwise, "it has a loop but is not elementwise.");
    OPGRAD_REQUIRE(!def.view, "a view moves no data, so it has no kernel.");
  }
}

}  // namespace

void CheckAddition(const OpDef& def, const OpRecord& addition) {
  const OpDef& added = addition.def;
  const bool has_property = added.impure || added.view || added.windows || added.sums_to ||
                            added.channels_last || added.rewrite || added.not_differentiable ||
                            !added.in_place.empty();
  OPGRAD_REQUIRE(!has_property && added.inputs.empty() && added.outputs.empty() &&
                     added.attrs.empty() && !added.body && !added.gradient &&
                     added.examples.empty() && added.invalid.empty(),
                 "OPGRAD_REGISTER_KERNEL adds only kernels and samples. The rest stands at ",
                 def.location, ".");
  CheckKernels(def, addition.kernels);
  CheckCases(def, added.samples);
}

void CompleteRecord(OpRecord& record, const OpDef* forward) {
  OpDef& def = record.def;
  if (forward != nullptr) {
    DeriveGradSlots(def, *forward);
  } else {
    CheckDeclarations(def);
  }

  DTypes plain;
  for (const KernelDef& kernel : record.kernels) {
    if (kernel.backend == Backend::kReference) plain = plain | kernel.dtypes;
  }
  if (def.dtypes.empty()) def.dtypes = plain;
  if (def.dtypes.empty()) def.dtypes = def.view ? kAnyDType : kFloats;
  if (!def.body) {
    OPGRAD_REQUIRE(def.view || !plain.empty(), "it needs a Body, or a Kernel and a Shape.");
    OPGRAD_REQUIRE(def.shape_rule || forward, "it has a kernel, so it needs a Shape.");
    OPGRAD_REQUIRE(def.view || (def.dtypes | plain) == plain, "it accepts ", def.dtypes,
                   " but has plain kernels only for ", plain, ".");
  }
  OPGRAD_REQUIRE(!(def.gradient && def.not_differentiable),
                 "it has a Gradient and is also marked NotDifferentiable.");
  OPGRAD_REQUIRE(!(def.elementwise || def.view) || (def.outputs.size() == 1 && !def.inputs.empty()),
                 "an elementwise operator or a view has inputs and exactly one output.");
  if (def.view || def.windows || def.sums_to) {
    OPGRAD_REQUIRE(!def.inputs.empty() && !def.inputs[0].Is(kOptional | kShapeOnly),
                   "View, Windows and SumsTo need a first input that is always given and read.");
  }
  OPGRAD_REQUIRE(!def.sums_to || def.outputs.size() == 1, "SumsTo is for one output.");
  for (const OpDef::InPlace& pair : def.in_place) {
    OPGRAD_REQUIRE(def.OutputIndex(pair.output) >= 0 && def.InputIndex(pair.input) >= 0, "InPlace(",
                   Quoted(pair.output), ", ", Quoted(pair.input),
                   ") must name an output and then an input.");
  }
  CheckKernels(def, record.kernels);
  for (const auto* cases : {&def.examples, &def.samples, &def.invalid}) CheckCases(def, *cases);
}

}  // namespace opgrad
