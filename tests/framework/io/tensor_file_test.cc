#include "opgrad/framework/io/tensor_file.h"

#include <cmath>
#include <string>

#include "opgrad/framework/io/file.h"
#include "opgrad/tests/errors.h"
#include "opgrad/tests/framework/io/archives.h"
#include "opgrad/tests/framework/io/temporary_folder.h"

namespace opgrad {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::IsNan;

std::string NpyWithHeader(const std::string& header, const std::string& data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + EncodeLittleEndian(header.size(), version == 1 ? 2 : 4) +
         header + data;
}

std::string Npy(const std::string& type, const std::string& shape, const std::string& data) {
  return NpyWithHeader(
      "{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + ", }\n", data);
}

std::string SmallIdx() { return "\0\0\x08\x02\0\0\0\x02\0\0\0\x03\1\2\3\4\5\xff"s; }

class TensorFile : public ::testing::Test {
 protected:
  Tensor Load(const std::string& bytes) const {
    WriteFile(path_, bytes);
    return LoadTensor(path_);
  }

  std::string Describe(const std::string& bytes) const {
    const Tensor tensor = Load(bytes);
    EXPECT_TRUE(tensor.packed());
    return StrCat(tensor.dtype(), " ", tensor);
  }

  TemporaryFolder folder_;
  std::string path_ = folder_ / "tensor";
};

TEST_F(TensorFile, RoundTripsEveryDTypeAndShape) {
  for (DType dtype : kEveryDType) {
    for (const Tensor& tensor : {Tensor::Of(1, dtype), Tensor::Of({1, 0, 1}, dtype),
                                 Tensor::Of({{1, 0}, {1, 1}}, dtype), Tensor(dtype, {2, 0, 3})}) {
      SaveTensor(path_, tensor);
      EXPECT_TRUE(Identical(LoadTensor(path_), tensor)) << ToString(tensor.type());
    }
  }
}

TEST_F(TensorFile, SavesAStridedTensorInNumPysLayout) {
  const uint8_t data[] = {1, 2, 3, 4};
  SaveTensor(path_, Tensor::Borrow(data + 3, {2}, Strides{-2}));
  std::string header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(ReadFile(path_), NpyWithHeader(header + "\n", "\4\2"));
  EXPECT_ERROR(SaveTensor(path_, Tensor()), "holds nothing");
}

TEST_F(TensorFile, ReadsEachVersionAndFortranOrder) {
  const std::string header = R"({"shape":(2L,3L),"fortran_order":True,"descr":"u1"})";
  for (char version : {1, 2, 3}) {
    EXPECT_EQ(Describe(NpyWithHeader(header, "\1\2\3\4\5\6", version)),
              "uint8 [[1, 3, 5], [2, 4, 6]]");
  }
  EXPECT_ERROR(Load(NpyWithHeader(header, "", 4)), "version 4.0");
}

TEST_F(TensorFile, WidensTypesInEitherByteOrder) {
  EXPECT_EQ(Describe(Npy("|i1", "(2,)", "\x80\x7f")), "int32 [-128, 127]");
  EXPECT_EQ(Describe(Npy("<i2", "()", "\xfe\xff")), "int32 -2");
  EXPECT_EQ(Describe(Npy(">u2", "()", "\xff\xfe")), "int32 65534");
  EXPECT_EQ(Describe(Npy("<u4", "()", "\xfe\xff\xff\xff")), "int64 4294967294");
  EXPECT_EQ(Describe(Npy(">f8", "()", "\xbf\xf8\0\0\0\0\0\0"s)), "float64 -1.5");
  EXPECT_THAT(Load(Npy(">f2", "(5,)", "\xbe\0\0\1\x7b\xff\xfc\0\x7e\0"s)).ToVector(),
              ElementsAre(-1.5, 0x1p-24, 65504, -INFINITY, IsNan()));
}

TEST_F(TensorFile, NormalizesBoolBytes) {
  EXPECT_TRUE(
      Identical(Load(Npy("|b1", "(3,)", "\0\2\xff"s)), Tensor::Of({0, 1, 1}, DType::kBool)));
}

TEST_F(TensorFile, RefusesOtherElementsByName) {
  EXPECT_ERROR(Load(Npy("|O", "(1,)", "pickle")), "Python object");
  EXPECT_ERROR(Load(Npy("<c8", "()", "12345678")), "complex");
  EXPECT_ERROR(Load(Npy("<U2", "()", "12345678")), "string");
  EXPECT_ERROR(Load(Npy("<u8", "()", "12345678")), "uint64");
  EXPECT_ERROR(Load(Npy("<f16", "(0,)", "")), "float128");
  EXPECT_ERROR(Load(Npy("<f4x", "(0,)", "")), "\"<f4x\"");
  EXPECT_ERROR(Load(NpyWithHeader("{'descr': [('x', '<f4')]}", "")), "structured");
}

TEST_F(TensorFile, RefusesMalformedHeaders) {
  EXPECT_ERROR(Load(Npy("<f4", "(-1,)", "")), "expected a size");
  EXPECT_ERROR(Load(Npy("<f4", "(99999999999999999999,)", "")), "expected a size");
  EXPECT_ERROR(Load(Npy("<f4", "(1 2)", "")), "malformed");
  EXPECT_ERROR(Load(Npy("<f4", "(1,1,1,1,1,1,1,1,1,1,1,1,1)", "1234")), "at most 12 axes");
  EXPECT_ERROR(Load(NpyWithHeader("{'descr': '<f4', 'shape': ()}", "")), "lacks \"fortran_order\"");
  EXPECT_ERROR(Load(NpyWithHeader("{'shape': (), 'shape': ()}", "")), "repeated key");
}

TEST_F(TensorFile, RefusesHeadersThatLieAboutTheData) {
  EXPECT_ERROR(Load(Npy("<f4", "(1000000000000000,)", "1234")), "truncated");
  EXPECT_ERROR(Load(Npy("<f8", "(2305843009213693952,)", "")), "overflows");
  EXPECT_ERROR(Load(Npy("|u1", "(4294967296, 4294967296)", "")), "too many elements");
  EXPECT_ERROR(Load(Npy("<f4", "()", "123456")), "2 more bytes follow");
  const std::string huge = "\0\0\x08\x02\x7f\xff\xff\xff\x7f\xff\xff\xff"s;
  EXPECT_ERROR(Load(huge), "truncated");
  EXPECT_ERROR(Load(Gzip(huge)), "truncated");
}

TEST_F(TensorFile, ReadsIdxWithOrWithoutGzip) {
  const std::string idx = SmallIdx();
  for (const std::string& bytes : {idx, Gzip(idx), Gzip(idx.substr(0, 5)) + Gzip(idx.substr(5))}) {
    EXPECT_EQ(Describe(bytes), "uint8 [[1, 2, 3], [4, 5, 255]]");
  }
  EXPECT_EQ(Describe("\0\0\x0d\x01\0\0\0\x01\x3f\xc0\0\0"s), "float32 [1.5]");
}

TEST_F(TensorFile, RefusesDamagedGzip) {
  std::string damaged = Gzip(SmallIdx());
  damaged[damaged.size() - 8] ^= 1;
  EXPECT_ERROR(Load(damaged), "damaged");
  EXPECT_ERROR(Load(Gzip(SmallIdx()) + "junk"), "4 more bytes follow");
  EXPECT_ERROR(Load(Gzip(SmallIdx() + "junk")), "more bytes follow");
  EXPECT_ERROR(Load(Gzip("some text")), "does not hold an IDX file");
}

TEST_F(TensorFile, NamesTheFileWhereverItIsCutShort) {
  for (const std::string& bytes : {Npy("<i2", "(2,)", "1234"), SmallIdx(), Gzip(SmallIdx())}) {
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_ERROR(Load(bytes.substr(0, size)), path_);
    }
  }
  EXPECT_ERROR(Load(""), "it is empty");
  EXPECT_ERROR(Load("1,2,3\n"), "not a .npy, .npz, safetensors or IDX file");
}

}  // namespace
}  // namespace opgrad
