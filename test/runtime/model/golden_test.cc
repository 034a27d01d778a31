// What golden/api.c, which may not change, does not check of the released files.

#include <filesystem>
#include <set>

#include "schema/program/features.h"
#include "test/runtime/harness.h"

namespace xg::test {
namespace {

File read(const std::filesystem::path& path) {
  const Result<MappedFile> file = MappedFile::open(path.string());
  return {file->bytes().begin(), file->bytes().end()};
}

TEST(GoldenFiles, HoldEveryStepAndFeature) {
  std::set<fb::Work> steps;
  std::set<std::string, std::less<>> features;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(XG_TEST_DIR "/golden")) {
    if (entry.path().extension() != ".xnng") continue;
    const File file = read(entry.path());
    schema::FileHeader header;
    std::memcpy(&header, file.data(), sizeof header);
    fb::ProgramT program;
    fb::GetProgram(file.data() + header.program_offset)->UnPackTo(&program);
    features.insert(program.features.begin(), program.features.end());
    for (const auto& step : program.methods[0]->steps) steps.insert(step->work.type);
  }
  for (const fb::Work kind : fb::EnumValuesWork()) {
    EXPECT_EQ(steps.contains(kind), kind != fb::Work::NONE) << fb::EnumNameWork(kind);
  }
  for (const std::string_view name : schema::known_features()) EXPECT_TRUE(features.contains(name)) << name;
}

TEST(GoldenFiles, MethodsShareTheirState) {
  const File file = read(XG_TEST_DIR "/golden/methods.xnng");
  const auto session = start(file);
  run(*session, {{{3}, {1, 2, 3}}});
  ASSERT_TRUE(succeeds(session->select(1)));
  EXPECT_EQ(run(*session, {{{3}, {2, 3, 4}}}).values, (Floats{2, 6, 12}));
}

}  // namespace
}  // namespace xg::test
