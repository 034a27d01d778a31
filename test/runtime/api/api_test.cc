#include <gmock/gmock.h>

#include <xnngraph/xnngraph.hpp>

#include "test/runtime/harness.h"

namespace xg::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(CppApi, DescribesAndRunsAModel) {
  Program program = row_store();
  program.method().inputs[0]->quantization = std::make_unique<fb::QuantizationT>(fb::QuantizationT{{}, 0.5F, 3, -7, 7});
  const TemporaryFolder folder;
  const auto model = xnngraph::Model::open(folder.write("model.xnng", program.file())).value();
  EXPECT_TRUE(model.verify());
  const xnngraph::Port& x = *model.input(0);
  EXPECT_STREQ(x.name, "x");
  EXPECT_THAT(std::vector(x.min_shape, x.min_shape + x.rank), ElementsAre(0, 4));
  EXPECT_THAT(std::vector(x.max_shape, x.max_shape + x.rank), ElementsAre(64, 4));
  EXPECT_STREQ(x.axis_texts[0], "rows");
  EXPECT_EQ(std::tuple(x.is_quantized, x.scale, x.zero_point, x.quantized_min), std::tuple(true, 0.5F, 3, -7));
  EXPECT_EQ(model.input(3), nullptr);
  EXPECT_EQ(model.find_input("column").value(), 2U);
  EXPECT_THAT(model.find_output("z").status().message(), HasSubstr("the model has: y"));

  auto session = xnngraph::Session::create(model, {.threads = 2}).value();
  EXPECT_EQ(session.threads(), 2U);
  session.set_profiling(true).check();
  const Floats row = {1, 2, 3, 4};
  const Shape at = {1};
  const Shape column(8, 2);
  const auto outputs = session.run({{row, {1, 4}}, {at, {1}}, {column, {8}}}).value();
  const std::span<const float> y = outputs[0].values<float>().value();
  EXPECT_EQ(Floats(y.begin(), y.end()), (Floats{0, 6, 0, 0, 0, 0, 0, 0}));
  EXPECT_THAT(outputs[0].values<int32_t>().status().message(), HasSubstr("are float32, not int32"));
  ASSERT_EQ(session.profile().size(), 3U);
  EXPECT_STREQ(session.profile()[1].kind, "Scatter");

  session.reset().check();
  session.input_buffer<int64_t>(1, {1}).value()[0] = 0;
  session.run().check();
  EXPECT_EQ(session.output(0)->values<float>().value()[0], 6);
  EXPECT_FALSE(session.input_buffer<float>(1, {1}));
  EXPECT_THAT(session.run({{row, {1, 4}}}).status().message(), HasSubstr("takes 3 inputs, not 1"));
}

TEST(CApi, OptionsHaveFunctionsThatInitializeThem) {
  EXPECT_EQ(xnng_model_options_init().struct_size, sizeof(xnng_model_options));
  EXPECT_EQ(xnng_session_options_init().struct_size, sizeof(xnng_session_options));
  EXPECT_EQ(xnng_session_options_init().threads, 0U);
}

TEST(CApi, GoldenFilesGiveTheSameBitsAtAnyAlignment) {
  for (const char* name : {"8da4w", "decoder", "dynamic_int8", "from_data", "half_weights", "int8", "weight_only"}) {
    const MappedFile file = must(MappedFile::open(cat(XG_TEST_DIR "/golden/", name, ".xnng")));
    const auto first_output = [&](size_t offset, bool xnnpack_only) {
      File shifted(offset);
      shifted.insert(shifted.end(), file.bytes().begin(), file.bytes().end());
      const auto model = must(runtime::Model::open(Bytes(shifted).subspan(offset), {.xnnpack_only = xnnpack_only}));
      const auto session = must(runtime::Session::create(model, {.threads = 1}));
      for (size_t i = 0; i < model->inputs().size(); ++i) {
        Shape shape;
        for (const auto& axis : model->inputs()[i].axes) shape.push_back(axis.example);
        const std::span<std::byte> bytes = must(session->input_buffer(i, shape));
        std::ranges::fill(bytes, std::byte{0});
        if (model->inputs()[i].dtype == DType::kF32)
          std::memcpy(bytes.data(), random_floats(bytes.size() / 4, 1).data(), bytes.size());
      }
      EXPECT_TRUE(succeeds(session->run())) << name;
      const runtime::TensorView view = must(session->output(0));
      return File(view.data, view.data + view.elements() * size_of(view.dtype));
    };
    for (const bool xnnpack_only : {false, true}) {
      for (const size_t offset : {1, 2, 4})
        EXPECT_EQ(first_output(offset, xnnpack_only), first_output(0, xnnpack_only)) << name;
    }
  }
}

