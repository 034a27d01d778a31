// What test/cases does not show of ONNX models: the steps that they become, their sizes, and bad files.

#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "importers/onnx/importer.h"
#include "test/support/files.h"
#include "tools/verify/verify.h"

namespace xg::tools {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string onnx_fixture(const std::string& name, const char* file = "model.onnx") {
  return cat(XG_TEST_DIR "/fixtures/cases/onnx_", name, '/', file);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

class Onnx : public FolderTest {
 protected:
  std::string report(const std::string& source, const LowerOptions& options = {}) const {
    const Result<LowerReport> result = lower(source, path("model.xnng"), options);
    return result.ok() ? result->text : result.status().message();
  }
  std::string report_on(const std::string& content, const std::string& name = "model.onnx") const {
    write_file(path(name), content);
    return report(path(name));
  }
  static graph::Graph imported(const std::string& name, const std::vector<std::string>& sizes = {}) {
    return importers::import_onnx(onnx_fixture(name), map_file(onnx_fixture(name)), sizes);
  }
};

TEST_F(Onnx, WhatIsWrittenOutIsRecognisedAndShapesLeaveNoStep) {
  std::string last;
  report(onnx_fixture("written_out_block"),
         {.watch = [&](auto, const graph::Graph& graph, bool) { last = to_text(graph); }});
  for (const char* op : {"Attention(", "Rope(", "Normalize(", "Gelu("}) EXPECT_THAT(last, HasSubstr(op));
  for (const char* op : {"Measure(", "SizeValue(", "Gather(", "Concat("}) EXPECT_THAT(last, Not(HasSubstr(op)));
}

TEST_F(Onnx, QuantizedLayersRunOnIntegers) {
  for (const char* name : {"quantize_and_dequantize", "dynamic_int8", "dynamic_uint8", "packed_products_in_int8"}) {
    EXPECT_THAT(report(onnx_fixture(name)), AllOf(HasSubstr("made implicit"), Not(HasSubstr("stored as float32")),
                                                  Not(HasSubstr("QuantizedMatmul"))))
        << name;
  }
}

TEST_F(Onnx, PortsKeepTheirNamesAndSizesTheirs) {
  const graph::Graph graph = imported("growing_cache");
  EXPECT_EQ(graph.inputs.at(1).name, "cache");
  EXPECT_EQ(graph.outputs.at(1).name, "keys");
  EXPECT_EQ(text(graph.outputs[1].value->shape), "[1, 2, past + tokens, 4]");
  EXPECT_EQ(graph.inputs[0].value->shape[2].lowest(), 1);
  EXPECT_EQ(graph.inputs[1].value->shape[2].lowest(), 0);
}

TEST_F(Onnx, SizesAreFixedBoundedOrGivenForAnInput) {
  const graph::Shape shape = imported("written_out_block", {"batch=2", "tokens=3..9"}).inputs[0].value->shape;
  EXPECT_EQ(shape[0], 2);
  EXPECT_EQ(std::pair(shape[1].lowest(), shape[1].highest()), (std::pair<int64_t, int64_t>(3, 9)));
  EXPECT_EQ(text(imported("vocoder", {"x=1,16,frames"}).outputs[0].value->shape), "[1, 1, 4*frames]");
  const auto refusal = [](const std::string& size) { return error_of([&] { imported("written_out_block", {size}); }); };
  EXPECT_THAT(refusal("length=3"), HasSubstr("free sizes are batch, tokens"));
  EXPECT_THAT(refusal("tokens=9..3"), HasSubstr("neither a number nor a range"));
  EXPECT_THAT(refusal("tokens"), HasSubstr("NAME=SIZE"));
  EXPECT_THAT(refusal("tokens=17..20"), HasSubstr("must be equal: tokens and 16"));
  EXPECT_THAT(report(fixture("recall.pt2"), {.sizes = {"n=1"}}), HasSubstr("is for ONNX models"));
}

TEST_F(Onnx, AVocoderOfAnyLengthCanBeFullyDelegated) {
  EXPECT_THAT(report(onnx_fixture("vocoder"), {.sizes = {"batch=1"}}), HasSubstr("rearranged for wider products"));
  EXPECT_THAT(report(onnx_fixture("vocoder"), {.fully_delegated = true, .sizes = {"batch=1"}}), HasSubstr("Wrote"));
  EXPECT_TRUE(lower(onnx_fixture("vocoder"), path("model.pte"), {.sizes = {"x=1,16,frames", "frames=1..64"}}).ok());
}

TEST_F(Onnx, WeightsStayInTheFile) {
  const SharedBytes file = map_file(onnx_fixture("vocoder"));
  const graph::Graph graph = importers::import_onnx("", file);
  const auto is_in_file = [&](graph::Value node) {
    const auto* constant = node->as<graph::Constant>();
    return constant != nullptr && constant->is_learned && constant->tensor.data > file.bytes.data() &&
           constant->tensor.data < file.bytes.data() + file.bytes.size();
  };
  EXPECT_EQ(std::ranges::count_if(graph.live_nodes(), is_in_file), 2);
}

TEST_F(Onnx, IsToldByContentAndCanBeQuantizedAndVerified) {
  EXPECT_THAT(report_on(read_file(onnx_fixture("vocoder")), "voice.bin"), HasSubstr("Wrote"));
  EXPECT_THAT(report_on(read_file(onnx_fixture("vocoder")), "voice.pt2"), HasSubstr("but an ONNX model"));
  EXPECT_THAT(report(onnx_fixture("functions"), {.quantize = QuantizeScheme::kDynamicInt8}), HasSubstr("SQNR against"));
  EXPECT_THAT(or_throw(verify(onnx_fixture("written_out_block"), {})).text, HasSubstr("No step departs"));
}

TEST_F(Onnx, EveryRefusedNodeIsNamedWithItsCause) {
  std::string model = read_file(onnx_fixture("old_opset"));
  model = replaced(replaced(model, "Softmax", "Softmix"), "spatial", "special");
  EXPECT_THAT(report_on(model), AllOf(HasSubstr("2 nodes"), HasSubstr("b (Softmix): this operator is not supported"),
                                      HasSubstr("i (BatchNormalization): its attribute special is not supported")));
  EXPECT_FALSE(std::filesystem::exists(path("model.xnng")));
}

TEST_F(Onnx, OtherFilesAreSaidToBeWhatTheyAre) {
  const std::string model = read_file(onnx_fixture("vocoder"));
  EXPECT_THAT(report_on(""), HasSubstr("empty"));
  EXPECT_THAT(report_on("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(report_on("<!DOCTYPE html>"), HasSubstr("HTML"));
  EXPECT_THAT(report_on(model.substr(0, model.size() / 2)), HasSubstr("cut short"));
}

TEST_F(Onnx, ExternalDataMustBeWholeAndInsideTheFolder) {
  const std::string model = read_file(onnx_fixture("functions"));
  const std::string weights = read_file(onnx_fixture("functions", "weights.bin"));
  std::filesystem::create_directory(path("inner"));
  EXPECT_THAT(report_on(model), AllOf(HasSubstr("initializer w"), HasSubstr("no file"), HasSubstr("weights.bin")));
  write_file(path("weights.bin"), weights.substr(1));
  EXPECT_THAT(report_on(model), HasSubstr("cut short"));
  write_file(path("weights.bin"), weights);
  EXPECT_THAT(report_on(model), HasSubstr("Wrote"));

  write_file(path("ghts.bin"), weights);
  EXPECT_THAT(report_on(replaced(model, "weights.bin", "../ghts.bin"), "inner/model.onnx"), HasSubstr("outside"));
  std::filesystem::create_symlink(path("weights.bin"), path("inner/weights.bin"));
  EXPECT_THAT(report_on(model, "inner/model.onnx"), HasSubstr("outside"));
  // As in Hugging Face's cache, where both are links into one folder.
  std::filesystem::create_symlink(path("model.onnx"), path("inner/linked.onnx"));
  EXPECT_THAT(report(path("inner/linked.onnx")), HasSubstr("Wrote"));
}

TEST_F(Onnx, ADamagedModelIsReadOrRefused) {
  std::mt19937 random(5);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  size_t refused = 0;
  for (const char* name : {"branches_and_loops", "old_opset", "indexing"}) {
    const std::string model = read_file(onnx_fixture(name));
    for (int round = 0; round < 100; ++round) {
      std::string bytes = model;
      bytes[random() % bytes.size()] = static_cast<char>(random());
      const Status status =
          catching([&] { return importers::import_onnx("", {std::as_bytes(std::span(bytes))}); }).status();
      EXPECT_NE(status.code(), Code::kInternal) << status.message();
      refused += status.ok() ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 100U);
}

}  // namespace
}  // namespace xg::tools
