#include "opgrad/framework/io/binary_format.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/io/desc_limits.h"

namespace opgrad {
namespace {

namespace pb = google::protobuf;
using Wire = pb::internal::WireFormatLite;

[[noreturn]] void FailOnDamage() {
  Fail("it is not a binary program, or is cut short. A program in text format needs a name that ",
       "does not end in .pb.");
}

// Walks the bytes without building anything. Protobuf's parser would keep unknown fields without a
// word, and has no bound on its memory.
class Survey {
 public:
  explicit Survey(ProgramDesc& desc) : desc_(desc) {}

  // A schema without cycles bounds the recursion.
  void Walk(std::string_view bytes, const pb::Descriptor& type) {
    const bool top = &type == ProgramDesc::descriptor();
    pb::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                    static_cast<int>(bytes.size()));
    while (stream.CurrentPosition() < bytes.size()) {
      const uint32_t tag = stream.ReadTag();
      const pb::FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
      if (field == nullptr) FailOnDamage();
      const bool sized = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
      const auto own = Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field->type()));
      if (Wire::GetTagWireType(tag) != own && !(sized && field->is_packable())) FailOnDamage();
      uint32_t number = 0;
      if (sized) {
        if (!stream.ReadVarint32(&number) || number > bytes.size()) FailOnDamage();
        const std::string_view contents = bytes.substr(stream.CurrentPosition(), number);
        if (!stream.Skip(static_cast<int>(number))) FailOnDamage();
        Visit(*field, contents);
        ops += top && field->number() == ProgramDesc::kOpsFieldNumber;
      } else if (top && field->number() == ProgramDesc::kVersionFieldNumber) {
        if (!stream.ReadVarint32(&number)) FailOnDamage();
        desc_.set_version(number);
      } else {
        if (!Wire::SkipField(&stream, tag)) FailOnDamage();
        memory += sizeof(int64_t);
      }
    }
  }

  int64_t ops = 0;
  int64_t memory = 0;

 private:
  void Visit(const pb::FieldDescriptor& field, std::string_view contents) {
    if (field.message_type() != nullptr) {
      memory += kBytesOfAMessage;
      return Walk(contents, *field.message_type());
    }
    if (field.type() == pb::FieldDescriptor::TYPE_STRING) RequireUtf8(contents);
    // A packed integer may be a single byte.
    memory += sizeof(std::string) + contents.size() * (field.is_packable() ? sizeof(int64_t) : 1);
  }

  ProgramDesc& desc_;
};

}  // namespace

void ParseBinary(std::string_view bytes, ProgramDesc& desc) {
  Survey survey(desc);
  survey.Walk(bytes, *ProgramDesc::descriptor());
  OPGRAD_REQUIRE(survey.ops <= kMaxOps, "it has ", survey.ops, " ops, and the limit is ", kMaxOps,
                 ".");
  RequireMemory(survey.memory, "reading it");
  if (!desc.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) FailOnDamage();
}

}  // namespace opgrad
