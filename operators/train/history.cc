#include "opgrad/operators/train/history.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace opgrad {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMostReportsKept = 1000;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// A file may nest deeper than the stack could copy.
Json Parse(std::string_view text) {
  return Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
    OPGRAD_REQUIRE(depth < 8, "it is nested too deeply.");
    return true;
  });
}

double NumberIn(const Json& json) { return json.is_null() ? NAN : json.get<double>(); }

int64_t CountIn(const Json& json, const char* key) {
  const Json& count = json.at(key);
  OPGRAD_REQUIRE(count.is_number_unsigned() && count.get<uint64_t>() < uint64_t{1} << 60, key,
                 " is not a count.");
  return count.get<int64_t>();
}

Json ToJson(const TrainReport& report) {
  Json json = {{"step", report.step},
               {"epoch", report.epoch},
               {"seconds", std::round(report.seconds * 1e3) / 1e3},
               {"rows_per_second", std::round(report.rows_per_second * 10) / 10},
               {"training", report.training}};
  if (!report.validation.empty()) json["validation"] = report.validation;
  return json;
}

Measures MeasuresIn(const Json& json) {
  Measures measures;
  for (const auto& [name, value] : json.items()) measures[name] = NumberIn(value);
  return measures;
}

TrainReport ReportIn(const Json& json) {
  return {CountIn(json, "step"),
          NumberIn(json.at("epoch")),
          NumberIn(json.at("seconds")),
          NumberIn(json.at("rows_per_second")),
          MeasuresIn(json.at("training")),
          json.contains("validation") ? MeasuresIn(json["validation"]) : Measures()};
}

Json ToJson(const Series& series) {
  return {{"stride", series.stride}, {"filled", series.filled}, {"points", series.points}};
}

Series SeriesIn(const Json& json) {
  Series series{.stride = CountIn(json, "stride"), .filled = CountIn(json, "filled")};
  for (const Json& point : json.at("points")) {
    series.points.push_back({NumberIn(point.at(0)), NumberIn(point.at(1))});
  }
  return series;
}

}  // namespace

std::string ToString(const History& history) {
  Json unreported = Json::object(), reports = Json::array();
  for (const auto& [name, sum] : history.unreported) unreported[name] = {sum.total, sum.weight};
  for (const TrainReport& report :
       std::span(history.reports).last(std::min(history.reports.size(), kMostReportsKept))) {
    reports.push_back(ToJson(report));
  }
  return Dump({{"step", history.position.step},
               {"epoch", history.position.epoch},
               {"row", history.position.row},
               {"rows", history.rows},
               {"seed", history.seed},
               {"seconds", history.seconds},
               {"unreported", unreported},
               {"reports", reports},
               {"training_loss", ToJson(history.training_loss)},
               {"validation_loss", ToJson(history.validation_loss)}});
}

History ParseHistory(std::string_view text) try {
  const Json json = Parse(text);
  OPGRAD_REQUIRE(json.at("seed").is_number_unsigned(), "its seed is not a whole number.");
  History history{.position = {CountIn(json, "step"), CountIn(json, "epoch"), CountIn(json, "row")},
                  .rows = CountIn(json, "rows"),
                  .seed = json["seed"].get<uint64_t>(),
                  .seconds = NumberIn(json.at("seconds")),
                  .training_loss = SeriesIn(json.at("training_loss")),
                  .validation_loss = SeriesIn(json.at("validation_loss"))};
  OPGRAD_REQUIRE(history.position.row < history.rows, "its row lies beyond its data.");
  for (const auto& [name, sum] : json.at("unreported").items()) {
    history.unreported[name] = {NumberIn(sum.at(0)), NumberIn(sum.at(1))};
  }
  for (const Json& report : json.at("reports")) history.reports.push_back(ReportIn(report));
  return history;
} catch (...) {
  RethrowAt("its position in the data is damaged");
}

std::string ToLogLine(const TrainReport& report) { return Dump(ToJson(report)) + "\n"; }

std::string_view LogUpTo(std::string_view log, int64_t step) {
  size_t kept = 0;
  for (size_t end = 0; (end = log.find('\n', kept)) != std::string_view::npos; kept = end + 1) {
    const Json line = Json::parse(log.substr(kept, end - kept), nullptr, false);
    if (!line.contains("step") || !line["step"].is_number() || line["step"] > step) break;
  }
  return log.substr(0, kept);
}

}  // namespace opgrad
