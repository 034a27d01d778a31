// The fixtures are ExecuTorch's files, with PyTorch's outputs. Whether ExecuTorch runs our files is tested by
// scripts/check_executorch.py.

#include "executorch/pte.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "executorch/pte_file.h"
#include "formats/npz.h"
#include "graph/builder.h"
#include "lowering/lower.h"
#include "test/runtime/exercise.h"
#include "test/support/files.h"
#include "tools/model_file.h"

namespace xg::tools {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string file_of(const std::string& name, const std::string& file = "executorch.pte") {
  return cat(XG_TEST_DIR "/executorch/fixtures/", name, '/', file);
}

double sqnr_db(const float* got, const std::vector<double>& want) {
  double signal = 0;
  double noise = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    signal += want[i] * want[i];
    noise += (got[i] - want[i]) * (got[i] - want[i]);
  }
  return 10 * std::log10(signal / noise);
}

void expect_pytorchs_outputs(const std::string& model, const std::string& name) {
  const bool is_quantized = read_file(file_of(name, "case.json")).find("min_sqnr_db") != std::string::npos;
  const auto session = or_throw(runtime::Session::create(ModelFile(model).open(), {.threads = 1}));
  for (const int call : {0, 1}) {
    for (size_t i = 0; const Array& input : read_arrays(file_of(name, cat("in", call, ".npz")))) {
      or_throw(session->set_input(i++, input.dtype, input.shape, input.data));
    }
    or_throw(session->run());
    for (size_t i = 0; const Array& want : read_arrays(file_of(name, cat("want", call, ".npz")))) {
      const runtime::TensorView got = or_throw(session->output(i++));
      ASSERT_THAT(got.shape(), testing::ElementsAreArray(want.shape));
      EXPECT_GE(sqnr_db(got.as<float>(), numbers(want)), is_quantized ? 35 : 100) << "call " << call;
    }
  }
}

class Pte : public FolderTest {
 protected:
  Status rewrap(const std::string& content) const {
    write_file(path("model.pte"), content);
    const auto lowered = catching([&] {
      AtomicFile file = or_throw(AtomicFile::create(path("model.xnng")));
      executorch::import_pte(path("model.pte"), file);
      std::vector<std::byte> bytes(file.size());
      or_throw(file.read(0, bytes));
      return bytes;
    });
    return lowered.ok() ? test::exercise(*lowered) : lowered.status();
  }
};

class Exchange : public Pte, public testing::WithParamInterface<const char*> {};

TEST_P(Exchange, RunsExecuTorchsFile) { expect_pytorchs_outputs(file_of(GetParam()), GetParam()); }

TEST_P(Exchange, ReadsBackWhatItWrites) {
  or_throw(lower(file_of(GetParam(), "model.pt2"), path("ours.pte")));
  expect_pytorchs_outputs(path("ours.pte"), GetParam());
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Exchange,
                         testing::Values("channels_last", "inline_calls", "views", "external", "int8", "dynamic_int8",
                                         "8da4w"),
                         [](const auto& info) { return info.param; });

TEST_F(Pte, KeepsEachCallAndTheBounds) {
  EXPECT_EQ(or_throw(lower(file_of("inline_calls"), path("model.xnng"))).delegate_steps, 3U);
  const auto session = or_throw(runtime::Session::create(ModelFile(path("model.xnng")).open(), {.threads = 1}));
  EXPECT_TRUE(session->input_buffer(0, std::vector<int64_t>{6, 4}).ok());
  EXPECT_EQ(session->input_buffer(0, std::vector<int64_t>{7, 4}).status().code(), Code::kInvalidArgument);
}

TEST_F(Pte, ListsWhatIsNotDelegated) {
  EXPECT_THAT(lower(file_of("undelegated"), path("out")).status().message(),
              AllOf(HasSubstr("aten::cumsum.out"), HasSubstr(".pt2")));
  std::string foreign = read_file(file_of("int8"));
  foreign.replace(foreign.find("XnnpackBackend"), 7, "Vulkan2");
  EXPECT_THAT(rewrap(foreign).message(), HasSubstr("the backend Vulkan2Backend"));
  EXPECT_THAT(lower(file_of("undelegated", "model.pt2"), path("out.pte")).status().message(), HasSubstr("cumsum"));
  EXPECT_FALSE(fs::exists(path("out")) || fs::exists(path("out.pte")));
}

