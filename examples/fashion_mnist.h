// Trains a classifier on Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando
// Research: 28x28 pictures of clothes in ten classes. Include it in one file of a program.

#pragma once

#include <gflags/gflags.h>

#include <cstdio>
#include <functional>

#include "opgrad/opgrad.h"

DEFINE_string(data, "/usr/share/datasets/fashion-mnist", "The folder of the four IDX files.");
DEFINE_uint32(epochs, 5, "Passes over the training images.");
DEFINE_uint32(batch, 128, "Images a step.");
DEFINE_uint64(seed, 0, "Of the initial weights and the order of the images.");
DEFINE_int32(threads, 0, "How many threads to use; 0 for one a core.");
DEFINE_string(checkpoint, "", "A file to save to, and to resume from.");
DEFINE_string(curve, "", "An SVG file for the loss curve.");
DEFINE_double(require, 0, "Fails unless the last test accuracy is at least this percentage.");

namespace fashion_mnist {

using opgrad::DType;
using opgrad::Var;

inline opgrad::Dataset Load(const std::string& split) {
  const std::string stem = FLAGS_data + "/" + split;
  return {{"image", opgrad::LoadTensor(stem + "-images-idx3-ubyte.gz")},
          {"label", opgrad::LoadTensor(stem + "-labels-idx1-ubyte.gz")}};
}

// `model` turns images of shape [-1, 28, 28], from 0 to 1, into ten logits each. `optimize` gets
// the loss and the number of steps to come. Returns the last test accuracy, in percent.
inline double Learn(const std::function<Var(Var)>& model,
                    const std::function<void(Var, int64_t)>& optimize) {
  const opgrad::Program program;
  program.set_seed(FLAGS_seed);
  const Var image = program.Input("image", {-1, 28, 28}, DType::kUint8);
  const Var label = program.Input("label", {-1}, DType::kInt64);
  const Var logits = model(Cast(image, DType::kFloat32) * (1.0 / 255));
  const Var loss = CrossEntropy(logits, label);

  const opgrad::Dataset data = Load("train");
  const opgrad::TrainOptions options = {.epochs = FLAGS_epochs,
                                        .batch_size = FLAGS_batch,
                                        .validation = Load("t10k"),
                                        .metrics = {{"accuracy", Accuracy(logits, label)}},
                                        .checkpoint = FLAGS_checkpoint,
                                        .curve = FLAGS_curve,
                                        .executor = {.threads = FLAGS_threads}};
  optimize(loss, CountSteps(program, data, options));
  const opgrad::Scope scope;
  const opgrad::TrainResult result = Train(program, scope, loss, data, options);
  return result.reports.empty() ? 0 : 100 * result.reports.back().validation.at("accuracy");
}

}  // namespace fashion_mnist

// A whole main function: reads the flags, trains, and returns the exit status.
inline int TrainOnFashionMnist(int argc, char** argv,
                               const std::function<opgrad::Var(opgrad::Var)>& model,
                               const std::function<void(opgrad::Var, int64_t)>& optimize) try {
  gflags::SetUsageMessage(
      "trains a classifier on Fashion-MNIST. --helpon=fashion_mnist lists the flags.");
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  const double accuracy = fashion_mnist::Learn(model, optimize);
  if (opgrad::World().rank() == 0) std::printf("test accuracy %.2f%%\n", accuracy);
  OPGRAD_REQUIRE(accuracy >= FLAGS_require, "the accuracy is below ", FLAGS_require, "%.");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
