// What `opgrad check` prints and writes.

#pragma once

#include <string>
#include <vector>

#include "opgrad/tools/cli/isolation.h"

namespace opgrad::cli {

// Lines of a table whose first column is `width` wide.
std::string TableHeader(size_t width);
std::string TableRow(const testing::OpReport& report, size_t width);

// Each failure in full, and then the counts.
std::string Summary(const std::vector<JobResult>& results);

// A test case for each report.
std::string JUnitXml(const std::vector<JobResult>& results);

}  // namespace opgrad::cli
