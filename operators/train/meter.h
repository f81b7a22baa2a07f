#pragma once

#include <map>
#include <string>
#include <vector>

#include "opgrad/operators/train/train.h"

namespace opgrad {

inline constexpr char kLossName[] = "loss";

struct WeightedSum {
  double total = 0;
  double weight = 0;

  // 0 if nothing counted, as for a batch whose labels are all ignored.
  double mean() const { return weight == 0 ? 0 : total / weight; }
};

using WeightedSums = std::map<std::string, WeightedSum>;

Measures Means(const WeightedSums& sums);

// Fetches the loss and the metrics of a batch, in a form that adds up over batches and over ranks.
class Meter {
 public:
  // Appends the ops that it needs to `program`.
  Meter(const Program& program, const VarRef& loss, const std::map<std::string, VarRef>& metrics);

  const std::vector<Fetch>& fetches() const { return fetches_; }

  // Two numbers for each measure. They belong to the last run of the fetches, on `rows` rows.
  size_t size() const { return 2 * measures_.size(); }
  void Read(int64_t rows, double* numbers) const;

  // Of such numbers.
  static double Loss(const double* numbers) { return WeightedSum{numbers[0], numbers[1]}.mean(); }
  void AddTo(WeightedSums& sums, const double* numbers) const;

 private:
  struct Measure {
    std::string name;
    bool summed;
    Tensor value, weight;
  };

  void Add(const std::string& name, const Var& var);
  Tensor Place(const Var& var);

  std::vector<Measure> measures_;  // The loss comes first.
  std::vector<Fetch> fetches_;
};

}  // namespace opgrad
