// .npz, stored and deflated.

#include "opgrad/framework/io/file.h"
#include "opgrad/tests/framework/io/archives.h"
#include "opgrad/tests/fuzz/fuzz.h"
#include "opgrad/tests/fuzz/sample_tensors.h"

namespace opgrad::fuzz {

// A mutation seldom passes zip's checksum, so an input that starts with "z" is wrapped here.
void Use(std::string_view bytes) {
  LoadTensors(bytes.starts_with('z') ? AsFile(DeflatedZip("a.npy", bytes.substr(1)))
                                     : AsFile(bytes));
}

std::vector<std::string> Seeds() {
  const std::string path = ScratchPath("seed.npz");
  SaveTensors(path, SampleTensors());
  std::vector<std::string> seeds = {ReadFile(path)};
  for (const auto& [name, tensor] : SampleTensors()) {
    seeds.insert(seeds.end(), {"z" + ToNpy(tensor), DeflatedZip(name, ToNpy(tensor))});
  }
  return seeds;
}

}  // namespace opgrad::fuzz
