#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/npy.h"
#include "opgrad/framework/io/tensor_file.h"
#include "opgrad/framework/io/zip.h"
#include "opgrad/tests/errors.h"
#include "opgrad/tests/framework/io/temporary_folder.h"

namespace opgrad {
namespace {

using namespace std::string_literals;

std::string Safetensors(const std::string& header, const std::string& data = "") {
  return EncodeLittleEndian(header.size(), 8) + header + data;
}

std::string Entry(const std::string& name, const std::string& shape, const std::string& offsets,
                  const std::string& dtype = "U8") {
  return StrCat(Quoted(name), R"(: {"dtype": )", Quoted(dtype), R"(, "shape": [)", shape,
                R"(], "data_offsets": [)", offsets, "]}");
}

std::string Of(const std::vector<std::string>& entries, const std::string& data = "") {
  return Safetensors("{" + Join(entries) + "}", data);
}

class TensorSets : public ::testing::Test {
 protected:
  TensorsByName Load(const std::string& bytes) const {
    WriteFile(path_, bytes);
    return LoadTensors(path_);
  }

  std::string Saved(const std::string& suffix) const {
    SaveTensors(path_ + suffix, {{"a", Tensor::Of({1, 2})}, {"b", Tensor::Of(3, DType::kUint8)}});
    return ReadFile(path_ + suffix);
  }

  TemporaryFolder folder_;
  std::string path_ = folder_ / "set";
};

TEST_F(TensorSets, WritesSafetensorsWithEachTensorAligned) {
  SaveTensors(path_ + ".safetensors",
              {{"a", Tensor::Of(1, DType::kUint8)}, {"b", Tensor::Of({2}, DType::kInt32)}},
              {{"k", "v"}});
  EXPECT_EQ(ReadFile(path_ + ".safetensors"),
            Safetensors(R"({"__metadata__":{"k":"v"},)"
                        R"("a":{"dtype":"U8","shape":[],"data_offsets":[4,5]},)"
                        R"("b":{"dtype":"I32","shape":[1],"data_offsets":[0,4]}}      )",
                        "\2\0\0\0\1"s));
}

TEST_F(TensorSets, RefusesSafetensorsThatLieAboutTheirData) {
  EXPECT_ERROR(Load(Of({Entry("a", "3", "0, 2")}, "12")), "takes 3 bytes, but its offsets");
  EXPECT_ERROR(Load(Of({Entry("a", "2", "0, 2"), Entry("b", "2", "0, 2")}, "12")),
               "\"b\" starts at 0");
  EXPECT_ERROR(Load(Of({Entry("a", "1", "1, 2")}, "12")), "the data before it ends at 0");
  EXPECT_ERROR(Load(Of({Entry("a", "1", "0, 1")}, "12")), "1 more bytes follow");
  EXPECT_ERROR(Load(Of({Entry("a", "1000000000000", "0, 1000000000000")})), "truncated");
  EXPECT_ERROR(Load(Of({Entry("a", "4294967296, 4294967296", "0, 0")})), "too many elements");
  EXPECT_ERROR(Load(EncodeLittleEndian(100'000'001, 8) + "{}"), "the limit is 100000000");
}

TEST_F(TensorSets, RefusesMalformedSafetensorsHeaders) {
  EXPECT_ERROR(Load(Of({Entry("a", "0", "0, 0"), Entry("a", "0", "0, 0")})), "names it twice");
  EXPECT_ERROR(Load(Of({Entry("a", "-1", "0, 0")})),
               "\"a\": the header is malformed: expected a size");
  EXPECT_ERROR(Load(Of({Entry("a", "9223372036854775808", "0, 0")})), "expected a size");
  EXPECT_ERROR(Load(Of({Entry("a", std::string(100'000, '['), "")})), "expected a size");
  EXPECT_ERROR(Load(Of({Entry("a", "0", "0")})), "must be two numbers");
  EXPECT_ERROR(Load(Of({Entry("a", "0", "0, 0", "F8_E4M3")})), "no dtype holds its \"F8_E4M3\"");
  EXPECT_ERROR(Load(Safetensors(R"({"a": {"dtype": "U8"}})")), "lacks its \"data_offsets\"");
  EXPECT_ERROR(Load(Safetensors(R"({"__metadata__": {"k": 1}})")), "expected text in \"k\"");
  EXPECT_ERROR(Load(Safetensors("{\"\xF6\": 1}")), "not JSON in UTF-8");
  EXPECT_TRUE(Load(Safetensors(R"({"__metadata__": null})")).empty());
}

TEST_F(TensorSets, RefusesNpzThatLiesAboutItsData) {
  const std::string header = EncodeNpyHeader({DType::kUint8, {int64_t{1} << 20}});
  EXPECT_ERROR(Load(EncodeZip({{"a.npy", {header, "1"}}})), "tensor \"a\": it is truncated");
  EXPECT_ERROR(Load(EncodeZip({{"a.npy", {header}}, {"a", {header}}})), "names it twice");

  std::string bytes = Saved(".npz");
  bytes[bytes.find("\0\0\x80\x3f"s)] = 1;
  EXPECT_ERROR(Load(bytes), "CRC error");

  constexpr size_t kSizeInDirectory = 24;
  bytes = Saved(".npz");
  bytes.replace(bytes.find("PK\1\2") + kSizeInDirectory, 4, "\0\0\0\x7f"s);
  EXPECT_ERROR(Load(bytes), "claims more bytes than the archive has");
}

TEST_F(TensorSets, NamesTheFileWhereverItIsCutShort) {
  for (const std::string& bytes : {Saved(".npz"), Saved(".safetensors")}) {
    EXPECT_EQ(ToString(Load(bytes).at("a")), "[1, 2]");
    for (size_t size = 0; size < bytes.size(); size += 3) {
      EXPECT_ERROR(Load(bytes.substr(0, size)), path_);
    }
  }
}

TEST_F(TensorSets, RefusesToWriteWhatCouldNotBeReadBack) {
  const Tensor one = Tensor::Of(1);
  EXPECT_ERROR(SaveTensors(path_, {}), "must end in .npz or .safetensors");
  EXPECT_ERROR(SaveTensors(path_ + ".npz", {}, {{"k", "v"}}), "no place for metadata");
  EXPECT_ERROR(SaveTensors(path_ + ".npz", {{"a\0b"s, one}}), "cannot hold the name");
  EXPECT_ERROR(SaveTensors(path_ + ".npz", {{"\xF6", one}}), "cannot hold");
  EXPECT_ERROR(SaveTensors(path_ + ".npz", {{std::string(70'000, 'a'), one}}), "cannot hold");
  EXPECT_ERROR(SaveTensors(path_ + ".npz", {{"a", {}}}), "tensor \"a\": the Tensor holds nothing");
  EXPECT_ERROR(SaveTensors(path_ + ".safetensors", {{"\xF6", one}}), "UTF-8");
  EXPECT_ERROR(SaveTensors(path_ + ".safetensors", {{"__metadata__", one}}), "for itself");
  EXPECT_ERROR(SaveTensor(path_ + ".npz", one), "needs a name");
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
}

}  // namespace
}  // namespace opgrad
