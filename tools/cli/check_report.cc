#include "opgrad/tools/cli/check_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "opgrad/framework/core/printable.h"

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
                       XmlText(report.type), seconds);
    const std::string notes = XmlText(Join(report.notes, "; "));
    if (!report) {
      xml += fmt::format("      <failure type=\"{}\" message=\"{}\">{}</failure>\n",
                         ToString(report.failures[0].check), XmlText(report.failures[0].message),
                         XmlText(ToString(report)));
    } else if (report.skipped) {
      xml += fmt::format("      <skipped message=\"{}\"/>\n", notes);
    }
    if (!notes.empty()) xml += fmt::format("      <system-out>{}</system-out>\n", notes);
    xml += "    </testcase>\n";
  }
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace opgrad::cli
