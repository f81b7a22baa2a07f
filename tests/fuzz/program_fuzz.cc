// Programs in both formats: loaded, written back, differentiated, planned and run.

#include "opgrad/opgrad.h"
#include "opgrad/tests/fuzz/exercise.h"
#include "opgrad/tests/fuzz/fuzz.h"
#include "opgrad/tests/fuzz/program_seeds.h"

namespace opgrad::fuzz {

// Text starts with a comment, as no binary program can.
void Use(std::string_view bytes) {
  Exercise(LoadProgram(AsFile(bytes, bytes.starts_with('#') ? ".pbtxt" : ".pb")));
}

std::vector<std::string> Seeds() {
  const std::vector<ProgramDesc> programs = SeedPrograms();
  std::vector<std::string> seeds;
  for (const ProgramDesc& desc : programs) {
    seeds.push_back(desc.SerializeAsString());
    if (seeds.size() % 100 == 0 || !desc.operators().empty()) {
      seeds.push_back("# Text\n" + ToString(FromDesc(desc)));
    }
  }
  return seeds;
}

}  // namespace opgrad::fuzz
