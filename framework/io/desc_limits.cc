#include "opgrad/framework/io/desc_limits.h"

#include <vector>

#include "opgrad/framework/core/error.h"

#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include <utf8_validity.h>
#endif

namespace opgrad {

namespace pb = google::protobuf;

void RequireDescBytes(size_t bytes) {
  OPGRAD_REQUIRE(bytes <= kMaxDescBytes, "the program takes ", bytes,
                 " bytes, and its format allows ", kMaxDescBytes,
                 ". Keep large values in a checkpoint.");
}

void RequireUtf8(std::string_view text) {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  const bool valid = utf8_range::IsStructurallyValid({text.data(), text.size()});
#else
  const bool valid = pb::internal::IsStructurallyValidUTF8({text.data(), text.size()});
#endif
  OPGRAD_REQUIRE(valid, Quoted(text.substr(0, 80)),
                 " is not in UTF-8, as names and other text must be.");
}

void RequireUtf8(const pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    const bool is_text = field->type() == pb::FieldDescriptor::TYPE_STRING;
    if (!is_text && field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      is_text ? RequireUtf8(reflection.GetString(message, field))
              : RequireUtf8(reflection.GetMessage(message, field));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      is_text ? RequireUtf8(reflection.GetRepeatedString(message, field, i))
              : RequireUtf8(reflection.GetRepeatedMessage(message, field, i));
    }
  }
}

}  // namespace opgrad
