#pragma once

#include <optional>

#include "opgrad/framework/runtime/executor.h"
#include "opgrad/tools/onnx/import/known_values.h"
#include "opgrad/tools/onnx/model.h"
#include "opgrad/tools/onnx/onnx.h"

namespace opgrad::onnx {

// Runs a model as an ONNX runtime does, on any feeds. A model that does not import for all of its
// feeds at once, such as one whose axes are an input, is imported again whenever those that matter
// change. One thread may use it at a time.
class Runner {
 public:
  // ONNX leaves the generator open, so no other runtime would draw the same numbers. A model that
  // draws any is refused without a `seed`.
  explicit Runner(Model model, std::optional<uint64_t> seed = {},
                  const ExecutorOptions& options = {});

  // Without those that have an initializer.
  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;

  // Feeds and results are in their carriers. No state changes.
  std::vector<Array> Run(const TensorsByName& feeds);

  // Whether one import serves all feeds.
  bool general() const { return general_; }

 private:
  void Import(Sample* sample);
  bool Serves(const TensorsByName& feeds) const;

  Model model_;
  std::optional<uint64_t> seed_;
  ExecutorOptions options_;
  bool general_ = false;
  std::map<std::string, Shape> shapes_;  // Of the feeds that the last import is for.
  TensorsByName values_;                 // Of those among them that it read.
  Vars outputs_;
  std::vector<Element> elements_;
  std::optional<Executor> executor_;
};

}  // namespace opgrad::onnx
