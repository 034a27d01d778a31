
#include <fstream>
#include <random>

#include "base/os/paths.h"
#include "base/os/system.h"
#include "schema/program/container.h"
#include "test/runtime/exercise.h"
#include "test/runtime/harness.h"

namespace xg::test {
namespace {

using runtime::Model;

TEST(Model, OpensAPathABufferOrAPartOfAFile) {
  const File file = linear_layers(8, 2).file();
  const Array x = random_array({3, 8});
  const Array wanted = run(*start(file), {x});
  const auto result_of = [&](Result<Model::Handle> model) {
    return run(*must(runtime::Session::create(must(std::move(model)), {.threads = 1})), {x});
  };
  const TemporaryFolder folder;
  EXPECT_EQ(result_of(Model::open(folder.write("model", file))), wanted);
  for (const size_t offset : {3, 4, 4096 + 16}) {
    File shifted(offset);
    shifted.insert(shifted.end(), file.begin(), file.end());
    EXPECT_EQ(result_of(Model::open(Bytes(shifted).subspan(offset))), wanted);
    const int descriptor = os::open_to_read(folder.write("asset", shifted));
    Result<Model::Handle> model = Model::open(descriptor, offset, file.size());
    os::close_file(descriptor);
    EXPECT_EQ(result_of(std::move(model)), wanted);
  }
  EXPECT_TRUE(fails(Model::open(folder.path() + "/missing").status(), Code::kIo, "missing"));
}

TEST(Model, AMisalignedAssetTakesNoMoreMemory) {
  if (!can_measure_memory()) GTEST_SKIP();
  const File file = linear_layers(1024, 4).file();
  const TemporaryFolder folder;
  const auto growth_at = [&](size_t offset) {
    File shifted(offset);
    shifted.insert(shifted.end(), file.begin(), file.end());
    const int descriptor = os::open_to_read(folder.write("asset", shifted));
    const int64_t before = resident_bytes();
    const auto session =
        must(runtime::Session::create(must(Model::open(descriptor, offset, file.size())), {.threads = 1}));
    os::close_file(descriptor);
    return resident_bytes() - before;
  };
  const int64_t aligned = growth_at(64);
  EXPECT_GT(aligned, std::ssize(file) / 2);
  for (const size_t offset : {1, 4}) EXPECT_LT(growth_at(offset), aligned + std::ssize(file) / 8) << offset;
}

TEST(Model, RefusesNewerFormatsAndUnknownFeatures) {
  Program program = row_store();
  program.format_version = schema::kFormatVersion + 1;
  EXPECT_TRUE(fails(open(program.file()).status(), Code::kUnsupported, "newer format version 2"));
  program.format_version = schema::kFormatVersion;
  program.program.features = {"sparse-weights"};
  EXPECT_TRUE(fails(open(program.file()).status(), Code::kUnsupported, "needs the feature \"sparse-weights\""));
}

TEST(Model, RefusesEveryTruncation) {
  const File file = row_store().file();
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_TRUE(fails(Model::open(Bytes(file).first(size)).status(), Code::kInvalidModel, size < 8 ? "" : "truncated"))
        << size;
  }
}

TEST(Model, ChecksumsCoverTheProgramAtOpeningAndTheDataBeforeItsUse) {
  File file = linear_layers(8, 1).file();
  const schema::FileHeader header = must(schema::parse_container(file)).header;
  EXPECT_TRUE(succeeds(must(open(file))->verify_data()));
  file[header.program_offset - 1] ^= std::byte{1};
  EXPECT_TRUE(fails(must(open(file))->verify_data(), Code::kInvalidModel, "data's checksum"));
  const TemporaryFolder folder;
  for (const Model::Handle& model : {must(open(file)), must(Model::open(folder.write("model", file)))}) {
    for (const size_t threads : {1, 2}) {
      EXPECT_TRUE(fails(runtime::Session::create(model, {.threads = threads}).status(), Code::kInvalidModel,
                        "data's checksum"));
    }
  }
  file[header.program_offset + 9] ^= std::byte{1};
  EXPECT_TRUE(fails(open(file).status(), Code::kInvalidModel, "program's checksum"));
}

TEST(Model, RefusesDamageUnderCorrectChecksums) {
  using M = fb::MethodT;
  const std::pair<const char*, void (*)(Program&, M&)> faults[] = {
      {"do not come before it", [](Program& p, M&) { p.size(fb::SizeOp::Add, 0, 1000); }},
      {"divides by zero", [](Program& p, M&) { p.size(fb::SizeOp::Modulo, 0, p.number(0)); }},
      {"overflows", [](Program& p, M&) { p.size(fb::SizeOp::Multiply, 0, p.number(INT64_MAX)); }},
      {"its axis does not exist", [](Program&, M& m) { m.symbols[0]->axis = 2; }},
      {"factor or offset", [](Program&, M& m) { m.symbols[0]->factor = 0; }},
      {"size 9999 does not exist", [](Program&, M& m) { m.buffers[4]->elements = 9999; }},
      {"outside the file", [](Program&, M& m) { *m.buffers[3]->data = {0, ~uint64_t{0}}; }},
      {"8 bytes of data", [](Program&, M& m) { *m.buffers[3]->data = {0, 8}; }},
      {"not a constant", [](Program&, M& m) { m.buffers[5]->elements = 0; }},
      {"taken", [](Program&, M& m) { m.inputs[1]->buffer = 0; }},
      {"no input fills it", [](Program&, M& m) { m.inputs.pop_back(); }},
      {"not the size of its buffer", [](Program& p, M& m) { m.outputs[0]->shape = {p.number(9)}; }},
      {"read-only", [](Program&, M& m) { m.steps[0]->outputs[0]->buffer = 3; }},
      {"buffer 77 does not exist", [](Program&, M& m) { m.steps[1]->inputs[0]->buffer = 77; }},
      {"differ in length", [](Program&, M& m) { m.steps[1]->inputs[0]->strides.pop_back(); }},
      {"does not fit its buffer", [](Program& p, M& m) { m.steps[2]->inputs[0]->offset = p.number(1); }},
      {"does not fit its buffer", [](Program& p, M& m) { m.steps[2]->inputs[0]->strides[0] = p.number(-1); }},
      {"does not fit its buffer", [](Program& p, M& m) { m.steps[2]->inputs[0]->strides[0] = p.number(INT64_MAX); }},
      {"overlaps an output", [](Program&, M& m) { m.steps[2]->outputs[0]->buffer = 5; }},
      {"origins does not exist", [](Program&, M& m) { m.steps[0]->origins = {0}; }},
      {"takes 3 arguments", [](Program&, M& m) { m.steps[0]->inputs.pop_back(); }},
      {"is int32, but its XNNGraph has float32", [](Program&, M& m) { m.buffers[0]->dtype = fb::DType::I32; }},
      {"is not dense", [](Program& p, M& m) { m.steps[0]->inputs[0]->strides[0] = p.number(0); }},
      {"gives output 0 the shape [2, 4]", [](Program& p, M& m) { m.steps[0]->outputs[0]->shape[0] = p.number(1); }},
      {"damaged XNNGraph payload", [](Program&, M& m) { *m.steps[0]->work.AsDelegate()->payload = {0, 64}; }},
  };
  for (const auto& [words, damage] : faults) {
    Program program = row_store();
    damage(program, program.method());
    EXPECT_TRUE(fails(open(program.file()).status(), Code::kInvalidModel, words)) << words;
  }
}

TEST(Model, RefusesASmallFileThatListsTooMuch) {
  Program program = row_store();
  program.method().origins.emplace_back(std::make_unique<fb::OriginT>())->source.assign(100'000, 'x');
  program.method().steps[0]->origins.assign(3000, 0);
  EXPECT_TRUE(fails(open(program.file()).status(), Code::kUnsupported, "the names take more than"));
}

TEST(Model, ChecksOperandsAgainAtEachShape) {
  // The buffer fits the example's two rows, and no more.
  Program program = row_store();
  program.method().buffers[4]->elements = program.number(8);
  const File file = program.file();
  const auto session = start(file);
  ASSERT_TRUE(succeeds(set(*session, 0, random_array({3, 4}))));
  ASSERT_TRUE(succeeds(set_indices(*session, 1, Shape(3))));
  ASSERT_TRUE(succeeds(set_indices(*session, 2, Shape(8))));
  EXPECT_TRUE(fails(session->run(), Code::kInvalidModel, "does not fit its buffer of 8 elements"));
}

File image_payload() {
  using enum xnn::XNodeUnion;
  XnnBuilder b;
  const uint32_t x = b.input({1, 5, 5, 2});
  const uint32_t filter = b.per_channel(b.constant({2, 3, 3, 2}, std::vector<int8_t>(36, 1), Datatype::qcint8), {1, 2});
  uint32_t y = b.node(XNNConv2d, XnnBuilder::convolution(b.dynamic_int8(x, 3), filter, 2, 2));
  y = b.node(XNNConvTranspose2d, XnnBuilder::convolution(y, b.constant({2, 3, 3, 2}, Floats(36)), 2, 2, 1, 2));
  y = b.node(XNNStaticConstantPad,
             xnn::PadNodeT{{}, {0, 1, 1, 0}, {0, 1, 0, 1}, 0, b.node(XNNMaxPooling2d, XnnBuilder::pool(y, 2, 1))});
  y = b.node(XNNStaticSlice, xnn::SliceNodeT{{}, 4, {0, 1, 1, 0}, {1, 5, 5, 2}, y});
  y = b.node(XNNStaticTranspose,
             xnn::TransposeNodeT{{}, 4, {0, 2, 1, 3}, b.node(XNNConcatenate2, xnn::CatNodeT{{}, 1, x, y})});
  b.output(b.linear(b.reshape(y, {0, 4}), b.constant({3, 4}, Floats(12))));
  return b.payload();
}

// Weights that XNNPACK packs again for each session, group scales, a large plain constant, and state that starts full.
Program reads_everything() {
  constexpr uint32_t kWidth = 64;
  XnnBuilder b;
  const uint32_t x = b.input({1, 1, 1, kWidth});
  const uint32_t table = b.input({kWidth});
  const uint32_t filter = b.constant({1, 3, 3, kWidth}, random_floats(9 * kWidth, 1));
  const uint32_t image =
      b.node(Kind::XNNDepthwiseConv2d, XnnBuilder::convolution(b.binary(Kind::XNNAdd, x, table), filter, 1, 1, kWidth));
  const uint32_t nibbles =
      b.per_group(b.constant({kWidth, kWidth}, std::vector<uint8_t>(kWidth * kWidth / 2, 0x4A), Datatype::qbint4),
                  std::vector<uint16_t>(2 * kWidth, 0x3E00), 32);
  b.output(b.binary(Kind::XNNMultiply, b.linear(b.dynamic_int8(image), nibbles),
                    b.constant({1 << 10, 1, 1, kWidth}, random_floats(kWidth << 10, 2))));
  Program p;
  const uint32_t one = p.number(1);
  const fb::OperandT input = p.tensor(fb::BufferKind::Input, {one, one, one, p.number(kWidth)});
  const fb::OperandT state = p.tensor(fb::BufferKind::State, {p.number(kWidth)});
  p.method().buffers.back()->data = p.store(std::as_bytes(std::span<const float>(random_floats(kWidth, 3))));
  p.delegate(b, {input, state}, {p.tensor(fb::BufferKind::Output, {p.number(1 << 10), one, one, p.number(kWidth)})});
  return p;
}

TEST(Model, OutlivesItsFile) {
  if (!kIsUnix) GTEST_SKIP() << "a mapped file cannot be cut short";
  const File file = reads_everything().file();
  const Array x = random_array({1, 1, 1, 64});
  const TemporaryFolder folder;
  for (const bool xnnpack_only : {false, true}) {
    for (const File& replacement : {File(), File(file.size(), std::byte{0x7F})}) {
      const Model::Handle model = must(Model::open(folder.write("model", file), {.xnnpack_only = xnnpack_only}));
      const auto session = must(runtime::Session::create(model));
      folder.write("model", replacement);
      const Array wanted = run(*start(file, 1, {.xnnpack_only = xnnpack_only}), {x});
      EXPECT_TRUE(succeeds(session->reset()));
      EXPECT_EQ(run(*session, {x}), wanted);
      EXPECT_EQ(run(*must(runtime::Session::create(model)), {x}), wanted);
      EXPECT_FALSE(model->verify_data().ok());
    }
  }
}

TEST(Model, AFileCutBeforeTheFirstSessionIsAnError) {
  if (!kIsUnix) GTEST_SKIP() << "a mapped file cannot be cut short";
  const TemporaryFolder folder;
  const Model::Handle model = must(Model::open(folder.write("model", reads_everything().file())));
  folder.write("model", {});
  EXPECT_TRUE(fails(runtime::Session::create(model).status(), Code::kIo, "written to since it was opened"));
}

TEST(Model, AFileWrittenOverBeforeTheFirstSessionIsAnError) {
  const TemporaryFolder folder;
  const std::string path = folder.write("model", reads_everything().file());
  const Model::Handle model = must(Model::open(path));
  std::fstream(path_of(path), std::ios::in | std::ios::out | std::ios::binary).seekp(64) << std::string(64, 'x');
  EXPECT_FALSE(runtime::Session::create(model).ok());
}

// Sanitizer builds give this its teeth; elsewhere it catches crashes and hangs.
TEST(Mutation, NoDamagedFileCrashes) {
  constexpr uint32_t kSeed = 2024;
  std::minstd_rand random(kSeed);
  for (const File& sound : {row_store().file(), linear_layers(4, 2).file(), image_payload()}) {
    ASSERT_TRUE(succeeds(exercise(sound)));
    int ran = 0;
    for (int trial = 0; trial < 4000; ++trial) {
      File file = sound;
      for (auto changes = 1 + random() % 3; changes > 0; --changes) {
        file[random() % file.size()] = static_cast<std::byte>(random() % (random() % 2 == 0 ? 8 : 256));
      }
      const Status status = exercise(file);
      EXPECT_NE(status.code(), Code::kInternal) << "seed " << kSeed << ", trial " << trial << ": " << status.message();
      ran += status.ok() ? 1 : 0;
    }
    EXPECT_GT(ran, 100);
    EXPECT_LT(ran, 3900);
  }
}

}  // namespace
}  // namespace xg::test
