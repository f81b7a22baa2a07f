#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "opgrad/tests/framework/io/temporary_folder.h"
#include "opgrad/tests/tools/onnx/model_text.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// The model gives its one initializer.
class ReadModelTest : public ::testing::Test {
 protected:
  ReadModelTest() {
    fs::create_directories(folder_ / "model/parts");
    const float values[] = {9, 1, 2};
    for (const char* name : {"model/parts/w.bin", "outside.bin"}) {
      std::ofstream(folder_ / name).write(reinterpret_cast<const char*>(values), sizeof(values));
    }
  }

  ::onnx::TensorProto& weight() { return *model_.mutable_graph()->mutable_initializer(0); }

  void StoreAt(const std::string& location, const std::string& offset = "4") {
    weight().clear_float_data();
    weight().clear_external_data();
    weight().set_data_location(::onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}}) {
      auto& entry = *weight().add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  Tensor Read(const std::string& path = "model/m.onnx") const {
    std::ofstream(folder_ / path) << model_.SerializeAsString();
    const ImportedModel model = ImportOnnx(folder_ / path);
    return Executor(model.program, model.scope).Run({}, model.outputs)[0];
  }

  void ExpectRefusal(const std::string& text) const {
    EXPECT_THAT([&] { Read(); }, ThrowsMessage<Error>(HasSubstr(text)));
  }

  TemporaryFolder folder_;
  ::onnx::ModelProto model_ =
      ModelFromText("g () => (float[2] y) <float[2] w = {1, 2}> { y = Cast<to = 1>(w) }");
};

TEST_F(ReadModelTest, ExternalDataComeFromWithinTheFolder) {
  StoreAt("parts/w.bin");
  EXPECT_THAT(Read(), Holds({1, 2}));
  EXPECT_THAT([&] { ImportOnnxBytes(model_.SerializeAsString()); },
              ThrowsMessage<Error>(HasSubstr("Import it by its path")));
}

TEST_F(ReadModelTest, ExternalDataOutsideTheFolderAreRefused) {
  fs::create_symlink("../outside.bin", folder_ / "model/link.bin");
  fs::create_directory_symlink("..", folder_ / "model/up");
  for (const std::string& location :
       std::vector<std::string>{"../outside.bin", "parts/../../outside.bin",
                                folder_ / "outside.bin", "link.bin", "up/outside.bin"}) {
    StoreAt(location);
    ExpectRefusal("the model's folder");
  }
}

TEST_F(ReadModelTest, ADownloadCacheLinksTheModelAndItsDataToOneFolder) {
  fs::create_symlink("parts/w.bin", folder_ / "model/data");
  fs::create_directory(folder_ / "snapshot");
  fs::create_symlink("../model/parts/blob", folder_ / "snapshot/m.onnx");
  fs::create_symlink("../model/parts/w.bin", folder_ / "snapshot/m.data");
  StoreAt("m.data");
  EXPECT_THAT(Read("snapshot/m.onnx"), Holds({1, 2}));
}

TEST_F(ReadModelTest, BadExternalDataNameTheCause) {
  StoreAt("parts/w.bin", "8");
  ExpectRefusal("truncated");
  StoreAt("parts/w.bin", "-4");
  ExpectRefusal("not a number of bytes");
  StoreAt("parts");
  ExpectRefusal("not a regular file");
  StoreAt("missing.bin");
  ExpectRefusal("missing.bin");
}

TEST_F(ReadModelTest, AShapeMustFitTheData) {
  weight().set_dims(0, int64_t{1} << 40);
  ExpectRefusal("it holds 8 bytes");
}

TEST_F(ReadModelTest, SmallElementsAreUnpacked) {
  const auto read = [&](int type, const std::string& bytes) {
    weight().set_data_type(type);
    weight().set_raw_data(bytes);
    return Read();
  };
  EXPECT_THAT(read(22, "\x7E"), Holds({-2, 7}));               // int4
  EXPECT_THAT(read(17, "\x7E\xFF"), Holds({448.0, NAN}));      // float8e4m3fn
  EXPECT_THAT(read(19, "\xFC\x3E"), Holds({-INFINITY, 1.5}));  // float8e5m2
}

TEST_F(ReadModelTest, ASparseInitializerIsWrittenOut) {
  auto& sparse = *model_.mutable_graph()->add_sparse_initializer();
  *sparse.mutable_values() = weight();
  model_.mutable_graph()->clear_initializer();
  auto& indices = *sparse.mutable_indices();
  indices.set_data_type(indices.INT64);
  for (int axis = 0; axis < 2; ++axis) {
    sparse.add_dims(2);
    indices.add_dims(2);
  }
  for (int index : {0, 1, 1, 0}) indices.add_int64_data(index);
  EXPECT_THAT(Read(), Holds({{0, 1}, {2, 0}}));
  indices.set_int64_data(3, 2);
  ExpectRefusal("index 2 is out of range");
}

TEST(ReadModel, OtherFilesAreNamedForWhatTheyAre) {
  const auto refused = [](const char* bytes, const char* text) {
    EXPECT_THAT([&] { ImportOnnxBytes(bytes); }, ThrowsMessage<Error>(HasSubstr(text)));
  };
  refused("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer");
  refused("", "holds no graph");
  refused("<html>", "not an ONNX model");
}

}  // namespace
}  // namespace opgrad
