// ONNX's own cases, from Debian's libonnx-testdata. Each refusal is printed with its reason.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <filesystem>
#include <iostream>

#include "opgrad/framework/io/file.h"
#include "opgrad/tests/tools/onnx/cases.h"
#include "opgrad/tools/onnx/read_model.h"
#include "opgrad/tools/onnx/runner.h"

namespace opgrad::onnx {
namespace {

namespace fs = std::filesystem;

// These cases store a bfloat16 as the uint16 with its bits.
Array AsDeclared(const Array& array, const ValueInfo& declared) {
  if (declared.element != Element::kBfloat16 || array.element != Element::kUint16) return array;
  std::vector<float> values;
  for (int32_t bits : array.values.ToVector<int32_t>()) {
    values.push_back(std::bit_cast<float>(bits << 16));
  }
  return {Element::kBfloat16, Tensor::FromVector(values, array.values.shape())};
}

std::vector<Array> ReadArrays(const fs::path& folder, const char* stem,
                              const std::vector<ValueInfo>& declared) {
  std::vector<Array> arrays;
  for (fs::path path; exists(path = folder / StrCat(stem, "_", arrays.size(), ".pb"));) {
    arrays.push_back(AsDeclared(ParseArray(ReadFile(path)), declared.at(arrays.size())));
  }
  return arrays;
}

// The stored outputs of these cases contradict the operators' definitions. Later releases of ONNX
// correct them: a fractional size counts as the whole one that the output has, and MaxUnpool's
// indices count places in that output.
const std::map<std::string, std::vector<float>> kCorrected = {
    {"test_maxunpool_export_with_output_shape",
     {0, 0, 0, 0, 0, 5, 0, 6, 0, 0, 0, 0, 0, 7, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
    {"test_resize_downsample_scales_cubic_align_corners", {1, 2.5, 4, 7, 8.5, 10, 13, 14.5, 16}},
    {"test_resize_downsample_scales_linear_align_corners", {1, 4}},
};

// By the tolerances of ONNX's runner. Empty if they agree.
std::string Difference(const Array& actual, const Array& expected) {
  if (actual.element != expected.element || actual.values.shape() != expected.values.shape()) {
    return StrCat(actual.element, " ", actual.values.shape(), " is not ", expected.element, " ",
                  expected.values.shape());
  }
  if (!IsFloat(actual.values.dtype()) && Identical(actual.values, expected.values)) return "";
  const double relative = !IsFloat(actual.values.dtype())        ? 0
                          : actual.element == Element::kBfloat16 ? 0x1p-6
                                                                 : 1e-3;
  const std::vector<double> a = actual.values.ToVector(), b = expected.values.ToVector();
  for (size_t i = 0; i < a.size(); ++i) {
    const bool close =
        std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= 1e-7 + relative * std::abs(b[i]);
    if (close || a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    return StrCat("element ", i, " is ", a[i], ", not ", b[i]);
  }
  return relative == 0 ? "the integers differ" : "";
}

void ForgetSizes(GraphDef& graph) {
  for (ValueInfo& input : graph.inputs) {
    if (input.shape) input.shape->assign(input.shape->size(), {});
  }
}

// Returns whether one import served for any feeds. A refusal is an Error.
bool CheckCase(const fs::path& folder, bool forget_sizes) {
  Model model = ReadModel(folder / "model.onnx");
  if (forget_sizes) ForgetSizes(model.graph);
  const fs::path data = folder / "test_data_set_0";
  Runner runner(model);
  TensorsByName feeds;
  for (const Array& input : ReadArrays(data, "input", model.graph.inputs)) {
    const std::string name = runner.input_names().at(feeds.size());
    feeds[name] = input.values;
  }
  const std::vector<Array> actual = runner.Run(feeds);
  std::vector<Array> expected = ReadArrays(data, "output", model.graph.outputs);
  if (const auto corrected = kCorrected.find(folder.filename()); corrected != kCorrected.end()) {
    expected[0].values = Tensor::FromVector(corrected->second, expected[0].values.shape());
  }
  EXPECT_EQ(actual.size(), expected.size()) << folder.filename();
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    const std::string difference = Difference(actual[i], expected[i]);
    if (!difference.empty())
      ADD_FAILURE() << folder.filename() << ", output " << i << ": " << difference;
  }
  return runner.general();
}

int CountPassing(const char* suite, bool forget_sizes = false) {
  const std::set<fs::path> cases = CaseFolders(suite);
  int passed = 0, general = 0;
  for (const fs::path& folder : cases) {
    try {
      general += CheckCase(folder, forget_sizes) ? 1 : 0;
      ++passed;
    } catch (const Error& error) {
      std::cout << "refused " << folder.filename().string() << ": " << error.what() << "\n";
    }
  }
  std::cout << passed << " of " << cases.size() << " pass, " << passed - general
            << " of them imported for their feeds\n";
  return passed;
}

TEST(OnnxConformance, NodeCasesPassOrAreRefused) { EXPECT_GE(CountPassing("node"), 861); }

TEST(OnnxConformance, NodeCasesPassWithUnknownSizesToo) {
  EXPECT_GE(CountPassing("node", true), 861);
}

TEST(OnnxConformance, PyTorchModulesPassOrAreRefused) {
  EXPECT_GE(CountPassing("pytorch-converted"), 81);
}

TEST(OnnxConformance, PyTorchOperatorsPassOrAreRefused) {
  EXPECT_GE(CountPassing("pytorch-operator"), 30);
}

TEST(OnnxConformance, SimpleModelsPassOrAreRefused) { EXPECT_GE(CountPassing("simple"), 15); }

}  // namespace
}  // namespace opgrad::onnx
