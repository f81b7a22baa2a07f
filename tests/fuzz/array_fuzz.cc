// .npy and IDX, with and without gzip.

#include "opgrad/framework/core/error.h"
#include "opgrad/tests/framework/io/archives.h"
#include "opgrad/tests/fuzz/fuzz.h"
#include "opgrad/tests/fuzz/sample_tensors.h"

namespace opgrad::fuzz {

// A mutation seldom passes gzip's checksum, so an input that starts with "z" is wrapped here.
void Use(std::string_view bytes) {
  const Tensor tensor =
      LoadTensor(bytes.starts_with('z') ? AsFile(Gzip(bytes.substr(1))) : AsFile(bytes));
  if (!Identical(LoadTensor(AsFile(ToNpy(tensor))), tensor)) Finding("a tensor changed in .npy");
}

std::vector<std::string> Seeds() {
  using namespace std::string_literals;
  std::vector<std::string> plain = {
      "\0\0\x08\x02\0\0\0\x02\0\0\0\x03\1\2\3\4\5\6"s, "\0\0\x0b\x01\0\0\0\x01\1\2"s,
      "\x93NUMPY\2\0\x33\0\0\0{'descr':'>f2','fortran_order':True,'shape':(2,2,)}12345678"s};
  for (const auto& [name, tensor] : SampleTensors()) plain.push_back(ToNpy(tensor));
  std::vector<std::string> seeds;
  for (const std::string& file : plain) seeds.insert(seeds.end(), {file, "z" + file, Gzip(file)});
  return seeds;
}

}  // namespace opgrad::fuzz
