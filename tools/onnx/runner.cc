#include "opgrad/tools/onnx/runner.h"

#include <algorithm>

#include "opgrad/tools/onnx/import/importer.h"

namespace opgrad::onnx {

Runner::Runner(Model model, std::optional<uint64_t> seed, const ExecutorOptions& options)
    : model_(std::move(model)), seed_(seed), options_(options) {
  RequireSupported(model_);
  try {
    Import(nullptr);
    general_ = true;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what feeds do not mend, Run reports.
  }
}

std::vector<std::string> Runner::input_names() const {
  std::vector<std::string> names;
  for (const ValueInfo& input : model_.graph.inputs) {
    if (std::ranges::count(model_.graph.initializers, input.name, &Initializer::name) == 0) {
      names.push_back(input.name);
    }
  }
  return names;
}

std::vector<std::string> Runner::output_names() const {
  std::vector<std::string> names;
  for (const ValueInfo& output : model_.graph.outputs) names.push_back(output.name);
  return names;
}

void Runner::Import(Sample* sample) {
  executor_.reset();
  const ImportOptions defaults;
  Importer importer(model_, "model", defaults, sample);
  const ImportedModel imported = importer.Import();
  OPGRAD_REQUIRE(
      seed_ || imported.program.graph().next_stream == 0,
      "the model draws random numbers, which differ from runtime to runtime. Give a seed "
      "to run it with opgrad's generator.");
  imported.program.set_seed(seed_.value_or(0));
  outputs_ = imported.outputs;
  elements_ = importer.output_elements();
  executor_.emplace(imported.program, imported.scope, options_);
}

bool Runner::Serves(const TensorsByName& feeds) const {
  return executor_ && feeds.size() == shapes_.size() &&
         std::ranges::all_of(feeds, [&](const auto& feed) {
           const auto& [name, value] = feed;
           return shapes_.contains(name) && shapes_.at(name) == value.shape() &&
                  (!values_.contains(name) || Identical(values_.at(name), value));
         });
}

std::vector<Array> Runner::Run(const TensorsByName& feeds) {
  if (!general_ && !Serves(feeds)) {
    Sample sample{feeds};
    Import(&sample);
    shapes_.clear();
    values_.clear();
    for (const auto& [name, value] : feeds) shapes_[name] = value.shape();
    for (const std::string& name : sample.read) values_[name] = feeds.at(name).Clone();
  }
  std::vector<Feed> list;
  for (const auto& [name, value] : feeds) list.push_back({name, value});
  std::vector<Array> results;
  for (const Tensor& result : executor_->Run(list, outputs_, Updates({}))) {
    results.push_back({elements_[results.size()], result});
  }
  return results;
}

}  // namespace opgrad::onnx
