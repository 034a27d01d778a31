#include "runtime/weights/weights_cache.h"

#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/os/paths.h"
#include "runtime/weights/machine_identity.h"
#include "schema/program/container.h"
#include "test/runtime/harness.h"

namespace xg::test {
namespace {

namespace fs = std::filesystem;

class Cache : public testing::Test {
 protected:
  Result<Array> run_cached(const File& file) const {
    XG_ASSIGN(const auto model, open(file, {.cache_folder = cache_.c_str()}));
    XG_ASSIGN(const auto session, runtime::Session::create(model, {.threads = 1}));
    return run(*session, {x_});
  }

  std::vector<fs::path> files() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::directory_iterator(path_of(cache_))) {
      if (entry.path().extension() == ".packed") found.push_back(entry.path());
    }
    return found;
  }

  // The model with another last weight, under its old checksums.
  File damaged() const {
    File file = model_;
    file[must(schema::parse_container(file)).header.program_offset - 1] ^= std::byte{0x80};
    return file;
  }

  TemporaryFolder folder_;
  std::string cache_ = folder_.path() + "/made/on/demand";
  File model_ = linear_layers(64, 3).file();
  Array x_ = random_array({9, 64});
  Array wanted_ = run(*start(model_), {x_});
};

TEST_F(Cache, AWarmStartDoesNotReadTheWeights) {
  EXPECT_EQ(must(run_cached(model_)), wanted_);
  EXPECT_EQ(files().size(), 1U);
  EXPECT_EQ(must(run_cached(damaged())), wanted_);
}

TEST_F(Cache, ADamagedModelCannotPoisonIt) {
  EXPECT_TRUE(fails(run_cached(damaged()).status(), Code::kInvalidModel, "checksum"));
  EXPECT_EQ(must(run_cached(model_)), wanted_);
}

TEST_F(Cache, AWarmStartChecksWhatItReadsOfTheModel) {
  Program program = linear_layers(64, 1);
  program.tensor(fb::BufferKind::Constant, {program.number(16)});
  program.method().buffers.back()->data = program.store(std::as_bytes(std::span<const float>(Floats(16, 1))));
  model_ = program.file();
  must(run_cached(model_));
  EXPECT_TRUE(fails(run_cached(damaged()).status(), Code::kInvalidModel, "checksum"));
}

TEST_F(Cache, DamageThatKeepsTheDatesIsFound) {
  must(run_cached(model_));
  const fs::path path = files()[0];
  const fs::file_time_type written = fs::last_write_time(path);
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary)
          .seekp(static_cast<int64_t>(fs::file_size(path) / 2))
      << std::string(400, 'x');
  fs::last_write_time(path, written);
  EXPECT_EQ(must(run_cached(model_)), wanted_);
}

TEST_F(Cache, ARunFailsOnceItsFileIsWrittenTo) {
  if (!kIsUnix) GTEST_SKIP() << "a mapped file cannot be cut short";
  must(run_cached(model_));
  const auto session = start(model_, 1, {.cache_folder = cache_.c_str()});
  EXPECT_EQ(run(*session, {x_}), wanted_);
  fs::resize_file(files()[0], 0);
  EXPECT_TRUE(fails(session->run(), Code::kIo, "cache folder has been written to"));
}

TEST_F(Cache, ANewModelAtTheSamePathReplacesTheOld) {
  for (uint32_t seed = 1; seed <= 3; ++seed) {
    const File file = linear_layers(64, 3, seed).file();
    const auto model = must(runtime::Model::open(folder_.write("model.xnng", file), {.cache_folder = cache_.c_str()}));
    EXPECT_EQ(run(*must(runtime::Session::create(model)), {x_}), run(*start(file), {x_}));
    EXPECT_EQ(files().size(), 1U);
  }
}

TEST_F(Cache, KeepsTheFilesLastUsedAndThoseOfOthers) {
  must(run_cached(model_));
  const fs::path favourite = files()[0];
  const std::string foreign = folder_.write("made/on/demand/notes.txt", model_);
  for (uint32_t seed = 0; seed < 2 * runtime::WeightsCache::kMostFiles; ++seed) {
    must(run_cached(linear_layers(64, 1, seed).file()));
    ASSERT_TRUE(fs::exists(favourite));
    must(run_cached(model_));
  }
  EXPECT_EQ(files().size(), runtime::WeightsCache::kMostFiles);
  EXPECT_TRUE(fs::exists(path_of(foreign)));
}

TEST_F(Cache, OtherWeightsGetAnotherFile) {
  const File retrained = linear_layers(64, 3, 99).file();
  EXPECT_EQ(must(run_cached(model_)), wanted_);
  EXPECT_EQ(must(run_cached(retrained)), run(*start(retrained), {x_}));
  EXPECT_EQ(files().size(), 2U);
}

TEST_F(Cache, AnotherBuildOrCpuDoesNotReadIt) {
  EXPECT_FALSE(runtime::machine_identity().empty());
  const Bytes entry = model_;
  ASSERT_TRUE(succeeds(runtime::WeightsCache(cache_, "model", "one machine").write({&entry, 1})));
  EXPECT_TRUE(runtime::WeightsCache(cache_, "model", "one machine").read());
  EXPECT_FALSE(runtime::WeightsCache(cache_, "model", "another").read());
}

TEST_F(Cache, ADamagedFileIsReplaced) {
  must(run_cached(model_));
  const fs::path path = files()[0];
  const uintmax_t size = fs::file_size(path);
  for (const uintmax_t offset : {uintmax_t{0}, uintmax_t{8}, uintmax_t{64}, size / 2}) {
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(static_cast<int64_t>(offset))
        << std::string(400, 'x');
    EXPECT_EQ(must(run_cached(model_)), wanted_) << offset;
    fs::resize_file(path, offset);
    EXPECT_EQ(must(run_cached(model_)), wanted_) << offset;
    EXPECT_EQ(fs::file_size(path), size);
  }
}

#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
// Lets this process write only a part of the cache file.
void limit_file_size(void (*on_excess)(int)) {
  const rlimit limit{20000, 20000};
  std::signal(SIGXFSZ, on_excess);
  setrlimit(RLIMIT_FSIZE, &limit);
}

TEST_F(Cache, SurvivesAKillInMidWrite) {
  const auto die = [](int) { std::raise(SIGKILL); };
  EXPECT_EXIT((limit_file_size(die), must(run_cached(model_))), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(files().empty());
  EXPECT_EQ(must(run_cached(model_)), wanted_);
}

TEST_F(Cache, AFullDiskOnlyCostsTime) {
  EXPECT_EXIT((limit_file_size(SIG_IGN), _exit(must(run_cached(model_)) == wanted_ ? 0 : 1)),
              testing::ExitedWithCode(0), "");
  EXPECT_TRUE(fs::is_empty(cache_));
  cache_ = folder_.write("a file", {}) + "/cache";
  EXPECT_EQ(must(run_cached(model_)), wanted_);
}
#endif

TEST_F(Cache, WritersMayRace) {
  // Each opens its own model, so they share nothing but the folder, as processes would.
  std::vector<std::thread> racers;
  for (int i = 0; i < 4; ++i) {
    racers.emplace_back([&] {
      for (int round = 0; round < 5; ++round) {
        EXPECT_EQ(must(run_cached(model_)), wanted_);
        std::error_code ignored;
        for (const fs::path& path : files()) fs::remove(path, ignored);
      }
    });
  }
  for (std::thread& racer : racers) racer.join();
}

}  // namespace
}  // namespace xg::test
