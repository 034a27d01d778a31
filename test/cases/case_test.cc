// Runs every folder of test/fixtures/cases through the reference interpreter and the runtime. make_cases.py describes
// the folders.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>

#include "base/error.h"
#include "base/os/temporary_file.h"
#include "formats/byte_cursor.h"
#include "formats/npz.h"
#include "graph/reference/interpreter.h"
#include "importers/onnx/importer.h"
#include "importers/pt2/archive/json.h"
#include "importers/pt2/importer.h"
#include "lowering/calibration/call.h"
#include "lowering/lower.h"

namespace xg {
namespace {

namespace fs = std::filesystem;
using graph::Tensor;
using graph::Value;
using importers::pt2::Json;
using Tensors = std::vector<Tensor>;
using Engine = std::function<Tensors(const Tensors&)>;

// Such as "pools/decomposed.pt2".
std::vector<std::string> model_files() {
  std::vector<std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(XG_TEST_DIR "/fixtures/cases")) {
    const fs::path& path = entry.path();
    if (path.extension() == ".pt2" || path.extension() == ".onnx")
      files.push_back(path.parent_path().filename() / path.filename());
  }
  std::ranges::sort(files);
  return files;
}

Tensors to_tensors(std::vector<formats::Array> arrays) {
  Tensors tensors;
  for (formats::Array& array : arrays) tensors.push_back(Tensor::from_bytes(array.dtype, array.shape, array.data));
  return tensors;
}

std::string listed(const Tensor& tensor) {
  return cat(name_of(tensor.dtype), tensor.sizes, ' ', testing::PrintToString(tensor.floats()));
}

// Empty if `got` is near enough.
std::string difference(const Tensor& got, const Tensor& want, const Json& spec) {
  if ((got.dtype == DType::kBF16 ? DType::kF32 : got.dtype) != want.dtype || got.sizes != want.sizes) {
    return cat("it is ", name_of(got.dtype), got.sizes, ", not ", name_of(want.dtype), want.sizes);
  }
  const std::string both = cat("\n   got ", listed(got), "\n  want ", listed(want));
  if (!is_float(want.dtype)) return got.integers() == want.integers() ? "" : "integers differ" + both;
  const std::vector<double> a = got.floats();
  const std::vector<double> b = want.floats();
  if (const Json* least = spec.find("min_sqnr_db")) {
    double signal = 0;
    double noise = 0;
    for (size_t i = 0; i < a.size(); ++i) {
      signal += b[i] * b[i];
      noise += (a[i] - b[i]) * (a[i] - b[i]);
    }
    const double decibels = 10 * std::log10(signal / noise);
    return noise == 0 || decibels >= least->real() ? "" : cat("the SQNR is ", decibels, " dB", both);
  }
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    const double allowed = spec["atol"].real() + spec["rtol"].real() * std::abs(b[i]);
    if (std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= allowed) continue;
    return cat("element ", i, " is ", a[i], ", not ", b[i], both);
  }
  return "";
}

// Where an output comes from, and for a dequantize everything that it was given in this call.
std::string describe(const graph::Graph& graph, Value output, const Tensors& inputs) {
  const auto* dequantize = output->as<graph::Dequantize>();
  if (dequantize == nullptr) return output->origin->text();
  std::map<Value, Tensor> values;
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i].value] = inputs[i];
  graph::Interpreter(graph).run(inputs, [&](Value node, Tensor result) { return values[node] = std::move(result); });
  const graph::QuantRange& range = dequantize->range;
  return cat(output->origin->text(), "\n  sizes ", values.at(output).sizes, "\n  scales ",
             listed(values.at(output->input(1))), "\n  zero points ", listed(values.at(output->input(2))),
             "\n  range [", range.min, ", ", range.max, "] of ", name_of(range.dtype), '\n');
}

class Case {
 public:
  explicit Case(const std::string& file)
      : model_(fs::path(XG_TEST_DIR "/fixtures/cases") / file),
        spec_(Json::parse(formats::as_text(formats::map_file(beside("case.json")).bytes), "case.json")) {}

  std::string model() const { return model_; }
  bool is_onnx() const { return model_.extension() == ".onnx"; }
  graph::Graph import() const {
    const formats::SharedBytes file = formats::map_file(model_);
    return is_onnx() ? importers::import_onnx(model_, file) : importers::import_pt2(file);
  }
  bool is_refusal() const { return spec_["expect"].text() == "refuse"; }

