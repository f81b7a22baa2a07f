#include "opgrad/framework/graph/composite_body.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/graph/attr_descs.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/inference.h"

namespace opgrad {
namespace {

template <typename T>
std::optional<T> ParseWhole(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

CompositeBody::Argument ParseArgument(std::string_view text) {
  if (text == "true" || text == "false") return {.number = Literal(text == "true").ToTensor()};
  if (const auto whole = ParseWhole<int64_t>(text)) return {.number = Literal(*whole).ToTensor()};
  if (const auto real = ParseWhole<double>(text)) return {.number = Literal(*real).ToTensor()};
  const size_t open = text.find('[');
  if (open == std::string_view::npos || !text.ends_with(']')) return {std::string(text)};
  const auto index = ParseWhole<int64_t>(text.substr(open + 1, text.size() - open - 2));
  OPGRAD_REQUIRE(index, "the index in ", Quoted(text), " is not an integer.");
  return {std::string(text.substr(0, open)), index};
}

template <typename Texts>
CompositeBody::Arguments ParseArguments(const Texts& texts) {
  CompositeBody::Arguments arguments;
  for (const std::string& text : texts) arguments.push_back(ParseArgument(text));
  return arguments;
}

CompositeBody::Step ReadStep(const OpDesc& op, const OpDef& def, Location at) {
  CompositeBody::Step step{&def, at};
  std::vector<const OpDesc::Slot*> inputs, outputs;
  SortSlots(op.inputs(), def.inputs, "input", inputs);
  SortSlots(op.withheld(), def.inputs, "input", inputs);
  SortSlots(op.outputs(), def.outputs, "output", outputs);
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    step.inputs.push_back(inputs[slot] != nullptr ? ParseArguments(inputs[slot]->arguments())
                                                  : CompositeBody::Arguments());
    OPGRAD_REQUIRE(!step.inputs.back().empty() || def.inputs[slot].Is(kOptional), "the input ",
                   def.inputs[slot].name, " is missing.");
  }
  for (const OpDesc::Slot* slot : outputs) {
    auto& names = step.outputs.emplace_back();
    if (slot != nullptr) names.assign(slot->arguments().begin(), slot->arguments().end());
  }
  step.needs_key = def.random && step.inputs[def.InputIndex(builtin::kKeySlot)].empty();

  google::protobuf::RepeatedPtrField<OpDesc::Attr> fixed;
  for (const OpDesc::Attr& attr : op.attrs()) {
    const AttrDef* declared = def.FindAttr(attr.name());
    if (declared != nullptr && !attr.arguments().empty()) {
      step.attr_arguments.emplace_back(declared, ParseArguments(attr.arguments()));
    } else {
      (*fixed.Add() = attr).clear_arguments();
    }
  }
  step.attrs = CheckAttrs(def, FromDesc(fixed));
  return step;
}

std::string PlaceOf(size_t index, const OpDef& def, Location at) {
  return StrCat("op ", index, " of its body (", def.type, at ? StrCat(", made at ", at) : "", ")");
}

class Names {
 public:
  void Write(const std::string& name) {
    const CompositeBody::Argument parsed = ParseArgument(name);
    OPGRAD_REQUIRE(!name.empty() && parsed.name == name, Quoted(name), " cannot be a name.");
    OPGRAD_REQUIRE(names_.insert(name).second, Quoted(name),
                   " already names an input, an attribute or a result. Choose a new name.");
  }

  void Read(const CompositeBody::Arguments& arguments) const {
    for (const CompositeBody::Argument& argument : arguments) {
      OPGRAD_REQUIRE(argument.number.defined() || names_.contains(argument.name), "it reads ",
                     Quoted(argument.name), ", which is no input, attribute or earlier result.",
                     Suggest(argument.name, {names_.begin(), names_.end()}));
    }
  }

  bool Has(const std::string& name) const { return names_.contains(name); }

 private:
  std::set<std::string> names_;
};

}  // namespace

CompositeBody::CompositeBody(OpProto proto, std::vector<const OpDef*> defs,
                             const std::vector<Location>& lines)
    : proto_(std::move(proto)), defs_(std::move(defs)) {
  for (int i = 0; i < proto_.body_size(); ++i) {
    const Location at = i < lines.size() ? lines[i] : Location();
    try {
      steps_.push_back(ReadStep(proto_.body(i), *defs_[i], at));
    } catch (...) {
      RethrowAt(PlaceOf(i, *defs_[i], at));
    }
    const CompositeBody* inner = CompositeBodyOf(*defs_[i]);
    size_ += 1 + (inner != nullptr ? inner->size_ : 0);
    if (inner != nullptr) depth_ = std::max(depth_, inner->depth_ + 1);
  }
  // Each use of the one before twice over makes a few lines stand for 2^64 ops.
  OPGRAD_REQUIRE(size_ <= kMaxOps, "its body comes to ", size_, " ops, and the limit is ", kMaxOps,
                 ".");
  OPGRAD_REQUIRE(depth_ <= kMaxNesting, "bodies are nested more than ", kMaxNesting, " deep.");
}

void CompositeBody::Check(const OpDef& composite) const {
  Names names;
  for (const SlotDef& input : composite.inputs) names.Write(input.name);
  for (const AttrDef& attr : composite.attrs) names.Write(attr.name);
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    try {
      for (const Arguments& slot : step.inputs) names.Read(slot);
      for (const auto& [attr, arguments] : step.attr_arguments) names.Read(arguments);
      for (const std::vector<std::string>& slot : step.outputs) {
        for (const std::string& name : slot) names.Write(name);
      }
    } catch (...) {
      RethrowAt(PlaceOf(i, *step.def, step.at));
    }
  }
  for (const SlotDef& output : composite.outputs) {
    OPGRAD_REQUIRE(names.Has(output.name) && composite.FindAttr(output.name) == nullptr,
                   "its body does not write the output ", output.name, ".");
  }
}

bool CompositeBody::needs_key() const { return std::ranges::any_of(steps_, &Step::needs_key); }

}  // namespace opgrad
