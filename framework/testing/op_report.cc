#include <algorithm>
#include <ostream>

#include "opgrad/framework/core/text.h"
#include "opgrad/framework/testing/op_check.h"

namespace opgrad::testing {

std::string ToString(Check check) {
  constexpr const char* kNames[kCheckCount] = {"record",       "examples",     "invalid",
                                               "shapes",       "kernels",      "gradient",
                                               "second order", "forward mode", "subsets"};
  return kNames[static_cast<int>(check)];
}

bool OpReport::Failed(Check check) const {
  return std::ranges::count(failures, check, &OpFailure::check) > 0;
}

void OpReport::Add(const OpFailure& failure) {
  if (!Failed(failure.check)) failures.push_back(failure);
}

void OpReport::Note(const std::string& note) {
  if (std::ranges::count(notes, note) == 0) notes.push_back(note);
}

void OpReport::Merge(const OpReport& other) {
  for (int i = 0; i < kCheckCount; ++i) runs[i] += other.runs[i];
  for (const OpFailure& failure : other.failures) Add(failure);
  for (const std::string& note : other.notes) Note(note);
  skipped |= other.skipped;
}

std::string ToString(const OpReport& report) {
  const char* const verdict = !report ? " failed" : report.skipped ? " was skipped" : " passed";
  std::string text = report.type + verdict;
  if (!report.notes.empty()) text += StrCat(" (", Join(report.notes, "; "), ")");
  for (const OpFailure& failure : report.failures) {
    text += StrCat("\n  ", failure.check, ": ", failure.message);
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const OpReport& report) {
  return out << ToString(report);
}

}  // namespace opgrad::testing