  // The files stem0.npz, stem1.npz and so on.
  std::vector<Tensors> calls(const char* stem, const graph::Graph& graph) const {
    std::vector<Tensors> result;
    while (fs::exists(beside(cat(stem, result.size(), ".npz")))) {
      Tensors inputs = to_tensors(formats::read_arrays(beside(cat(stem, result.size(), ".npz"))));
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (graph.inputs.at(i).value->dtype != DType::kBF16) continue;
        inputs[i] = Tensor::from_floats(DType::kBF16, inputs[i].sizes, inputs[i].floats());
      }
      result.push_back(std::move(inputs));
    }
    return result;
  }

  void expect_refusal(const Status& status) const {
    ASSERT_FALSE(status.ok());
    std::string message = status.message();
    for (char& letter : message) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    for (const Json& text : spec_["mentions"].items()) EXPECT_THAT(message, testing::HasSubstr(text.text()));
  }

  void expect_answers(const graph::Graph& graph, const Engine& run) const {
    const std::vector<Tensors> good = calls("in", graph);
    ASSERT_FALSE(good.empty());
    for (size_t call = 0; call < good.size(); ++call) {
      const Tensors got = run(good[call]);
      const Tensors want = to_tensors(formats::read_arrays(beside(cat("want", call, ".npz"))));
      ASSERT_EQ(got.size(), want.size());
      for (size_t i = 0; i < got.size(); ++i) {
        const std::string problem = difference(got[i], want[i], spec_);
        if (problem.empty()) continue;
        ADD_FAILURE() << "call " << call << ", output " << i << ", from "
                      << describe(graph, graph.outputs[i].value, good[call]) << ": " << problem;
      }
    }
    for (const Tensors& bad : calls("bad", graph)) {
      const Status status = catching([&] { return run(bad); }).status();
      EXPECT_EQ(status.code(), Code::kInvalidArgument) << "with " << listed(bad.back()) << ": " << status.message();
    }
  }

 private:
  std::string beside(const std::string& name) const { return model_.parent_path() / name; }

  fs::path model_;
  Json spec_;
};

class Cases : public testing::TestWithParam<std::string> {};

TEST_P(Cases, ReferenceMatchesTheSource) {
  const Case test(GetParam());
  if (test.is_refusal()) return test.expect_refusal(catching([&] { return test.import(); }).status());
  const graph::Graph graph = test.import();
  graph::Interpreter interpreter(graph);
  test.expect_answers(graph, [&](const Tensors& inputs) { return interpreter.run(inputs); });

  if (test.is_onnx()) return;
  const Tensors samples = importers::read_sample_inputs(formats::map_file(test.model()));
  const Tensors first = test.calls("in", graph).at(0);
  ASSERT_EQ(samples.size(), first.size());
  for (size_t i = 0; i < first.size(); ++i) {
    EXPECT_EQ(samples[i].sizes, first[i].sizes);
    EXPECT_TRUE(std::ranges::equal(samples[i].bytes(), first[i].bytes())) << "sample input " << i;
  }
}

TEST_P(Cases, RuntimeMatchesTheSource) {
  const Case test(GetParam());
  const TemporaryPath lowered = or_throw(TemporaryPath::create());
  const Status status = lowering::lower(test.model(), lowered.path()).status();
  if (test.is_refusal()) {
    EXPECT_TRUE(fs::is_empty(lowered.path()));
    return test.expect_refusal(status);
  }
  ASSERT_TRUE(status.ok()) << status.message();
  const auto session =
      or_throw(runtime::Session::create(or_throw(runtime::Model::open(lowered.path())), {.threads = 2}));
  test.expect_answers(test.import(), [&](const Tensors& inputs) {
    lowering::Inputs call;
    for (const Tensor& input : inputs)
      call.push_back({"", input.dtype, input.sizes, {input.bytes().begin(), input.bytes().end()}});
    return to_tensors(lowering::run_call(*session, call));
  });
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Cases, testing::ValuesIn(model_files()), [](const auto& file) {
  const fs::path path = file.param;
  return path.parent_path().string() + (path.stem() == "model" ? "" : "_decomposed");
});

TEST(DequantizePerToken, AFailureShowsTheOperands) {
  const Case test("dequantize_per_token_uint8/model.pt2");
  const graph::Graph graph = test.import();
  const Tensors inputs = test.calls("in", graph).at(0);
  EXPECT_THAT(describe(graph, graph.outputs.at(1).value, inputs),
              testing::AllOf(testing::HasSubstr("sizes [3, 5]"), testing::HasSubstr("scales " + listed(inputs.at(4))),
                             testing::HasSubstr("zero points " + listed(inputs.at(5))),
                             testing::HasSubstr("range [0, 255] of uint8")));
}

}  // namespace
}  // namespace xg
