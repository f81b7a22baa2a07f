#pragma once

#include <string>
#include <vector>

#include "opgrad/operators/train/train.h"

namespace opgrad {

// Cuts a Dataset into feeds.
class Batches {
 public:
  // An Error if the data does not fit the program's inputs, or has no rows.
  Batches(const Program& program, const Dataset& data);

  int64_t rows() const { return rows_; }

  // Checks that inputs of a fixed size get as many rows as they need in every batch, on every rank.
  void RequireFit(int64_t batch_size, int ranks) const;

  // Puts the rows in the order that `key` gives.
  void Shuffle(RandomKey key);

  // Rows [begin, end) in the current order. They are valid until the next call.
  const std::vector<Feed>& Take(int64_t begin, int64_t end);

  // Equal for equal data.
  std::string Fingerprint() const;

 private:
  struct Column {
    Tensor all;
    bool batched;
    Tensor buffer;
  };

  void Gather(Column& column, int64_t begin, int64_t end) const;

  std::vector<Feed> feeds_;
  std::vector<Column> columns_;  // By feed.
  int64_t rows_ = 0;
  std::vector<int64_t> order_;  // Empty until shuffled.
};

}  // namespace opgrad
