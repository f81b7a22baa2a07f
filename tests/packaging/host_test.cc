// A program with its own messages, logging, flags and threads is as it was after it trains a model.

#include <gflags/gflags.h>
#include <glog/logging.h>
#include <gmock/gmock.h>
#include <omp.h>

#include <cfenv>
#include <clocale>
#include <csignal>
#include <limits>
#include <tuple>

#include "framework.pb.h"
#include "opgrad/framework/graph/descs.h"
#include "opgrad/opgrad.h"

// The command has flags of these names. gflags ends a process that defines one twice.
DEFINE_int32(threads, 7, "The host's.");
DEFINE_string(plugin, "the host's", "The host's.");

namespace opgrad {
namespace {

// Large enough for threads, and for oneDNN. Returns the last loss.
double TrainAModel(int threads = 0) {
  Program program;
  const Var x = program.Input("x", {-1, 8, 16, 16});
  const Var hidden = Reshape(Relu(Conv2d(x, 8, "conv", {.kernel_size = {3}})), {-1, 8 * 14 * 14});
  const Var loss = Mean(Square(Linear(hidden, 256) - 1));
  Minimize(loss, Adam{});
  const Tensor images = Tensor::Full({32, 8, 16, 16}, 0.5);
  Scope scope;
  Train(program, scope, loss, {{x, images}}, {.epochs = 2, .progress = false});
  Executor executor(program, scope, {.threads = threads});
  return executor.Run({{x, images}}, {loss})[0].item();
}

TEST(Host, KeepsItsMessagesBesideOurs) {
  host::OpDesc theirs;
  theirs.set_surgeon("Lister");
  Program program;
  Relu(program.Input("x", {2}));
  EXPECT_EQ(ToDesc(program).ops(0).type(), "relu");

  const auto* pool = google::protobuf::DescriptorPool::generated_pool();
  EXPECT_EQ(pool->FindFileByName("framework.proto"), host::OpDesc::descriptor()->file());
  EXPECT_EQ(pool->FindMessageTypeByName("opgrad.OpDesc"), OpDesc::descriptor());
  EXPECT_EQ(theirs.SerializeAsString(), "\n\6Lister");
}

TEST(Host, HasOnlyItsFlagsAndThoseOfGflagsAndGlog) {
  const std::string before = gflags::CommandlineFlagsIntoString();
  TrainAModel(1);
  EXPECT_EQ(gflags::CommandlineFlagsIntoString(), before);
  std::vector<gflags::CommandLineFlagInfo> flags;
  gflags::GetAllFlags(&flags);
  for (const auto& flag : flags) {
    EXPECT_THAT(flag.filename,
                ::testing::ContainsRegex(
                    "(host_test|gflags[a-z_]*|flags|logging|vlog_is_on|utilities)[.]cc$"))
        << flag.name;
  }
}

struct Messages : google::LogSink {
  Messages() { google::AddLogSink(this); }
  ~Messages() override { google::RemoveLogSink(this); }
  void send(google::LogSeverity, const char*, const char*, int, const google::LogMessageTime&,
            const char* message, size_t size) override {
    all.emplace_back(message, size);
  }
  std::vector<std::string> all;
};

TEST(Host, SetsUpLoggingItselfAndHearsFromUsOnlyOnRequest) {
  const gflags::FlagSaver saver;
  TrainAModel();
  ASSERT_FALSE(google::IsGoogleLoggingInitialized());
  FLAGS_logtostderr = true;
  google::InitGoogleLogging("host");
  Messages messages;
  TrainAModel();
  LOG(INFO) << "the host's";
  EXPECT_THAT(messages.all, ::testing::ElementsAre("the host's"));
  FLAGS_v = 1;
  TrainAModel();
  EXPECT_THAT(messages.all, ::testing::Contains(::testing::StartsWith("Plan for")));
  google::ShutdownGoogleLogging();
}

auto OpenMpSettings() {
  omp_sched_t schedule{};
  int chunk = 0;
  omp_get_schedule(&schedule, &chunk);
  return std::tuple(omp_get_max_threads(), omp_get_dynamic(), omp_get_max_active_levels(),
                    static_cast<int>(schedule), chunk);
}

TEST(Host, KeepsItsOpenMpSettingsAndGetsTheSameLossUnderThem) {
  const double expected = TrainAModel();
  for (const auto& [dynamic, levels] : {std::pair(0, 2), {1, 1}, {0, 0}}) {
    omp_set_num_threads(3);
    omp_set_dynamic(dynamic);
    omp_set_max_active_levels(levels);
    omp_set_schedule(omp_sched_guided, 5);
    const auto before = OpenMpSettings();
    for (int threads : {0, 1, 2}) {
      EXPECT_NEAR(TrainAModel(threads), expected, 1e-4 * expected);
      EXPECT_EQ(OpenMpSettings(), before);
    }
#pragma omp parallel num_threads(2)
    {
      const auto inside = OpenMpSettings();
      EXPECT_NEAR(TrainAModel(2), expected, 1e-4 * expected);
      EXPECT_EQ(OpenMpSettings(), inside);
    }
  }
}

void OnInterrupt(int /*signal*/) {}

TEST(Host, KeepsItsHandlersLocaleAndFloatingPointModes) {
  const auto previous = std::signal(SIGINT, OnInterrupt);
  const std::string locale = std::setlocale(LC_ALL, nullptr);
  TrainAModel();
  EXPECT_EQ(std::signal(SIGINT, previous), &OnInterrupt);
  EXPECT_EQ(std::setlocale(LC_ALL, nullptr), locale);
  // Optimizers flush subnormals while they run, on threads that the host shares.
#pragma omp parallel
  {
    const volatile float least_normal = std::numeric_limits<float>::min();
    EXPECT_GT(least_normal / 2, 0);
    EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  }
}

}  // namespace
}  // namespace opgrad
