#include "opgrad/tools/onnx/import/roles.h"

#include <algorithm>
#include <set>

#include "opgrad/framework/core/error.h"

namespace opgrad::onnx {
namespace {

// In the order in which they win, where one initializer has several.
enum class Use : uint8_t { kSetting, kStatistic, kOperand, kBias, kWeight };

// By operator, a letter for each input: a weight, a running statistic, a setting, or "." for a
// plain operand.
const std::map<std::string_view, std::string_view> kUses = {
    {"BatchNormalization", ".wwrr"},
    {"CastLike", ".s"},
    {"CausalConvWithState", ".wws"},
    {"Clip", ".ss"},
    {"Conv", ".ww"},
    {"ConvTranspose", ".ww"},
    {"DeformConv", ".w.w"},
    {"DequantizeLinear", "sss"},
    {"Dropout", ".s"},
    {"GRU", ".www.ss"},
    {"Gemm", "www"},
    {"GroupNormalization", ".ww"},
    {"GroupedMatMul", ".w.w"},
    {"InstanceNormalization", ".ww"},
    {"LSTM", ".www.ssw"},
    {"LayerNormalization", ".ww"},
    {"MatMul", "ww"},
    {"MelWeightMatrix", "sssss"},
    {"NegativeLogLikelihoodLoss", ".ss"},
    {"NonMaxSuppression", "sssss"},
    {"OneHot", "sss"},
    {"PRelu", ".w"},
    {"Pad", ".ss"},
    {"Pow", ".s"},
    {"QLinearConv", "ssssssss"},
    {"QLinearMatMul", "ssssssss"},
    {"QuantizeLinear", ".ss"},
    {"RMSNormalization", ".w"},
    {"RNN", ".www.s"},
    {"Range", "sss"},
    {"Resize", ".ss"},
    {"RotaryEmbedding", ".ss"},
    {"STFT", ".ss"},
    {"SoftmaxCrossEntropyLoss", ".ss"},
    {"Upsample", ".s"},
};

class Uses {
 public:
  explicit Uses(const GraphDef& graph) { Note(graph); }

  Use Of(const std::string& name) const {
    return uses_.contains(name) ? uses_.at(name) : Use::kOperand;
  }

 private:
  void Note(const GraphDef& graph) {
    for (const Node& node : graph.nodes) {
      for (const auto& [name, attr] : node.attrs) {
        for (const GraphDef& inner : attr.graphs) Note(inner);
      }
      if (node.outputs.empty()) continue;
      if (node.type == "MatMul") products_.insert(node.outputs[0]);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const std::string name =
            aliases_.contains(node.inputs[i]) ? aliases_.at(node.inputs[i]) : node.inputs[i];
        if (node.type == "Identity") {
          aliases_[node.outputs[0]] = name;
        } else {
          uses_[name] = std::max(uses_[name], UseAt(node, i));
        }
      }
    }
  }

  Use UseAt(const Node& node, size_t input) const {
    const bool is_bias =
        node.type == "Add" && node.inputs.size() == 2 && products_.contains(node.inputs[1 - input]);
    if (is_bias) return Use::kBias;
    const auto row = kUses.find(node.type);
    const char letter = row != kUses.end() && input < row->second.size() ? row->second[input] : '.';
    return static_cast<Use>(std::string_view("sr.bw").find(letter));
  }

  std::map<std::string, Use> uses_;
  std::map<std::string, std::string> aliases_;
  std::set<std::string> products_;
};

// Zeros with ones, or zeros with one number that no softmax survives. Fresh weights are uniform.
bool IsMask(const Tensor& tensor) {
  constexpr double kHidden = -1e4;
  bool zero = false, mask = tensor.rank() >= 2;
  std::optional<double> other;
  VisitDType<kFloats>(tensor.dtype(), [&]<typename T>() {
    const T* values = tensor.data<T>();
    for (int64_t i = 0; mask && i < tensor.count(); ++i) {
      zero |= values[i] == 0;
      if (values[i] == 0) continue;
      mask = (values[i] == 1 || values[i] <= kHidden) && values[i] == other.value_or(values[i]);
      other = values[i];
    }
  });
  return mask && zero && other;
}

Role DefaultRole(const Tensor& tensor, Use use) {
  if (use == Use::kStatistic) return Role::kState;
  if (use == Use::kSetting || tensor.rank() == 0 || tensor.count() == 0) return Role::kConstant;
  if (use == Use::kWeight || (use == Use::kBias && tensor.rank() == 1)) return Role::kParameter;
  return tensor.count() == 1 || IsMask(tensor) ? Role::kConstant : Role::kParameter;
}

// The length of the longest of `prefixes` that starts `name`, or -1.
int64_t LongestMatch(const std::vector<std::string>& prefixes, const std::string& name) {
  int64_t longest = -1;
  for (const std::string& prefix : prefixes) {
    if (name.starts_with(prefix)) longest = std::max(longest, std::ssize(prefix));
  }
  return longest;
}

}  // namespace

std::vector<Role> AssignRoles(const GraphDef& graph, const ImportOptions& options) {
  const Uses uses(graph);
  std::vector<Role> roles;
  std::vector<std::string> floats;
  for (const auto& [name, array] : graph.initializers) {
    Role& role = roles.emplace_back(Role::kConstant);
    if (!IsFloat(array.values.dtype())) continue;
    floats.push_back(name);
    role = DefaultRole(array.values, uses.Of(name));
    const int64_t train = LongestMatch(options.unfreeze, name);
    const int64_t freeze = LongestMatch(options.freeze, name);
    if (role == Role::kParameter && freeze >= 0 && freeze >= train) role = Role::kState;
    if (train == std::ssize(name) && train > freeze) role = Role::kParameter;
  }
  for (const auto* prefixes : {&options.unfreeze, &options.freeze}) {
    for (const std::string& prefix : *prefixes) {
      const auto matches = [&](const std::string& name) { return name.starts_with(prefix); };
      OPGRAD_REQUIRE(std::ranges::any_of(floats, matches), "no float initializer starts with ",
                     Quoted(prefix), ".", Suggest(prefix, floats));
    }
  }
  for (const std::string& prefix : options.unfreeze) {
    OPGRAD_REQUIRE(!options.freeze.empty() || std::ranges::count(floats, prefix) > 0,
                   "nothing is frozen, so unfreezing ", Quoted(prefix), " has no effect. To train ",
                   "only that, also freeze the empty prefix, as --freeze= does.");
  }
  return roles;
}

}  // namespace opgrad::onnx
