// version_1/ holds files that opgrad wrote in format version 1, which every later opgrad must open.
// They are never written again: a change that fails here would also break users' files.
//
//   program.pb, program.pbtxt   A convolution, batch norm, an embedding, a composite, dropout and a
//                               linear layer, with their backward ops and Adam's updates.
//   data.npz                    Ten rows.
//   checkpoint.safetensors      Of Train after 4 batches of 4, which is within the second epoch.
//   expected.npz                Its predictions, and some state of an unbroken run of 8 steps.

#include "opgrad/framework/io/file.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/framework/io/temporary_folder.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

std::string Saved(const std::string& name) { return StrCat(OPGRAD_VERSION_1 "/", name); }

class Version1 : public BackendTest {
 protected:
  Version1() {
    for (const auto& [name, value] : LoadTensors(Saved("data.npz"))) data_.push_back({name, value});
  }

  TensorMatcher Expected(const std::string& name) const { return {expected_.at(name), 1e-4}; }

  Dataset data_;
  TensorsByName expected_ = LoadTensors(Saved("expected.npz"));
  TemporaryFolder folder_;
};

TEST_P(Version1, PredictsFromItsCheckpoint) {
  const Program program = LoadProgram(Saved("program.pb"));
  LoadCheckpoint(Saved("checkpoint.safetensors"), program, scope_);
  Executor executor(program.ForInference(), scope_, {.backend = GetParam()});
  EXPECT_THAT(executor.Run(data_, {"scores"})[0], Expected("scores"));
}

// This also holds the meaning of the seed: the order of the rows and dropout's masks.
TEST_P(Version1, ResumesTrainingWhereItStopped) {
  const std::string checkpoint = folder_ / "run.safetensors";
  WriteFile(checkpoint, ReadFile(Saved("checkpoint.safetensors")));
  std::vector<int64_t> reported;
  const auto note = [&](const TrainReport& report) {
    reported.push_back(report.step);
    return true;
  };
  Train(LoadProgram(Saved("program.pbtxt")), scope_, "loss", data_,
        {.steps = 8,
         .batch_size = 4,
         .on_report = note,
         .checkpoint = checkpoint,
         .progress = false,
         .executor = {.backend = GetParam()}});
  EXPECT_THAT(reported, ::testing::ElementsAre(6, 8));
  for (const char* name : {"conv.w", "norm.mean", "table.w", "fc.w"}) {
    EXPECT_THAT(scope_.Get(name), Expected(name)) << name;
  }
}

ON_BOTH_BACKENDS(Version1);

TEST(FormatVersion, BothFormsAreOneProgram) {
  EXPECT_EQ(ToString(LoadProgram(Saved("program.pb"))),
            ToString(LoadProgram(Saved("program.pbtxt"))));
}

TEST(FormatVersion, TheSameFilesAreRefusedByNameUnderANewerOne) {
  const TemporaryFolder folder;
  const auto changed = [&](const std::string& name, std::string_view from, std::string_view to) {
    std::string bytes = ReadFile(Saved(name));
    WriteFile(folder / name, bytes.replace(bytes.find(from), from.size(), to));
    return folder / name;
  };
  const char* refusal = "format version 9, but this opgrad reads up to version";
  EXPECT_ERROR(LoadProgram(changed("program.pbtxt", "version: 1", "version: 9")), refusal);
  EXPECT_ERROR(LoadProgram(changed("program.pb", "\x08\x01", "\x08\x09")), refusal);
  EXPECT_ERROR(LoadCheckpoint(changed("checkpoint.safetensors", R"(version":"1)", R"(version":"9)"),
                              LoadProgram(Saved("program.pb")), {}),
               "a checkpoint of version 9");
}

}  // namespace
}  // namespace opgrad
