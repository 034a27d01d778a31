// Files with measured sizes and bodies, damaged.

#include <functional>
#include <random>

#include "test/runtime/exercise.h"
#include "test/runtime/harness.h"
#include "test/schema/status_matchers.h"

namespace xg::test {
namespace {

File file_from_data() {
  const Result<MappedFile> file = MappedFile::open(XG_TEST_DIR "/golden/from_data.xnng");
  return {file->bytes().begin(), file->bytes().end()};
}

// The same file with another program.
File with_program(const std::function<void(fb::ProgramT&)>& change) {
  File file = file_from_data();
  schema::FileHeader header;
  std::memcpy(&header, file.data(), sizeof header);
  fb::ProgramT program;
  fb::GetProgram(file.data() + header.program_offset)->UnPackTo(&program);
  change(program);
  flatbuffers::FlatBufferBuilder builder;
  fb::FinishProgramBuffer(builder, fb::Program::Pack(builder, &program));
  header.program_size = builder.GetSize();
  file.resize(header.program_offset + header.program_size + kSpareBytes);
  std::memcpy(file.data() + header.program_offset, builder.GetBufferPointer(), builder.GetSize());
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

auto first_step(fb::ProgramT& program, fb::Work kind) {
  return std::ranges::find(program.methods[0]->steps, kind, [](const auto& step) { return step->work.type; });
}

TEST(DynamicFile, EachFaultIsNamed) {
  using P = fb::ProgramT;
  using enum fb::Work;
  const auto work = [](P& p, fb::Work kind) -> fb::WorkUnion& { return (*first_step(p, kind))->work; };
  const std::pair<const char*, std::function<void(P&)>> faults[] = {
      {"no step measures", [](P& p) { p.methods[0]->steps.erase(first_step(p, Measure)); }},
      {"cannot measure symbol 99", [&](P& p) { work(p, Measure).AsMeasure()->symbols = {99}; }},
      {"before that is measured", [](P& p) { std::swap(*first_step(p, Measure), p.methods[0]->steps.back()); }},
      {"does not come before its caller", [&](P& p) { work(p, Loop).AsLoop()->body->body = 99; }},
      {"called twice", [&](P& p) { work(p, Loop).AsLoop()->body->body = work(p, Branch).AsBranch()->if_true->body; }},
      {"wrong number of sizes", [&](P& p) { work(p, Loop).AsLoop()->body->sizes = {0}; }},
      {"what it carries", [&](P& p) { work(p, Loop).AsLoop()->carried = 5; }},
      {"has state", [](P& p) { p.bodies[0]->buffers[0]->kind = fb::BufferKind::State; }},
      {"no caller to give it sizes", [](P& p) { p.methods[0]->symbols[0]->source = fb::SymbolSource::Caller; }},
      {"no earlier step holds it", [&](P& p) { work(p, ResultOf).AsResultOf()->step = 0; }},
      {"there is no result 7", [&](P& p) { work(p, ResultOf).AsResultOf()->index = 7; }},
      {"a seed is state of one int64", [](P& p) { p.methods[0]->buffers[0]->is_seed = true; }},
      {"do not fit a recurrent layer", [&](P& p) { work(p, Recurrent).AsRecurrent()->cell = fb::Cell::Tanh; }},
  };
  ASSERT_TRUE(succeeds(exercise(with_program([](P&) {}))));
  for (const auto& [words, damage] : faults)
    EXPECT_TRUE(fails(exercise(with_program(damage)), Code::kInvalidModel, words)) << words;
}

TEST(DynamicFile, NoDamageCrashes) {
  constexpr uint32_t kSeed = 7;
  std::minstd_rand random(kSeed);
  const File sound = file_from_data();
  int ran = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    File file = sound;
    file[random() % file.size() / 4 * 4] = static_cast<std::byte>(random() % 16);
    const Status status = exercise(file);
    EXPECT_NE(status.code(), Code::kInternal) << "seed " << kSeed << ", trial " << trial << ": " << status.message();
    ran += status.ok() ? 1 : 0;
  }
  EXPECT_GT(ran, 100);
  EXPECT_LT(ran, 1400);
}

}  // namespace
}  // namespace xg::test
