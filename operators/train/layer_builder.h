#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "opgrad/framework/graph/apply.h"
#include "opgrad/framework/graph/graph.h"

namespace opgrad {

// The chores of a layer's function. While it lives, errors name the line that passed `x`. Unless
// Finish is called, everything added to the program is taken back.
class LayerBuilder {
 public:
  // `kind` is the stem of a fresh name. The layer has `dtype`, or else x's, which must be a float.
  LayerBuilder(std::string_view kind, const Operand& x, std::string_view name,
               std::optional<DType> dtype = {});

  // The parameter, or the other state, `<name>.<part>`. By default it has the layer's dtype.
  Var Parameter(std::string_view part, const Shape& shape, const Init& init) const;
  Var State(std::string_view part, const Shape& shape, const Init& init,
            std::optional<DType> dtype = {}) const;

  // The size of an axis of `var`, which a parameter's shape depends on. An Error unless known.
  int64_t KnownSize(const Var& var, int64_t axis) const;

  // The start of a message: the caller's line and the layer.
  const std::string& place() const { return place_; }

  template <typename Result>
  Result Finish(Result result) {
    transaction_.Commit();
    return result;
  }

 private:
  std::string Name(std::string_view part) const;

  CallSite site_;
  Program program_;
  DType dtype_;
  Graph::Transaction transaction_;
  std::string place_, name_;
};

// The update that moves a norm's running statistics.
inline constexpr std::string_view kStatisticsUpdate = "statistics";

// Uniform within 1 / sqrt(fan_in), as PyTorch's layers start.
Init WithinFanIn(int64_t fan_in);

}  // namespace opgrad
