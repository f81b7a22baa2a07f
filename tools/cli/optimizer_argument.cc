#include "opgrad/tools/cli/optimizer_argument.h"

#include <map>
#include <variant>

#include "opgrad/framework/core/error.h"
#include "opgrad/operators/train/optimizers.h"
#include "opgrad/tools/cli/call_argument.h"

namespace opgrad::cli {
namespace {

using Settings = std::map<std::string, std::variant<double*, bool*>>;

Settings OwnSettings(Sgd&) { return {}; }
Settings OwnSettings(Momentum& o) { return {{"momentum", &o.momentum}, {"nesterov", &o.nesterov}}; }
Settings OwnSettings(RMSProp& o) { return {{"alpha", &o.alpha}, {"epsilon", &o.epsilon}}; }
Settings OwnSettings(Adagrad& o) {
  return {{"initial_squares", &o.initial_squares}, {"epsilon", &o.epsilon}};
}
template <typename AnyAdam>
Settings OwnSettings(AnyAdam& o) {
  return {{"beta1", &o.beta1}, {"beta2", &o.beta2}, {"epsilon", &o.epsilon}};
}

template <typename Map>
const auto& LookUp(const Map& map, const std::string& name, std::string_view what) {
  std::vector<std::string> known;
  for (const auto& entry : map) known.push_back(entry.first);
  OPGRAD_REQUIRE(map.contains(name), "there is no ", what, " ", Quoted(name), ".",
                 Suggest(name, known));
  return map.at(name);
}

void Set(const Settings& settings, const Attrs& attrs) {
  for (const auto& [name, value] : attrs) {
    const auto& setting = LookUp(settings, name, "setting");
    if (bool* const* flag = std::get_if<bool*>(&setting)) {
      **flag = value.As(AttrType::kBool).values().ints[0] != 0;
    } else {
      *std::get<double*>(setting) = value.As(AttrType::kFloat).values().floats[0];
    }
  }
}

using Schedule = std::function<LearningRate(const LearningRate&)>;

template <typename Kind>
Optimizer Make(const Attrs& attrs, const Schedule& schedule) {
  Kind optimizer;
  Settings settings = OwnSettings(optimizer);
  settings["weight_decay"] = &optimizer.weight_decay;
  Set(settings, attrs);
  optimizer.learning_rate = schedule(optimizer.learning_rate);
  return optimizer;
}

}  // namespace

Optimizer ParseOptimizer(std::string_view text, const Schedule& schedule) try {
  const std::map<std::string, Optimizer (*)(const Attrs&, const Schedule&)> kinds = {
      {"sgd", Make<Sgd>},         {"momentum", Make<Momentum>}, {"adagrad", Make<Adagrad>},
      {"rmsprop", Make<RMSProp>}, {"adam", Make<Adam>},         {"adamw", Make<AdamW>}};
  const CallArgument call = ParseCall(text);
  OPGRAD_REQUIRE(call.inputs.empty() && call.attrs.Find("learning_rate") == nullptr,
                 "write its settings as NAME=VALUE, and its rate as --learning_rate.");
  return LookUp(kinds, call.name, "optimizer")(call.attrs, schedule);
} catch (...) {
  RethrowAt("--optimizer");
}

}  // namespace opgrad::cli
