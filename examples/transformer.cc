// A small causal transformer that learns a text byte by byte, and then continues a prompt.

#include <fmt/format.h>
#include <gflags/gflags.h>

#include <cmath>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "opgrad/opgrad.h"

DEFINE_string(text, "", "A file to learn, in place of the built-in text.");
DEFINE_string(prompt, "", "What to continue. By default, the start of the text.");
DEFINE_int32(steps, 400, "Training steps.");
DEFINE_int32(length, 200, "Bytes to generate.");

namespace {

using opgrad::Tensor;
using opgrad::Var;

constexpr int64_t kBytes = 256, kContext = 32, kBatch = 16;
constexpr int64_t kWidth = 64, kHeads = 4, kLayers = 2;

constexpr const char* kStory =
    "The ferry left the island at six, as it did on every day without fog. Marta counted the "
    "crates twice: eleven of apples, four of wool, and one that hummed. Nobody had told her about "
    "bees. Halfway across, the wind turned and the humming stopped, which worried her more. She "
    "lifted a corner of the lid and found them all asleep around a lump of sugar. At the harbour a "
    "boy with a red cart was waiting, and he paid for the crossing with a jar of last year's "
    "honey.";

// From bytes, [batch, length], to the logits of each one's successor.
Var Model(const Var& ids) {
  const opgrad::EmbeddingOptions small = {.init = opgrad::Init::Normal(0, 0.3)};
  const Var places = Arange(ids.program(), 0, ids.size(1));
  Var x = Embedding(ids, kBytes, kWidth, "bytes", small);
  x = x + Embedding(places, kContext, kWidth, "places", small);
  for (int layer = 0; layer < kLayers; ++layer) {
    x = x + MultiHeadAttention(LayerNorm(x), kHeads, "", {.is_causal = true});
    x = x + Linear(Gelu(Linear(LayerNorm(x), 4 * kWidth)), kWidth);
  }
  return Linear(LayerNorm(x), kBytes);
}

std::string ReadText() {
  if (FLAGS_text.empty()) return kStory;
  std::ostringstream text;
  text << std::ifstream(FLAGS_text, std::ios::binary).rdbuf();
  OPGRAD_REQUIRE(text.view().size() > kContext, FLAGS_text,
                 " must be a readable file of more than ", kContext, " bytes.");
  return text.str();
}

// A batch of one row.
Tensor ToIds(const std::string& bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  return Tensor::Borrow(data, {1, bytes.size()}).As(opgrad::DType::kInt64);
}

// The loss of a model that knows only how common each byte is.
double Entropy(const std::string& text) {
  std::map<char, double> shares;
  for (const char byte : text) shares[byte] += 1.0 / text.size();
  double entropy = 0;
  for (const auto& [byte, share] : shares) entropy -= share * std::log(share);
  return entropy;
}

// Every run of kContext ids from `first` on, as the rows of a view that copies nothing.
Tensor Windows(const Tensor& ids, int64_t first) {
  return Tensor::Borrow(ids.data<int64_t>() + first, {ids.count() - kContext, kContext},
                        opgrad::Strides{1, 1});
}

bool Learn() {
  const std::string text = ReadText();
  const opgrad::Program program;
  const Var logits = Model(program.Input("ids", {-1, -1}, opgrad::DType::kInt64));
  const Var loss =
      CrossEntropy(logits, program.Input("next", {-1, -1}, opgrad::DType::kInt64), {.axis = -1});
  const Var likeliest = ArgMax(logits, -1);
  Minimize(loss,
           opgrad::AdamW{.learning_rate = WarmUp(20, opgrad::CosineDecay(5e-3, FLAGS_steps))});

  const Tensor ids = ToIds(text);
  const opgrad::Scope scope;
  const opgrad::TrainResult result =
      Train(program, scope, loss, {{"ids", Windows(ids, 0)}, {"next", Windows(ids, 1)}},
            {.steps = FLAGS_steps, .batch_size = kBatch, .report_steps = 100});
  const double final_loss =
      result.reports.empty() ? NAN : result.reports.back().training.at("loss");

  opgrad::Executor executor(program.ForInference(), scope);
  std::string said = FLAGS_prompt.empty() ? text.substr(0, kContext / 2) : FLAGS_prompt;
  fmt::print("\n[{}]", said);
  for (int i = 0; i < FLAGS_length; ++i) {
    const Tensor recent = ToIds(said.substr(said.size() - std::min<size_t>(said.size(), kContext)));
    const Tensor guesses = executor.Run({{"ids", recent}}, {likeliest})[0];
    said += static_cast<char>(guesses.ToVector<uint8_t>().back());
    fmt::print("{}", said.back());
  }

  // The story is short enough to learn by heart. Of another text, beating its entropy will do.
  const double required = (FLAGS_text.empty() ? 0.1 : 1) * Entropy(text);
  fmt::print("\n\nloss {:.3f} (required: below {:.3f})\n", final_loss, required);
  return final_loss < required;
}

}  // namespace

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  try {
    return Learn() ? 0 : 1;
  } catch (const opgrad::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