TEST_F(Pte, NeedsOneAnswerForEachKey) {
  const std::string model = read_file(file_of("external"));
  const std::string weights = read_file(file_of("external", "weights.ptd"));
  fs::copy(file_of("external", "_default_external_constant.ptd"), path("constants.ptd"));
  write_file(path("cut.ptd"), weights.substr(0, weights.size() - 1));
  EXPECT_THAT(rewrap(model).message(), AllOf(HasSubstr("nor in a .ptd"), HasSubstr("cut.ptd: the file is truncated")));

  write_file(path("first.ptd"), weights);
  EXPECT_EQ(rewrap(model).message(), "");

  std::string others = weights;
  others.back() ^= 1;
  write_file(path("second.ptd"), others);
  EXPECT_THAT(rewrap(model).message(), AllOf(HasSubstr("first.ptd"), HasSubstr("second.ptd")));

  fs::rename(path("first.ptd"), path("model.ptd"));
  expect_pytorchs_outputs(path("model.pte"), "external");
}

TEST_F(Pte, WritesWhatExecuTorchsLoaderNeeds) {
  or_throw(lower(file_of("channels_last", "model.pt2"), path("ours.pte")));
  const executorch::PteFile file(path("ours.pte"));
  EXPECT_EQ(file.program().constant_offsets()->offsets()->size(), 1U);
  const et::Method& method = *file.program().methods()->Get(0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(file.payload(*method.delegates()->Get(0)).data()) % 16, 0U);
  const et::Tensor& output = *method.values()->Get(method.outputs()->Get(0))->content_as_Tensor();
  EXPECT_THAT(std::vector(output.sizes()->begin(), output.sizes()->end()), ElementsAre(1, 4, 10, 7));
  EXPECT_EQ(output.dynamism(), et::Dynamism::Bounded);
  EXPECT_GE(output.allocation()->offset_low(), 3 * 12 * 9 * sizeof(float));
  EXPECT_GE(method.memory_sizes()->Get(1), output.allocation()->offset_low() + 4 * 10 * 7 * 4 + 16);
}

TEST_F(Pte, RefusesToWriteAnUnboundedInput) {
  graph::Graph graph;
  const graph::Value x = graph.add(graph::Input{"samples", DType::kF32, {graph::Size::symbol("n", 1, INT64_MAX, 2)}});
  graph.inputs = {{"samples", x}};
  graph.outputs = {{"y", graph.add(graph::Elementwise{graph::Fn::kAbs}, {x})}};
  AtomicFile file = or_throw(AtomicFile::create(path("out.pte")));
  EXPECT_THAT(error_of([&] { executorch::export_pte(graph, file); }), HasSubstr("samples has no upper bound"));
}

TEST_F(Pte, PacksFourBitRowsOnlyOfEvenLength) {
  const auto bytes_of_layer = [&](int64_t width) {
    graph::Graph graph;
    const graph::Builder b(graph);
    const graph::Value weight =
        b.make(graph::Dequantize{{DType::kI8, -8, 7}},
               {b.full({64, width}, 3, DType::kI8), b.full({64, 1}, 0.5), b.full({64, 1}, 0, DType::kI32)});
    b.output("y", b.linear(b.input("x", DType::kF32, {1, width}), weight));
    AtomicFile file = or_throw(AtomicFile::create(path("out.pte")));
    executorch::export_pte(graph, file);
    return file.size();
  };
  EXPECT_LT(bytes_of_layer(128), 64U * 127);
  EXPECT_GT(bytes_of_layer(127), 64U * 127);
}

TEST_F(Pte, NoDamagedFileCrashes) {
  constexpr uint32_t kSeed = 5;
  std::minstd_rand random(kSeed);
  for (const char* name : {"channels_last", "inline_calls", "8da4w"}) {
    const std::string sound = read_file(file_of(name));
    int refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
      std::string file = sound;
      file[random() % file.size()] = static_cast<char>(random());
      if (trial % 10 == 0) file.resize(random() % file.size());
      const Status status = rewrap(file);
      EXPECT_NE(status.code(), Code::kInternal) << "seed " << kSeed << ": " << status.message();
      refused += status.ok() ? 0 : 1;
    }
    EXPECT_GT(refused, 60) << name;
  }
}

}  // namespace
}  // namespace xg::tools
