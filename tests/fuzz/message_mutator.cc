#include "opgrad/tests/fuzz/message_mutator.h"

#include <cmath>
#include <vector>

namespace opgrad::fuzz {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

// One value in a message.
struct Place {
  const pb::Reflection& reflection() const { return *owner->GetReflection(); }

  std::string Text() const {
    return index < 0 ? reflection().GetString(*owner, field)
                     : reflection().GetRepeatedString(*owner, field, index);
  }

  pb::Message& Child() const {
    return index < 0 ? *reflection().MutableMessage(owner, field)
                     : *reflection().MutableRepeatedMessage(owner, field, index);
  }

  pb::Message* owner;
  const Field* field;
  int index;  // -1 unless the field is repeated. The field's size appends.
};

void Collect(pb::Message& message, std::vector<Place>& places) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const Field* field : fields) {
    const int count = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
    for (int i = 0; i < count; ++i) {
      const Place place{&message, field, field->is_repeated() ? i : -1};
      places.push_back(place);
      if (field->message_type() != nullptr) Collect(place.Child(), places);
    }
  }
}

// Text of the same field if a few draws find one, and else any.
std::string OtherText(const Field* field, const std::vector<Place>& places, Dice& dice) {
  std::string any;
  for (int draw = 0; draw < 30; ++draw) {
    const Place& other = dice.Pick(places);
    if (other.field->cpp_type() != Field::CPPTYPE_STRING) continue;
    any = other.Text();
    if (other.field == field || dice.OneIn(20)) break;
  }
  if (field->type() == Field::TYPE_BYTES && !any.empty())
    any[dice.Below(any.size())] ^= 1 << dice.Below(8);
  return any;
}

void Randomise(const Place& place, const std::vector<Place>& places, Dice& dice) {
  const auto [owner, field, index] = place;
  const pb::Reflection& r = place.reflection();
  const bool appends = index >= 0 && index == r.FieldSize(*owner, field);
#define OPGRAD_PUT(kType, Type, value)                  \
  case Field::kType:                                    \
    return index < 0 ? r.Set##Type(owner, field, value) \
           : appends ? r.Add##Type(owner, field, value) \
                     : r.SetRepeated##Type(owner, field, index, value)
  switch (field->cpp_type()) {
    OPGRAD_PUT(CPPTYPE_INT32, Int32, static_cast<int32_t>(dice.Integer()));
    OPGRAD_PUT(CPPTYPE_UINT32, UInt32, static_cast<uint32_t>(dice.Integer()));
    OPGRAD_PUT(CPPTYPE_INT64, Int64, dice.Integer());
    OPGRAD_PUT(CPPTYPE_UINT64, UInt64, dice.Integer());
    OPGRAD_PUT(CPPTYPE_FLOAT, Float, static_cast<float>(dice.Real()));
    OPGRAD_PUT(CPPTYPE_DOUBLE, Double, dice.Real());
    OPGRAD_PUT(CPPTYPE_BOOL, Bool, dice.OneIn(2));
    OPGRAD_PUT(CPPTYPE_ENUM, Enum,
               field->enum_type()->value(dice.Below(field->enum_type()->value_count())));
    OPGRAD_PUT(CPPTYPE_STRING, String, OtherText(field, places, dice));
    case Field::CPPTYPE_MESSAGE: {
      // A field that is absent can only be reached from its message.
      pb::Message& child = appends ? *r.AddMessage(owner, field) : place.Child();
      const pb::Descriptor& type = *child.GetDescriptor();
      if (type.field_count() == 0) return;
      const Field* inner = type.field(dice.Below(type.field_count()));
      // Making a message beside another member of a oneof frees that one, and `places` in it.
      const pb::OneofDescriptor* oneof = inner->containing_oneof();
      if (oneof != nullptr && inner->message_type() != nullptr &&
          child.GetReflection()->HasOneof(child, oneof)) {
        return child.GetReflection()->ClearOneof(&child, oneof);
      }
      const int end = inner->is_repeated() ? child.GetReflection()->FieldSize(child, inner) : -1;
      Randomise({&child, inner, end}, places, dice);
    }
  }
#undef OPGRAD_PUT
}

}  // namespace

int64_t Dice::Integer() {
  static constexpr int64_t kEdges[] = {15, 16, 17, 31, 33, 64, 65, 130, 513};
  static constexpr int64_t kHuge[] = {INT32_MAX,        int64_t{1} << 31, int64_t{1} << 32,
                                      int64_t{1} << 40, int64_t{1} << 61, int64_t{1} << 62,
                                      INT64_MAX - 1,    INT64_MAX};
  if (OneIn(6)) return OneIn(3) ? -Pick(kHuge) - Below(2) : Pick(kHuge);
  if (OneIn(6)) return Pick(kEdges);
  return OneIn(6) ? -1 - Below(5) : Below(OneIn(2) ? 4 : 10);
}

double Dice::Real() {
  static constexpr double kOdd[] = {NAN,   INFINITY, -INFINITY, -0.0, 0.5,
                                    0.999, 1e-45,    1e-320,    3e38};
  return OneIn(2) ? Pick(kOdd) : static_cast<double>(Integer());
}

void MutateOneValue(pb::Message& message, Dice& dice) {
  std::vector<Place> places;
  Collect(message, places);
  if (places.empty()) return;
  // Most values are names, and most changes of a name are refused at once.
  Place place = dice.Pick(places);
  for (int draw = 0; draw < 3 && place.field->cpp_type() >= Field::CPPTYPE_STRING; ++draw) {
    place = dice.Pick(places);
  }
  const auto [owner, field, index] = place;
  const pb::Reflection& r = place.reflection();
  const int size = index < 0 ? 0 : r.FieldSize(*owner, field);
  const int choice = dice.Below(10);
  if (choice > 2 || (choice > 0 && index < 0)) return Randomise(place, places, dice);
  if (index < 0) return r.ClearField(owner, field);
  if (choice == 0) {
    for (int i = index; i + 1 < size; ++i) r.SwapElements(owner, field, i, i + 1);
    return r.RemoveLast(owner, field);
  }
  if (choice == 1) return r.SwapElements(owner, field, index, dice.Below(size));
  if (field->message_type() != nullptr) return r.AddMessage(owner, field)->CopyFrom(place.Child());
  Randomise({owner, field, size}, places, dice);
}

void MutateEveryEqual(pb::Message& message, std::string_view field, Dice& dice) {
  std::vector<Place> places;
  Collect(message, places);
  std::erase_if(places, [&](const Place& place) {
    return place.index < 0 || place.field->cpp_type() != Field::CPPTYPE_INT64 ||
           place.field->name() != field;
  });
  if (places.empty()) return;
  const auto value = [](const Place& at) {
    return at.reflection().GetRepeatedInt64(*at.owner, at.field, at.index);
  };
  const int64_t from = value(dice.Pick(places)), to = dice.Integer();
  for (const Place& at : places) {
    if (value(at) == from) at.reflection().SetRepeatedInt64(at.owner, at.field, at.index, to);
  }
}

}  // namespace opgrad::fuzz
