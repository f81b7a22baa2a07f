#include "opgrad/tools/cli/check_report.h"

#include <fmt/format.h>

#include <algorithm>

namespace opgrad::cli {
namespace {

using testing::Check;
using testing::OpReport;

std::string Line(std::string_view name, size_t width, const std::function<std::string(Check)>& cell,
                 std::string_view notes) {
  std::string line = fmt::format("{:{}}", name, width);
  for (int i = 0; i < testing::kCheckCount; ++i) {
    const auto check = static_cast<Check>(i);
    line += fmt::format("  {:{}}", cell(check), ToString(check).size());
  }
  line += StrCat("  ", notes);
  return line.erase(line.find_last_not_of(' ') + 1) + "\n";
}

struct Counts {
  explicit Counts(const std::vector<JobResult>& results) {
    for (const JobResult& result : results) {
      ++(!result.report ? failed : result.report.skipped ? skipped : passed);
    }
  }

  int passed = 0, failed = 0, skipped = 0;
};

// The length of the character that starts `text`, or 0 if it is not UTF-8 that XML allows.
size_t CharacterLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 ? 1 : 0;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC0 || lead > 0xF4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (unsigned char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool barred = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
  return code < kLeast[length] || code > 0x10FFFF || barred ? 0 : length;
}

// Safe in an attribute and between tags. Bytes that XML cannot hold are spelt out.
std::string Escaped(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    if (std::string_view("<>&\"'\n\r\t").find(text[0]) != std::string_view::npos) {
      escaped += fmt::format("&#{};", byte);
    } else {
      escaped += length == 0 ? fmt::format("\\x{:02x}", byte) : text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return escaped;
}

}  // namespace

std::string TableHeader(size_t width) {
  return Line("operator", width, [](Check check) { return ToString(check); }, "notes");
}

std::string TableRow(const OpReport& report, size_t width) {
  const auto cell = [&](Check check) {
    return report.Failed(check) ? "FAILED" : report.Ran(check) ? "ok" : "-";
  };
  return Line(report.type, width, cell, Join(report.notes, "; "));
}

std::string Summary(const std::vector<JobResult>& results) {
  std::string text;
  for (const JobResult& result : results) {
    if (!result.report) text += StrCat("\n", result.report, "\n");
  }
  const Counts counts(results);
  return StrCat(text, "\n", counts.passed, " passed, ", counts.failed, " failed",
                counts.skipped > 0 ? StrCat(", ", counts.skipped, " skipped") : "");
}

std::string JUnitXml(const std::vector<JobResult>& results) {
  const Counts counts(results);
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"opgrad check\" tests=\"{}\" failures=\"{}\" skipped=\"{}\">\n",
      results.size(), counts.failed, counts.skipped);
  for (const auto& [report, seconds] : results) {
    xml += fmt::format("    <testcase classname=\"opgrad.check\" name=\"{}\" time=\"{:.3f}\">\n",
                       Escaped(report.type), seconds);
    const std::string notes = Escaped(Join(report.notes, "; "));
    if (!report) {
      xml += fmt::format("      <failure type=\"{}\" message=\"{}\">{}</failure>\n",
                         ToString(report.failures[0].check), Escaped(report.failures[0].message),
                         Escaped(ToString(report)));
    } else if (report.skipped) {
      xml += fmt::format("      <skipped message=\"{}\"/>\n", notes);
    }
    if (!notes.empty()) xml += fmt::format("      <system-out>{}</system-out>\n", notes);
    xml += "    </testcase>\n";
  }
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace opgrad::cli
