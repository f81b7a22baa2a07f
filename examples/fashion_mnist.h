// Trains a classifier on Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando
// Research: 28x28 pictures of clothes in ten classes. Include it in one file of a program.

#pragma once

#include <gflags/gflags.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "opgrad/opgrad.h"
#include "progress_bar.h"

DEFINE_string(data, "/usr/share/datasets/fashion-mnist", "The folder of the four IDX files.");
DEFINE_uint32(epochs, 5, "Passes over the training images.");
DEFINE_uint32(batch, 128, "Images a step.");
DEFINE_uint64(seed, 0, "Of the initial weights and the order of the images.");
DEFINE_int32(threads, 0, "How many threads to use; 0 for one a core.");
DEFINE_double(require, 0, "Fails unless the last test accuracy is at least this percentage.");

namespace fashion_mnist {

using opgrad::DType;
using opgrad::Tensor;
using opgrad::Var;

struct Split {
  explicit Split(const std::string& name)
      : images(opgrad::LoadTensor(FLAGS_data + "/" + name + "-images-idx3-ubyte.gz")),
        labels(opgrad::LoadTensor(FLAGS_data + "/" + name + "-labels-idx1-ubyte.gz")
                   .As(DType::kInt64)) {}

  int64_t size() const { return images.shape()[0]; }

  Tensor images;
  Tensor labels;
};

// Copies the given rows of `all` to the start of `buffer`, and returns that part.
inline Tensor TakeRows(const Tensor& all, std::span<const int64_t> rows, const Tensor& buffer) {
  const int64_t bytes = all.bytes() / all.shape()[0];
  auto* next = static_cast<std::byte*>(buffer.mutable_raw_data());
  for (int64_t row : rows) {
    next = std::copy_n(static_cast<const std::byte*>(all.raw_data()) + row * bytes, bytes, next);
  }
  return buffer.Rows(0, static_cast<int64_t>(rows.size()));
}

// `model` turns images of shape [-1, 28, 28], from 0 to 1, into ten logits each. `optimize` gets
// the loss and the number of steps to come. Returns the last test accuracy, in percent.
inline double Train(const std::function<Var(Var)>& model,
                    const std::function<void(Var, int64_t)>& optimize) {
  const Split train("train"), test("t10k");
  const int64_t batch = std::clamp<int64_t>(FLAGS_batch, 1, train.size());

  const opgrad::Program program;
  program.set_seed(FLAGS_seed);
  const Var image = program.Input("image", {-1, 28, 28}, DType::kUint8);
  const Var label = program.Input("label", {-1}, DType::kInt64);
  const Var logits = model(Cast(image, DType::kFloat32) * (1.0 / 255));
  const Var loss = CrossEntropy(logits, label);
  const Var correct = Sum(Equal(ArgMax(logits, 1), label));
  optimize(loss, FLAGS_epochs * ((train.size() + batch - 1) / batch));

  const opgrad::Scope scope;
  opgrad::Executor trainer(program, scope, {.threads = FLAGS_threads});
  opgrad::Executor tester(program.ForInference(), scope, {.threads = FLAGS_threads});

  std::vector<int64_t> order(train.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 random(FLAGS_seed);
  const Tensor images = train.images.Rows(0, batch).Clone();
  const Tensor labels = train.labels.Rows(0, batch).Clone();
  double accuracy = 0;
  for (uint32_t epoch = 1; epoch <= FLAGS_epochs; ++epoch) {
    ProgressBar bar(fmt::format("epoch {}/{}", epoch, FLAGS_epochs), train.size());
    std::ranges::shuffle(order, random);
    double total_loss = 0;
    for (int64_t done = 0; done < train.size();) {
      const auto rows = std::span(order).subspan(done, std::min(batch, train.size() - done));
      const Tensor mean = trainer.Run({{image, TakeRows(train.images, rows, images)},
                                       {label, TakeRows(train.labels, rows, labels)}},
                                      {loss})[0];
      total_loss += mean.item() * static_cast<double>(rows.size());
      done += static_cast<int64_t>(rows.size());
      bar.Show(done, total_loss / static_cast<double>(done));
    }
    const double seconds = bar.seconds();

    double right = 0;
    for (int64_t begin = 0; begin < test.size(); begin += batch) {
      const int64_t end = std::min(begin + batch, test.size());
      right +=
          tester
              .Run({{image, test.images.Rows(begin, end)}, {label, test.labels.Rows(begin, end)}},
                   {correct})[0]
              .item();
    }
    accuracy = 100 * right / static_cast<double>(test.size());
    bar.Finish(fmt::format("loss {:.4f}, test accuracy {:.2f}%, trained in {:.2f} s",
                           total_loss / static_cast<double>(train.size()), accuracy, seconds));
  }
  return accuracy;
}

}  // namespace fashion_mnist

// A whole main function: reads the flags, trains, and returns the exit status.
inline int TrainOnFashionMnist(int argc, char** argv,
                               const std::function<opgrad::Var(opgrad::Var)>& model,
                               const std::function<void(opgrad::Var, int64_t)>& optimize) try {
  gflags::SetUsageMessage(
      "trains a classifier on Fashion-MNIST. --helpon=fashion_mnist lists the flags.");
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  const double accuracy = fashion_mnist::Train(model, optimize);
  OPGRAD_REQUIRE(accuracy >= FLAGS_require, "the accuracy is below ", FLAGS_require, "%.");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
