#include "opgrad/framework/io/safetensors_header.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";

struct TypeName {
  std::string_view name;
  StoredType type;
};

constexpr TypeName kTypeNames[] = {
    {"BOOL", {StoredType::kBool, 1}},    {"U8", {StoredType::kUnsigned, 1}},
    {"U16", {StoredType::kUnsigned, 2}}, {"U32", {StoredType::kUnsigned, 4}},
    {"U64", {StoredType::kUnsigned, 8}}, {"I8", {StoredType::kSigned, 1}},
    {"I16", {StoredType::kSigned, 2}},   {"I32", {StoredType::kSigned, 4}},
    {"I64", {StoredType::kSigned, 8}},   {"BF16", {StoredType::kBrain, 2}},
    {"F16", {StoredType::kFloat, 2}},    {"F32", {StoredType::kFloat, 4}},
    {"F64", {StoredType::kFloat, 8}},
};

// Takes the header token by token. A tree of it could be fifty times its size, and would hide a
// name that is given twice.
class HeaderReader final : public nlohmann::json_sax<Json> {
 public:
  SafetensorsHeader Read(std::string_view json) try {
    Json::sax_parse(json, this);
    return std::move(header_);
  } catch (...) {
    if (name_.empty()) throw;
    RethrowAt(name_ == kMetadataKey ? "its metadata" : StrCat("tensor ", Quoted(name_)));
  }

  bool start_object(size_t) override {
    Expect(place_ == kStart || place_ == kTop);
    if (place_ == kTop) unread_ = {"data_offsets", "dtype", "shape"};
    entry_ = {};
    place_ = place_ == kStart ? kTop : name_ == kMetadataKey ? kMetadata : kEntry;
    return true;
  }

  bool key(std::string& text) override {
    (place_ == kTop ? name_ : field_) = text;
    if (place_ == kEntry) {
      OPGRAD_REQUIRE(unread_.erase(text) == 1, "the header has an unknown or repeated key, ",
                     Quoted(text.substr(0, 24)), ".");
    }
    return true;
  }

  bool end_object() override {
    if (place_ == kEntry) {
      OPGRAD_REQUIRE(unread_.empty(), "the header lacks its ", Quoted(*unread_.begin()), ".");
      OPGRAD_REQUIRE(header_.entries.emplace(name_, entry_).second, "the header names it twice.");
    }
    place_ = kTop;
    name_.clear();
    return true;
  }

  bool start_array(size_t) override {
    Expect(place_ == kEntry && field_ != "dtype");
    place_ = kList;
    list_ = {};
    return true;
  }

  bool end_array() override {
    place_ = kEntry;
    if (field_ == "shape") {
      entry_.array.shape = list_;
    } else {
      OPGRAD_REQUIRE(list_.rank() == 2, "its data_offsets must be two numbers, not ", list_, ".");
      entry_.begin = list_[0];
      entry_.end = list_[1];
    }
    return true;
  }

  bool number_unsigned(uint64_t value) override {
    Expect(place_ == kList && value <= INT64_MAX);
    list_.push_back(static_cast<int64_t>(value));
    return true;
  }

  bool string(std::string& text) override {
    if (place_ == kMetadata) {
      OPGRAD_REQUIRE(header_.metadata.emplace(field_, text).second, "it has the key ",
                     Quoted(field_), " twice.");
      return true;
    }
    Expect(place_ == kEntry && field_ == "dtype");
    const TypeName* known = std::ranges::find(kTypeNames, text, &TypeName::name);
    if (known != std::end(kTypeNames)) {
      entry_.array.type = known->type;
    } else {
      entry_.array.foreign_type = Quoted(text.substr(0, 24));
    }
    return true;
  }

  bool null() override { return Expect(place_ == kTop && name_ == kMetadataKey); }
  bool boolean(bool) override { return Expect(false); }
  bool number_integer(int64_t) override { return Expect(false); }
  bool number_float(double, const std::string&) override { return Expect(false); }
  bool binary(Json::binary_t&) override { return Expect(false); }

  bool parse_error(size_t position, const std::string&, const Json::exception&) override {
    Fail("the header is not JSON in UTF-8, at its byte ", position, ".");
  }

 private:
  enum Place : uint8_t { kStart, kTop, kMetadata, kEntry, kList };

  bool Expect(bool condition) const {
    OPGRAD_REQUIRE(condition, "the header is malformed: expected ",
                   place_ == kList       ? "a size from 0 to 2^63 - 1"
                   : place_ < kMetadata  ? "an object"
                   : place_ == kMetadata ? "text"
                   : field_ == "dtype"   ? "the name of a dtype"
                                         : "a list",
                   place_ < kMetadata ? "" : " in " + Quoted(field_), ".");
    return true;
  }

  SafetensorsHeader header_;
  Place place_ = kStart;
  std::string name_, field_;  // The last key at the top, and the last below it.
  std::set<std::string> unread_;
  SafetensorsHeader::Entry entry_;
  Shape list_;
};

std::string JsonString(const std::string& text) try {
  return Json(text).dump();
} catch (const Json::type_error&) {
  Fail("safetensors needs text in UTF-8, which ", Quoted(text.substr(0, 80)), " is not.");
}

}  // namespace

SafetensorsHeader ParseSafetensorsHeader(std::string_view json) {
  return HeaderReader().Read(json);
}

std::string ToJson(const SafetensorsHeader& header) {
  std::vector<std::string> members, notes;
  for (const auto& [key, text] : header.metadata) {
    notes.push_back(StrCat(JsonString(key), ":", JsonString(text)));
  }
  if (!notes.empty()) members.push_back(StrCat(Quoted(kMetadataKey), ":{", Join(notes, ","), "}"));
  for (const auto& [name, entry] : header.entries) {
    OPGRAD_REQUIRE(name != kMetadataKey, "safetensors keeps the name ", Quoted(name),
                   " for itself.");
    members.push_back(StrCat(JsonString(name), R"(:{"dtype":")",
                             std::ranges::find(kTypeNames, entry.array.type, &TypeName::type)->name,
                             R"(","shape":)", entry.array.shape, R"(,"data_offsets":[)",
                             entry.begin, ",", entry.end, "]}"));
  }
  return StrCat("{", Join(members, ","), "}");
}

}  // namespace opgrad
