#include "opgrad/framework/io/file.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "opgrad/tests/errors.h"
#include "opgrad/tests/framework/io/temporary_folder.h"

namespace opgrad {
namespace {

namespace fs = std::filesystem;

class File : public ::testing::Test {
 protected:
  TemporaryFolder folder_;
  std::string path_ = folder_ / "file";
};

TEST_F(File, NamesThePathAndTheCause) {
  EXPECT_ERROR(ReadFile(path_), path_ + "\": No such file");
  EXPECT_ERROR(ReadFile(folder_.path()), "Is a directory");
  EXPECT_ERROR(ReadFile("/dev/zero"), "a device");
  EXPECT_ERROR(WriteFile(path_ + "/inner", ""), path_ + "/inner\": No such file");
  EXPECT_ERROR(WriteFile(folder_.path(), ""), "Is a directory");
}

TEST_F(File, KeepsLinksAndPermissions) {
  WriteFile(path_, "the old contents");
  fs::permissions(path_, fs::perms::owner_all);
  fs::create_symlink("file", folder_ / "link");
  WriteFile(folder_ / "link", "new");
  EXPECT_EQ(ReadFile(path_), "new");
  EXPECT_TRUE(fs::is_symlink(folder_ / "link"));
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_all);
}

TEST_F(File, KeepsTheOldContentsWhenTheNewDoNotFit) {
  WriteFile(path_, "old");
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small = {100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_ERROR(WriteFile(path_, std::string(200, 'x')), "File too large");
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(ReadFile(path_), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);
}

TEST_F(File, AWriterThatIsKilledLeavesAWholeFileAndNoDraft) {
  const std::string contents[] = {std::string(1 << 20, 'a'), std::string(1 << 19, 'b')};
  WriteFile(path_, contents[0]);
  for (int kill_at = 0; kill_at < 10'000; kill_at += 500) {
    const pid_t writer = fork();
    if (writer == 0) {
      for (int i = 0;; i = 1 - i) WriteFile(path_, contents[i]);
    }
    usleep(kill_at);
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
    const std::string found = ReadFile(path_);
    EXPECT_TRUE(found == contents[0] || found == contents[1]);
    EXPECT_LE(std::distance(fs::directory_iterator(folder_.path()), {}), 2);
  }
  // What a kill just before the rename leaves.
  WriteFile(folder_ / StrCat(".opgrad-", std::hash<std::string>()("file")), "a dead draft");
  WriteFile(path_, "new");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);
}

TEST_F(File, WritersOfOnePathDoNotMix) {
  std::vector<std::jthread> writers;
  for (char letter : {'a', 'b', 'c'}) {
    writers.emplace_back([&, letter] {
      for (int i = 0; i < 20; ++i) {
        WriteFileInPieces(path_, {std::string(500, letter), std::string(500, letter)});
        const std::string found = ReadFile(path_);
        EXPECT_EQ(found, std::string(1000, found[0]));
      }
    });
  }
  writers.clear();
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);
}

TEST_F(File, PassesThroughAPipe) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  const std::string contents(300'000, 'x');
  std::thread writer([&] { WriteFile(path_, contents); });
  EXPECT_TRUE(ReadFile(path_) == contents);
  writer.join();
}

TEST_F(File, AppendsToAnOpenDescriptorLikeRedirectedOutput) {
  WriteFile(path_, "first ");
  std::FILE* stream = std::fopen(path_.c_str(), "a");
  WriteFile(StrCat("/dev/fd/", fileno(stream)), "second ");
  std::fputs("third", stream);
  std::fclose(stream);
  EXPECT_EQ(ReadFile(path_), "first second third");
}

}  // namespace
}  // namespace opgrad
