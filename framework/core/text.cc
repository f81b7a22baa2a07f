#include "opgrad/framework/core/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace opgrad {
namespace {

// Edits that turn `a` into `b`, ignoring case. Swapping two neighbours counts as one.
size_t EditDistance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string ToString(double value) { return fmt::to_string(value); }
std::string ToString(float value) { return fmt::to_string(value); }

std::string ToString(const std::vector<int64_t>& values) {
  return fmt::format("[{}]", fmt::join(values, ", "));
}

std::string JoinPieces(std::initializer_list<TextPiece> pieces) {
  std::string text;
  for (const TextPiece& piece : pieces) text += piece.text();
  return text;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string Quoted(std::string_view text) { return fmt::format("{:?}", text); }

std::string Suggest(std::string_view name, const std::vector<std::string>& known) {
  constexpr size_t kLongestCompared = 256;
  constexpr size_t kMostListed = 8;
  const std::string* nearest = nullptr;
  size_t least = (name.size() + 1) / 3 + 1;
  for (const std::string& candidate : known) {
    if (std::max(name.size(), candidate.size()) > kLongestCompared) continue;
    if (const size_t distance = EditDistance(name, candidate); distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  if (nearest != nullptr) return StrCat(" Did you mean ", Quoted(*nearest), "?");
  if (known.empty() || known.size() > kMostListed) return "";
  std::vector<std::string> quoted;
  for (const std::string& candidate : known) quoted.push_back(Quoted(candidate));
  return StrCat(" Choose from ", Join(quoted), ".");
}

}  // namespace opgrad
