#include "opgrad/framework/graph/composite.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "opgrad/framework/graph/attr_descs.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/composite_body.h"
#include "opgrad/framework/registry/complete_record.h"

namespace opgrad {
namespace {

template <typename Desc>
DTypes DTypesOf(const Desc& desc) {
  DTypes dtypes;
  for (int i = 0; i < desc.dtypes_size(); ++i) dtypes = dtypes | FromDesc(desc.dtypes(i));
  return dtypes;
}

SlotDef ReadSlot(const OpProto::Slot& desc) {
  OPGRAD_REQUIRE(desc.sizes_attr().empty(), "the slot ", Quoted(desc.name()),
                 " has a sizes_attr, which only an operator written in C++ can have.");
  const auto flag = [](bool set, SlotFlags value) { return set ? value : kPlainSlot; };
  return {desc.name(),
          flag(desc.duplicable(), kDuplicable) | flag(desc.optional(), kOptional) |
              flag(desc.intermediate(), kIntermediate) | flag(desc.no_gradient(), kNoGradient) |
              flag(desc.shape_only(), kShapeOnly) | flag(desc.is_static(), kStatic),
          DTypesOf(desc)};
}

AttrType ParseAttrType(const std::string& name) {
  std::vector<std::string> known;
  for (int element = AttrType::kBool; element <= AttrType::kTensor; ++element) {
    for (const bool list : {false, true}) {
      const AttrType type(static_cast<AttrType::Element>(element), list);
      if (type == ListOf(AttrType::kTensor)) continue;
      if (known.emplace_back(ToString(type)) == name) return type;
    }
  }
  Fail("there is no type ", Quoted(name), ".", Suggest(name, known));
}

AttrDef ReadAttr(const OpProto::Attr& desc) {
  std::optional<Attribute> fallback;
  if (desc.has_default_value()) {
    google::protobuf::RepeatedPtrField<OpDesc::Attr> one;
    (*one.Add() = desc.default_value()).set_name(desc.name());
    fallback = FromDesc(one).begin()->value;
  }
  OPGRAD_REQUIRE(fallback || !desc.type().empty(), "the attribute ", Quoted(desc.name()),
                 " needs a type or a default_value.");
  AttrDef attr{desc.name(), desc.type().empty() ? fallback->type() : ParseAttrType(desc.type()),
               desc.doc(), fallback, desc.required()};
  if (desc.has_min() || desc.has_max()) {
    attr.range = {desc.has_min() ? desc.min() : -INFINITY, desc.has_max() ? desc.max() : INFINITY};
  }
  attr.choices.assign(desc.choices().begin(), desc.choices().end());
  return attr;
}

template <typename Descs>
bool HasName(const Descs& descs, std::string_view name) {
  return std::ranges::any_of(descs, [&](const auto& desc) { return desc.name() == name; });
}

// An op that is not told its mode follows the composite's, which ForInference can reach.
void PassOnTraining(OpProto& proto, const std::vector<const OpDef*>& defs) {
  const std::string name(builtin::kTrainingAttr);
  for (int i = 0; i < proto.body_size(); ++i) {
    const AttrDef* mode = defs[i]->FindAttr(name);
    if (mode == nullptr || mode->type != AttrType::kBool) continue;
    if (HasName(proto.body(i).attrs(), name)) continue;
    OpDesc::Attr& passed = *proto.mutable_body(i)->add_attrs();
    passed.set_name(name);
    passed.add_arguments(name);
    if (HasName(proto.attrs(), name)) continue;
    OpProto::Attr& declared = *proto.add_attrs();
    declared.set_name(name);
    declared.set_doc("False in test mode.");
    declared.mutable_default_value()->set_b(true);
  }
}

OpDef ReadRecord(const OpProto& proto, bool random, Location at) {
  OpDef def{.type = proto.type(), .doc = proto.doc(), .location = at, .random = random};
  for (const OpProto::Slot& slot : proto.inputs()) def.inputs.push_back(ReadSlot(slot));
  for (const OpProto::Slot& slot : proto.outputs()) def.outputs.push_back(ReadSlot(slot));
  for (const OpProto::Attr& attr : proto.attrs()) def.attrs.push_back(ReadAttr(attr));
  if (random) def.inputs.push_back({std::string(builtin::kKeySlot), kOptional, DType::kInt64});
  def.dtypes = proto.dtypes().empty() ? kAnyDType : DTypesOf(proto);
  return def;
}

// A registered composite is a copy of the record, with the same body.
const void* IdentityOf(const OpDef& def) {
  const CompositeBody* body = CompositeBodyOf(def);
  return body != nullptr ? static_cast<const void*>(body) : &def;
}

// Returns the first record that had this text and these operators in its body.
const OpDef& Intern(const OpDef& def, const CompositeBody& body) {
  using Key = std::pair<std::string, std::vector<const void*>>;
  static std::mutex mutex;
  static auto& known = *new std::map<Key, OpDef>;
  Key key(body.proto().SerializeAsString(), {});
  for (const OpDef* inner : body.defs()) key.second.push_back(IdentityOf(*inner));
  const std::lock_guard lock(mutex);
  return known.try_emplace(std::move(key), def).first->second;
}

const OpDef* FindRegisteredTwin(const OpDef& def) {
  const OpDef* registered = FindOp(def.type);
  return registered != nullptr && IdentityOf(*registered) == IdentityOf(def) ? registered : nullptr;
}

std::string PlaceOf(std::string_view type, Location at) {
  return StrCat("operator ", type, at ? StrCat(" (defined at ", at, ")") : "");
}

}  // namespace

LocalOps::LocalOps(const ProgramDesc& desc, const DescLocator& locate) {
  RequireKnownVersion(desc);
  for (int i = 0; i < desc.operators_size(); ++i) {
    Define(desc.operators(i), locate ? locate(ProgramDesc::kOperatorsFieldNumber, i) : Location());
  }
}

const OpDef& LocalOps::Define(const OpProto& proto, Location at,
                              const std::vector<Location>& lines) try {
  OPGRAD_REQUIRE(!by_type_.contains(proto.type()), "it is defined twice.");
  OPGRAD_REQUIRE(!proto.body().empty(), "it has no body.");
  std::vector<const OpDef*> inner;
  for (const OpDesc& op : proto.body()) inner.push_back(&Get(op.type()));
  OpProto complete = proto;
  PassOnTraining(complete, inner);
  const auto body = std::make_shared<const CompositeBody>(std::move(complete), inner, lines);

  OpRecord record{ReadRecord(body->proto(), body->needs_key(), at)};
  record.def.body = AsBody(body);
  CompleteRecord(record, nullptr);
  body->Check(record.def);

  // The registered one may have gained kernels.
  const OpDef& def = Intern(record.def, *body);
  const OpDef* twin = FindRegisteredTwin(def);
  return *(by_type_[def.type] = defs_.emplace_back(twin != nullptr ? twin : &def));
} catch (...) {
  RethrowAt(PlaceOf(proto.type(), at));
}

const OpDef* LocalOps::Find(std::string_view type) const {
  const auto own = by_type_.find(type);
  return own != by_type_.end() ? own->second : FindOp(type);
}

const OpDef& LocalOps::Get(std::string_view type) const {
  const OpDef* def = Find(type);
  return def != nullptr ? *def : GetOp(type);
}

std::vector<const OpDef*> LocalOps::Register() const {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  for (const OpDef* def : defs_) {
    const OpDef* other = FindOp(def->type);
    OPGRAD_REQUIRE(other == nullptr || FindRegisteredTwin(*def) != nullptr,
                   PlaceOf(def->type, def->location),
                   ": a different operator of this type is registered at ", other->location,
                   ". Choose another name.");
    OPGRAD_REQUIRE(!def->type.ends_with(kGradOpSuffix), PlaceOf(def->type, def->location),
                   ": only C++ can register a grad op. Choose a name without ", kGradOpSuffix, ".");
  }
  std::vector<const OpDef*> registered;
  for (const OpDef* def : defs_) {
    const OpDef* twin = FindRegisteredTwin(*def);
    registered.push_back(twin != nullptr ? twin : &opgrad::Register({*def}));
  }
  return registered;
}

}  // namespace opgrad
