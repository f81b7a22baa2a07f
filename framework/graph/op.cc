#include "opgrad/framework/graph/op.h"

#include <algorithm>

#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad {

Shape BroadcastInputs(const OpInfo& op) {
  Shape shape;
  std::vector<std::pair<std::string_view, int>> seen;
  for (const SlotDef& slot : op.def().inputs) {
    if (slot.Is(kShapeOnly | kStatic)) continue;
    for (int i = 0; i < op.Count(slot.name); ++i) {
      if (!CanBroadcast(shape, op.shape(slot.name, i))) {
        std::vector<std::string> others;
        for (const auto& [name, index] : seen) others.push_back(op.Describe(name, index));
        Fail(Join(others), " and ", op.Describe(slot.name, i),
             "; counting from the last axis, their sizes must be equal or 1.");
      }
      shape = Broadcast(shape, op.shape(slot.name, i));
      seen.emplace_back(slot.name, i);
    }
  }
  return shape;
}

OpBuilder::OpBuilder(std::string_view type, bool kernels_only, Location at)
    : record_(std::make_unique<OpRecord>()) {
  record_->def.type = type;
  record_->def.location = at;
  record_->kernels_only = kernels_only;
}

OpBuilder::~OpBuilder() = default;

OpBuilder& OpBuilder::Doc(std::string_view text) {
  record_->def.doc = text;
  return *this;
}

OpBuilder& OpBuilder::Input(std::string_view name, SlotFlags flags) {
  return Input(name, {}, flags);
}

OpBuilder& OpBuilder::Input(std::string_view name, DTypes own, SlotFlags flags) {
  record_->def.inputs.push_back({std::string(name), flags, own});
  return *this;
}

OpBuilder& OpBuilder::Output(std::string_view name, SlotFlags flags) {
  record_->def.outputs.push_back({std::string(name), flags});
  return *this;
}

OpBuilder& OpBuilder::Accepts(DTypes dtypes) {
  record_->def.dtypes = dtypes;
  return *this;
}

OpBuilder& OpBuilder::OptionalAttr(std::string_view name, AttrType type, std::string_view doc) {
  record_->def.attrs.push_back({std::string(name), type, std::string(doc)});
  return *this;
}

OpBuilder& OpBuilder::Attr(std::string_view name, const Attribute& default_value,
                           std::string_view doc) {
  OptionalAttr(name, default_value.type(), doc).LastAttr()->default_value = default_value;
  return *this;
}

OpBuilder& OpBuilder::RequiredAttr(std::string_view name, AttrType type, std::string_view doc) {
  OptionalAttr(name, type, doc).LastAttr()->required = true;
  return *this;
}

OpBuilder& OpBuilder::SizesAttr(std::string_view name, std::string_view slot, std::string_view doc,
                                bool required) {
  Input(slot, kIndices, kDuplicable | kOptional | kStatic);
  record_->def.inputs.back().sizes_attr = name;
  OptionalAttr(name, ListOf(AttrType::kInt), doc).LastAttr()->required = required;
  return *this;
}

OpBuilder& OpBuilder::With(void (*declare)(OpBuilder&)) {
  declare(*this);
  return *this;
}

AttrDef* OpBuilder::LastAttr() {
  if (!record_->def.attrs.empty()) return &record_->def.attrs.back();
  NoteMistake("Range and OneOf must follow the attribute that they limit.");
  return nullptr;
}

OpBuilder& OpBuilder::Range(double min, double max) {
  if (AttrDef* attr = LastAttr()) attr->range = {min, max};
  return *this;
}

OpBuilder& OpBuilder::OneOf(std::initializer_list<std::string_view> choices) {
  if (AttrDef* attr = LastAttr()) attr->choices.assign(choices.begin(), choices.end());
  return *this;
}

OpBuilder& OpBuilder::Random() {
  record_->def.random = true;
  return Input(builtin::kKeySlot, DType::kInt64, kOptional);
}

OpBuilder& OpBuilder::SetShapeRule(ShapeRule rule) {
  record_->def.shape_rule = std::move(rule);
  return *this;
}

OpBuilder& OpBuilder::SetBody(opgrad::Body body) {
  record_->def.body = std::move(body);
  return *this;
}

OpBuilder& OpBuilder::SetRewrite(opgrad::Body rule) {
  record_->def.rewrite = std::move(rule);
  return *this;
}

OpBuilder& OpBuilder::Windows(std::vector<Window> (*windows)(const OpInfo&)) {
  record_->def.windows = windows;
  return *this;
}

OpBuilder& OpBuilder::SumsTo(opgrad::Shape (*kept)(const OpInfo&)) {
  record_->def.sums_to = kept;
  return *this;
}

OpBuilder& OpBuilder::ChannelsLast(std::initializer_list<std::string_view> images,
                                   Attrs (*rule)(const OpInfo&, bool)) {
  record_->def.images.assign(images.begin(), images.end());
  record_->def.channels_last = rule;
  return *this;
}

OpBuilder& OpBuilder::SetGradient(GradientRule rule) {
  record_->def.gradient = std::move(rule);
  return *this;
}

OpBuilder& OpBuilder::AddKernel(const KernelDef& kernel) {
  record_->kernels.push_back(kernel);
  return *this;
}

void OpBuilder::MarkElementwise(bool predicate) {
  OpDef& def = record_->def;
  def.elementwise = def.broadcasts = true;
  if (def.shape_rule) return;
  Shape([predicate](const OpInfo& op) {
    return TensorType{predicate ? DType::kBool : op.dtype(), BroadcastInputs(op)};
  });
}