TEST(CppApi, ThrowsOnlyWhenAskedForAValue) {
  const auto model = xnngraph::Model::open("no such file");
  EXPECT_EQ(model.status().code(), XNNG_IO_ERROR);
  EXPECT_THROW(model.value(), xnngraph::Error);
}

TEST(CppApi, RunsABarePayloadWithNamedConstants) {
  XnnBuilder b;
  const uint32_t x = b.input({1, 2});
  b.input({1});
  b.graph.xvalues.pop_back();  // An argument that the graph does not use.
  b.output(b.linear(x, b.named({1, 2}, "w")));
  const File payload = b.payload();
  EXPECT_THAT(xnngraph::Model::open_buffer(payload).status().message(), HasSubstr("key \"w\" is missing"));
  const Floats w = {10, 1};
  const xnngraph::NamedConstant constant{"w", w.data(), 8};
  auto session =
      xnngraph::Session::create(xnngraph::Model::open_buffer(payload, {.constants = {&constant, 1}}).value()).value();
  const Floats rows = {1, 2, 3, 4};
  const xnngraph::Tensor y = session.run({{rows, {2, 2}}}).value()[0];
  EXPECT_EQ(Shape(y.shape().begin(), y.shape().end()), (Shape{2, 1}));
  EXPECT_EQ(y.values<float>().value()[1], 34);
}

TEST(CApi, NullPointersAreErrors) {
  auto* model = reinterpret_cast<xnng_model*>(&errno);
  EXPECT_EQ(xnng_model_open(nullptr, nullptr, &model), XNNG_INVALID_ARGUMENT);
  EXPECT_EQ(model, nullptr);
  EXPECT_STREQ(xnng_last_error(), "xnng_model_open was given a null pointer");
  EXPECT_EQ(xnng_session_run(nullptr), XNNG_INVALID_ARGUMENT);
  EXPECT_EQ(xnng_model_input(nullptr, 0), nullptr);
  EXPECT_EQ(xnng_dtype_name(static_cast<xnng_dtype>(99)), nullptr);
  xnng_model_close(nullptr);
  xnng_session_destroy(nullptr);
}

TEST(CApi, TakesOptionsOfOtherVersionsAndOutlivesTheModel) {
  const File file = linear_layers(4, 1).file();
  xnng_model* model = nullptr;
  ASSERT_EQ(xnng_model_open_buffer(file.data(), file.size(), nullptr, &model), XNNG_OK);
  struct {
    xnng_session_options known;
    size_t future;
  } options = {{0, 1}, 1};
  xnng_session* session = nullptr;
  EXPECT_EQ(xnng_session_create(model, &options.known, &session), XNNG_INVALID_ARGUMENT);
  options.known.struct_size = sizeof options;
  EXPECT_EQ(xnng_session_create(model, &options.known, &session), XNNG_UNSUPPORTED);
  options.future = 0;
  ASSERT_EQ(xnng_session_create(model, &options.known, &session), XNNG_OK);
  xnng_model_close(model);

  const int64_t shape[] = {1, 4};
  const float zeros[4] = {};
  xnng_tensor tensor = {XNNG_FLOAT32, 2, shape, nullptr, sizeof zeros};
  EXPECT_EQ(xnng_session_set_input(session, 0, &tensor), XNNG_INVALID_ARGUMENT);
  tensor.data = zeros;
  EXPECT_EQ(xnng_session_set_input(session, 0, &tensor), XNNG_OK);
  EXPECT_EQ(xnng_session_run(session), XNNG_OK);
  // An output may be fed back as it is.
  EXPECT_EQ(xnng_session_output(session, 0, &tensor), XNNG_OK);
  EXPECT_EQ(xnng_session_set_input(session, 0, &tensor), XNNG_OK);
  xnng_session_destroy(session);
}

}  // namespace
}  // namespace xg::test
