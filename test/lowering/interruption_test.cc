// What lowering does to the file that was at its destination.

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "lowering/lower.h"
#include "runtime/model/model.h"
#include "test/support/files.h"

namespace xg::tools {
namespace {

const char* const kSource = XG_TEST_DIR "/executorch/fixtures/int8/model.pt2";

class Interruption : public FolderTest, public testing::WithParamInterface<const char*> {
 protected:
  // Lowers in a child that may write only `limit` bytes to a file, and returns how the child ended. A write past the
  // limit calls `at_limit`, and then fails as on a full disk.
  int lower_up_to(uint64_t limit, void (*at_limit)(int)) const {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit bytes = {limit, limit};
      setrlimit(RLIMIT_FSIZE, &bytes);
      std::signal(SIGXFSZ, at_limit);
      _exit(static_cast<int>(lower(kSource, path(GetParam())).status().code()));
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  // At the first byte, in the middle, and at the last byte.
  std::vector<uint64_t> limits() const {
    const uint64_t size = or_throw(lower(kSource, path(GetParam()))).file_bytes;
    write_file(path(GetParam()), "the previous output");
    return {0, size / 2, size - 1};
  }
};

TEST_P(Interruption, AKillLeavesThePreviousOutput) {
  for (const uint64_t limit : limits()) {
    const int status = lower_up_to(limit, [](int) { std::raise(SIGKILL); });
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << limit;
    EXPECT_EQ(read_file(path(GetParam())), "the previous output") << limit;
  }
}

TEST_P(Interruption, AFullDiskLeavesThePreviousOutputAndNothingElse) {
  for (const uint64_t limit : limits()) {
    const int status = lower_up_to(limit, SIG_IGN);
    EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == static_cast<int>(Code::kIo)) << limit;
    EXPECT_EQ(read_file(path(GetParam())), "the previous output") << limit;
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path(".")), {}), 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, Interruption, testing::Values("model.xnng", "model.pte"));

using Replacement = FolderTest;

TEST_F(Replacement, DoesNotDisturbAModelThatIsMapped) {
  or_throw(lower(digits("digits.pt2"), path("model.xnng")));
  const runtime::Model::Handle mapped = or_throw(runtime::Model::open(path("model.xnng")));
  or_throw(lower(kSource, path("model.xnng")));
  EXPECT_EQ(mapped->verify_data().message(), "");
  EXPECT_LT(or_throw(runtime::Model::open(path("model.xnng")))->data().size(), mapped->data().size());
}

TEST_F(Replacement, KeepsTheModeAndTheLinks) {
  namespace fs = std::filesystem;
  constexpr fs::perms kMode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::create_directory(path("store"));
  fs::create_symlink("store/link", path("current.xnng"));
  fs::create_symlink("first.xnng", path("store/link"));
  or_throw(lower(digits("digits.pt2"), path("current.xnng")));
  fs::permissions(path("store/first.xnng"), kMode);
  const uint64_t bytes = or_throw(lower(kSource, path("current.xnng"))).file_bytes;
  EXPECT_TRUE(fs::is_symlink(path("current.xnng")) && fs::is_symlink(path("store/link")));
  EXPECT_EQ(fs::file_size(path("store/first.xnng")), bytes);
  EXPECT_EQ(fs::status(path("store/first.xnng")).permissions(), kMode);

  fs::create_symlink("loop", path("loop"));
  EXPECT_EQ(lower(kSource, path("loop")).status().code(), Code::kIo);
}

}  // namespace
}  // namespace xg::tools
