// Imports an image classifier from ONNX, trains only its head on Fashion-MNIST, and exports it.
//
//   fine_tune resnet18.onnx clothes.onnx

#include <gflags/gflags.h>

#include <cstdio>

#include "opgrad/opgrad.h"
#include "opgrad/tools/onnx/onnx.h"

DEFINE_string(head, "fc.", "How the names of the head's weights start.");
DEFINE_string(data, "/usr/share/datasets/fashion-mnist", "The folder of the four IDX files.");
DEFINE_uint32(images, 4000, "How many images to train on. A quarter as many are tested.");
DEFINE_uint32(side, 64, "The height and width that the model takes.");
DEFINE_uint32(epochs, 4, "Passes over the training images.");
DEFINE_string(predictions, "", "An .npz file for the test images, their labels and their scores.");

namespace {

using opgrad::Dataset;
using opgrad::DType;
using opgrad::Executor;
using opgrad::Tensor;
using opgrad::Var;

// Pictures in colour, centred as a model trained on ImageNet expects.
Tensor Enlarge(const Tensor& images) {
  const opgrad::Program program;
  const Var grey = program.Input("grey", {-1, 28, 28}, DType::kUint8);
  const Var centred = (Cast(Unsqueeze(grey, 1), DType::kFloat32) / 255 - 0.45) / 0.225;
  const Var large = Resize(centred, {.size = {FLAGS_side}, .mode = "bilinear"});
  return Executor(program).Run({{grey, images}}, {Tile(large, {1, 3, 1, 1})})[0];
}

Dataset Load(const std::string& split, int64_t rows, const Var& pixels, const Var& label) {
  const auto first_rows = [&](const char* file) {
    return opgrad::LoadTensor(FLAGS_data + "/" + split + file).Rows(0, rows);
  };
  return {{pixels, Enlarge(first_rows("-images-idx3-ubyte.gz"))},
          {label, first_rows("-labels-idx1-ubyte.gz")}};
}

void FineTune(const std::string& from, const std::string& to) {
  const auto [program, scope, inputs, outputs] =
      opgrad::ImportOnnx(from, {.freeze = {""}, .unfreeze = {FLAGS_head}});
  const Var scores = Slice(outputs.at(0), {1}, {0}, {10}).Named("scores");  // Of the first classes.
  const Var label = program.Input("label", {-1}, DType::kInt64);
  const Var loss = CrossEntropy(scores, label);
  Minimize(loss, opgrad::Adam{.learning_rate = 3e-3});

  const Dataset test = Load("t10k", FLAGS_images / 4, inputs.at(0), label);
  Train(program, scope, loss, Load("train", FLAGS_images, inputs[0], label),
        {.epochs = FLAGS_epochs,
         .batch_size = 32,
         .validation = test,
         .metrics = {{"accuracy", Accuracy(scores, label)}}});
  ExportOnnx(to, program.ForInference(), scope, {scores});

  if (FLAGS_predictions.empty()) return;
  const Tensor predicted = Executor(program.ForInference(), scope).Run({test[0]}, {scores})[0];
  opgrad::SaveTensors(
      FLAGS_predictions,
      {{"images", test[0].value}, {"labels", test[1].value}, {"scores", predicted}});
}

}  // namespace

int main(int argc, char** argv) try {
  gflags::SetUsageMessage("fine_tune MODEL.onnx TUNED.onnx. --helpon=fine_tune lists the flags.");
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  OPGRAD_REQUIRE(argc == 3, "use it as ", gflags::ProgramUsage());
  FineTune(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