void OpBuilder::AddScalarLoop(DType dtype, const Loop& loop, size_t arity, bool predicate) {
  MarkElementwise(predicate);
  const auto make = [=](const OpInfo& op) {
    size_t count = 0;
    for (const SlotDef& slot : op.def().inputs) {
      for (int i = 0; i < op.Count(slot.name) && !slot.Is(kShapeOnly | kStatic); ++i, ++count) {
        OPGRAD_REQUIRE(op.type(slot.name, i).dtype == dtype, "a scalar function needs inputs of ",
                       "one dtype. Use ElementwiseLoop for ", slot.name, ".");
      }
    }
    OPGRAD_REQUIRE(count == arity, "its scalar function takes ", arity, " numbers, but the op has ",
                   count, " inputs.");
    const DType result = predicate ? DType::kBool : dtype;
    OPGRAD_REQUIRE(op.type(op.def().outputs[0].name).dtype == result, "its scalar function gives ",
                   result, ", but its shape rule does not.");
    return loop;
  };
  const Backend backend = record_->kernels_only ? Backend::kCpu : Backend::kReference;
  AddKernel({.backend = backend, .dtypes = dtype, .loop = make});
}

OpBuilder& OpBuilder::ElementwiseLoop(DTypes dtypes, Loop (*make)(const OpInfo&), Backend backend) {
  MarkElementwise(false);
  const auto loop = [make](const OpInfo& op) {
    const TensorType& result = op.output_arguments()[0][0].type;
    const opgrad::Shape all = {result.shape.count()};
    OpInfo flat = op.WithOutputs({{{result.dtype, all}}});
    for (size_t slot = 0; slot < op.input_arguments().size(); ++slot) {
      if (op.def().inputs[slot].Is(kStatic)) continue;
      for (size_t i = 0; i < op.input_arguments()[slot].size(); ++i) {
        flat.mutable_input(slot, i).type.shape = all;
      }
    }
    return make(flat);
  };
  return AddKernel({.backend = backend, .dtypes = dtypes, .loop = loop});
}

OpBuilder& OpBuilder::Vectorized(ElementLoop (*find)(DType)) {
  return AddKernel({.backend = Backend::kCpu, .dtypes = kFloats, .loop = [find](const OpInfo& op) {
                      return Loop(find(op.dtype()));
                    }});
}

OpBuilder& OpBuilder::View() {
  record_->def.view = true;
  if (record_->def.shape_rule) return *this;
  return Shape([](const OpInfo& op) { return op.type(op.def().inputs[0].name); });
}

OpBuilder& OpBuilder::InPlace(std::string_view output, std::string_view input) {
  record_->def.in_place.push_back({std::string(output), std::string(input)});
  return *this;
}

OpBuilder& OpBuilder::Impure() {
  record_->def.impure = true;
  return *this;
}

OpBuilder& OpBuilder::NotDifferentiable() {
  record_->def.not_differentiable = true;
  return *this;
}

OpBuilder& OpBuilder::Broadcasts() {
  record_->def.broadcasts = true;
  return *this;
}

OpCase OpBuilder::MakeCase(std::initializer_list<Given> inputs,
                           std::initializer_list<Given> outputs, const Attrs& attrs) {
  const auto keep = [this](std::initializer_list<Given> tensors) {
    std::vector<CaseTensor> kept;
    for (const Given& given : tensors) {
      try {
        const Tensor values = given.drawn != nullptr ? Tensor() : given.values->ToTensor();
        kept.push_back({std::string(given.slot), values.shape(), values});
        if (given.drawn == nullptr) continue;
        kept.back().shape = given.drawn->shape;
        kept.back().range = given.drawn->range;
      } catch (const Error& error) {
        NoteMistake(StrCat("in an example or sample, ", given.slot, ": ", error.what()));
      }
    }
    return kept;
  };
  return {keep(inputs), attrs, keep(outputs)};
}

OpBuilder& OpBuilder::Example(std::initializer_list<Given> inputs,
                              std::initializer_list<Given> outputs, const Attrs& attrs) {
  record_->def.examples.push_back(MakeCase(inputs, outputs, attrs));
  return *this;
}

OpBuilder& OpBuilder::Sample(std::initializer_list<Given> inputs, const Attrs& attrs) {
  record_->def.samples.push_back(MakeCase(inputs, {}, attrs));
  return *this;
}

OpBuilder& OpBuilder::Samples(OpCase (*generate)(RandomKey)) {
  record_->def.generator = generate;
  return *this;
}

OpBuilder& OpBuilder::Invalid(std::initializer_list<Given> inputs, const Attrs& attrs,
                              std::string_view error) {
  record_->def.invalid.emplace_back(MakeCase(inputs, {}, attrs)).error = error;
  return *this;
}

OpBuilder& OpBuilder::Domain(std::string_view input, double low, double high) {
  const int slot = record_->def.InputIndex(input);
  if (slot < 0) {
    NoteMistake(StrCat("Domain must follow the input ", Quoted(input), " that it is for."));
  } else {
    record_->def.inputs[slot].domain = {low, high};
  }
  return *this;
}

OpBuilder& OpBuilder::Tolerance(double relative) {
  record_->def.tolerance = relative;
  return *this;
}

void OpBuilder::NoteMistake(const std::string& mistake) {
  if (record_->mistake.empty()) record_->mistake = mistake;
}

OpRegistration::OpRegistration(const OpBuilder& builder) noexcept { QueueRecord(builder.record()); }

}  // namespace opgrad
