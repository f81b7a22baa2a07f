// ONNX models: imported, differentiated, planned and run. The seeds are ONNX's own cases.

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/log_silencer.h"
#include "opgrad/tests/fuzz/exercise.h"
#include "opgrad/tests/fuzz/fuzz.h"
#include "opgrad/tests/fuzz/message_mutator.h"
#include "opgrad/tests/tools/onnx/cases.h"
#include "opgrad/tools/onnx/import/converter.h"
#include "opgrad/tools/onnx/onnx.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

namespace opgrad::fuzz {
namespace {

namespace fs = std::filesystem;
using ::onnx::AttributeProto;
using ::onnx::ModelProto;
using ::onnx::NodeProto;
using ::onnx::TensorProto;

constexpr size_t kLargestSeed = 8000;

// Mutations reach single numbers in the typed fields, but only bits in raw data.
void SpellOut(TensorProto& tensor) {
  if (tensor.data_type() != TensorProto::INT64 || !tensor.has_raw_data()) return;
  const auto* values = reinterpret_cast<const int64_t*>(tensor.raw_data().data());
  tensor.mutable_int64_data()->Add(values, values + tensor.raw_data().size() / sizeof(int64_t));
  tensor.clear_raw_data();
}

// A case's model, with its small feeds, which are axes, sizes and the like, as initializers.
std::string SeedFrom(const fs::path& folder) {
  ModelProto model;
  OPGRAD_REQUIRE(model.ParseFromString(ReadFile(folder / "model.onnx")), "this is no model.");
  for (int i = 0; i < model.graph().input_size(); ++i) {
    const fs::path path = folder / "test_data_set_0" / StrCat("input_", i, ".pb");
    TensorProto feed;
    if (!exists(path) || !feed.ParseFromString(ReadFile(path)) || feed.dims_size() > 1) continue;
    feed.set_name(model.graph().input(i).name());
    SpellOut(feed);
    *model.mutable_graph()->add_initializer() = feed;
  }
  return model.SerializeAsString();
}

// Also one that no seed has.
void AddAttribute(NodeProto& node, Dice& dice) {
  const auto converter = onnx::AllConverters().find(node.op_type());
  if (converter == onnx::AllConverters().end()) return;
  std::istringstream words{std::string(converter->second.attrs)};
  const std::vector<std::string> names(std::istream_iterator<std::string>(words), {});
  if (names.empty()) return;
  AttributeProto& attr = *node.add_attribute();
  attr.set_name(dice.Pick(names));
  attr.set_type(dice.Pick(std::array{AttributeProto::INT, AttributeProto::INT, AttributeProto::INTS,
                                     AttributeProto::FLOAT}));
  attr.set_i(dice.Integer());
  attr.set_f(static_cast<float>(dice.Real()));
  for (int count = dice.Below(5); count > 0; --count) attr.add_ints(dice.Integer());
}

// The seeds are older than some operators, which only this reaches.
void SetType(NodeProto& node, Dice& dice) {
  const auto& converters = onnx::AllConverters();
  const onnx::Converter& other =
      std::next(converters.begin(), dice.Below(converters.size()))->second;
  node.set_op_type(std::string(other.type));
  auto& attrs = *node.mutable_attribute();
  const auto foreign = [&](const AttributeProto& attr) { return !other.Takes(attr.name()); };
  attrs.erase(std::remove_if(attrs.begin(), attrs.end(), foreign), attrs.end());
}

void ForgetSizes(ModelProto& model, Dice& dice) {
  for (auto& input : *model.mutable_graph()->mutable_input()) {
    for (auto& size :
         *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      if (dice.OneIn(2)) size.clear_dim_value();
    }
  }
}

void Mutate(ModelProto& model, Dice& dice) {
  const int choice = dice.Below(20);
  if (choice < 12 || model.graph().node().empty()) return MutateOneValue(model, dice);
  NodeProto& node = *model.mutable_graph()->mutable_node(dice.Below(model.graph().node_size()));
  if (choice < 15) return AddAttribute(node, dice);
  if (choice < 17) return SetType(node, dice);
  if (choice < 18) return ForgetSizes(model, dice);
  model.set_model_version(dice.Below(1 << 16));
}

}  // namespace

// The model's version chooses what is done with it.
void Use(std::string_view bytes) {
  const Program program = ImportOnnx(AsFile(bytes, ".onnx")).program;
  ModelProto model;
  if (!model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    Finding("what protobuf refuses was imported");
  }
  program.set_seed(model.model_version());
  Exercise(program);
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const char* suite : {"node", "simple", "pytorch-operator"}) {
    for (const fs::path& folder : onnx::CaseFolders(suite)) {
      try {
        const std::string seed = SeedFrom(folder);
        if (seed.size() > kLargestSeed) continue;
        Use(seed);
        seeds.push_back(seed);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): conformance_test counts refusals.
      }
    }
  }
  return seeds;
}

}  // namespace opgrad::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  opgrad::fuzz::Dice dice(seed);
  onnx::ModelProto model;
  const opgrad::LogSilencer silence;
  if (dice.OneIn(20) || !model.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, most);
  }
  do {
    opgrad::fuzz::Mutate(model, dice);
  } while (dice.OneIn(4));
  const std::string bytes = model.SerializeAsString();
  return bytes.size() <= most ? bytes.copy(data, most) : size;
}
