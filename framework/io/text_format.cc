#include "opgrad/framework/io/text_format.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/io/desc_limits.h"

namespace opgrad {
namespace {

namespace pb = google::protobuf;

class FirstError : public pb::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int column, absl::string_view text) override {
#else
  void AddError(int line, int column, const std::string& text) override {
#endif
    if (!message.empty()) return;
    std::string cause(text);
    if (cause.starts_with("Interpreting non ascii")) {
      cause =
          "Outside quotes and comments, only ASCII is allowed. Is this a curly quote or a "
          "no-break space?";
    }
    message = StrCat(line + 1, ":", column + 1, ": ", cause);
  }

  std::string message;
};

std::string OnOneLine(const pb::Message& message) {
  pb::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  OPGRAD_REQUIRE(printer.PrintToString(message, &text), "a message cannot be put as text.");
  return text;
}

// A message gets a line of its own, unless it lists messages, which then get theirs.
void Print(const pb::Message& message, const std::string& indent, std::string& text) {
  const pb::Reflection& reflection = *message.GetReflection();
  const auto lists_of = [](const pb::Message& parent) {
    std::vector<const pb::FieldDescriptor*> fields;
    parent.GetReflection()->ListFields(parent, &fields);
    std::erase_if(fields,
                  [](auto* field) { return !field->is_repeated() || !field->message_type(); });
    return fields;
  };
  const std::vector<const pb::FieldDescriptor*> lists = lists_of(message);
  const std::unique_ptr<pb::Message> rest(message.New());
  rest->CopyFrom(message);
  for (const pb::FieldDescriptor* list : lists) reflection.ClearField(rest.get(), list);
  if (std::string line = OnOneLine(*rest); !line.empty()) {
    line.back() = '\n';
    text += indent + line;
  }
  for (const pb::FieldDescriptor* list : lists) {
    for (int i = 0; i < reflection.FieldSize(message, list); ++i) {
      const pb::Message& entry = reflection.GetRepeatedMessage(message, list, i);
      text += StrCat(indent, std::string(list->name()), " {");
      if (lists_of(entry).empty()) {
        text += " " + OnOneLine(entry) + "}\n";
      } else {
        Print(entry, indent + "  ", text += "\n");
        text += indent + "}\n";
      }
    }
  }
}

}  // namespace

DescLocator ParseText(std::string_view text, std::string_view file, pb::Message& message) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  OPGRAD_REQUIRE(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"), file,
                 ": the text is UTF-16. Save it as UTF-8.");
  OPGRAD_REQUIRE(text.substr(0, 16).find('\0') == std::string_view::npos, file,
                 ": it holds binary data, where text was expected.");
  RequireDescBytes(text.size());
  const int64_t messages = std::ranges::count_if(text, [](char c) { return c == '{' || c == '<'; });
  RequireMemory(std::ssize(text) + messages * kBytesOfAMessage, "reading it");
  // With lines that end in a bare carriage return, the first comment would swallow the file.
  std::string lines(text);
  if (text.find('\n') == std::string_view::npos) std::ranges::replace(lines, '\r', '\n');
  FirstError error;
  const auto places = std::make_shared<pb::TextFormat::ParseInfoTree>();
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(places.get());
  OPGRAD_REQUIRE(parser.ParseFromString(lines, &message), file, ":", error.message);
  RequireUtf8(message);
  return [places, descriptor = message.GetDescriptor(), file = std::string(file)](int field,
                                                                                  int index) {
    const int line = places->GetLocation(descriptor->FindFieldByNumber(field), index).line;
    return line < 0 ? Location() : Location(file, line + 1);
  };
}

std::string PrintText(const pb::Message& message) {
  std::string text;
  Print(message, "", text);
  return text;
}

}  // namespace opgrad
