#include "importers/pt2/importer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <cstdlib>
#include <fstream>
#include <random>

#include "base/error.h"
#include "formats/byte_cursor.h"
#include "importers/onnx/ops/table.h"
#include "importers/pt2/archive/node_metadata.h"
#include "importers/pt2/archive/pickle.h"
#include "importers/pt2/expression.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

constexpr uint32_t kSeed = 7;

formats::SharedBytes fixture(const std::string& name, const char* file = "model.pt2") {
  return formats::map_file(cat(XG_TEST_DIR "/fixtures/cases/", name, '/', file));
}

std::vector<std::string> names_of(const std::vector<graph::Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const graph::Port& port : ports) names.push_back(port.name);
  return names;
}

TEST(Operators, ThePageIsCurrent) {
  const std::string path = XG_TEST_DIR "/../docs/operators.md";
  const std::string page = operator_reference() + onnx::operator_reference();
  if (std::getenv("XNNGRAPH_UPDATE_DOCS") != nullptr) std::ofstream(path) << page;
  EXPECT_EQ(formats::as_text(formats::map_file(path).bytes), page) << "run this test with XNNGRAPH_UPDATE_DOCS=1";
}

TEST(Operators, CoreATenIsSupportedButForGradients) {
  std::ifstream list(XG_TEST_DIR "/fixtures/core_aten.txt");
  size_t count = 0;
  for (std::string target; list >> target; ++count) {
    const bool is_hopeless = target.find("_backward") != std::string::npos;
    const Row* row = row_for(target);
    ASSERT_NE(row, nullptr) << target;
    EXPECT_EQ(std::holds_alternative<const char*>(row->converter), is_hopeless) << target;
  }
  EXPECT_GT(count, 150);
}

TEST(Import, NamesPortsAsTheUserDid) {
  const graph::Graph graph = import_pt2(fixture("nested_arguments"));
  EXPECT_THAT(names_of(graph.inputs), ElementsAre("batch_right", "batch_left_0", "bias", "gain"));
  EXPECT_THAT(names_of(graph.outputs), ElementsAre("scores", "hidden"));
}

TEST(Import, ReturnsAWrittenInputUnderItsName) {
  for (const char* file : {"model.pt2", "decomposed.pt2"}) {
    EXPECT_THAT(names_of(import_pt2(fixture("writes_to_inputs", file)).outputs),
                ElementsAre("output_0", "output_1", "cache"));
  }
}

TEST(Import, KeepsTheWeightsOfInt8WeightOnlyAsIntegers) {
  for (const char* file : {"model.pt2", "decomposed.pt2"}) {
    const graph::Graph graph = import_pt2(fixture("torchao_weight_only", file));
    const graph::Values nodes = graph.live_nodes();
    const auto last = std::find_if(nodes.rbegin(), nodes.rend(), std::mem_fn(&graph::Node::is<graph::Linear>));
    ASSERT_NE(last, nodes.rend());
    EXPECT_TRUE((*last)->input(1)->is<graph::Dequantize>()) << file;
  }
}

TEST(Import, FindsDynamicQuantizationAmongRoundingsTo16Bits) {
  for (const char* name : {"torchao_bfloat16", "torchao_float16"}) {
    const graph::Graph graph = import_pt2(fixture(name, "decomposed.pt2"));
    EXPECT_EQ(std::ranges::count_if(graph.live_nodes(), &graph::Node::is<graph::Quantize>), 1) << name;
    EXPECT_EQ(std::ranges::count_if(graph.live_nodes(), &graph::Node::is<graph::Dequantize>), 2) << name;
  }
}

TEST(Import, LeavesWeightsInTheFile) {
  const formats::SharedBytes file = fixture("as_saved");
  const graph::Graph graph = import_pt2(file);
  size_t weights = 0;
  for (const Value node : graph.live_nodes()) {
    if (!node->is<graph::Constant>() || node->rank() < 2) continue;
    const std::byte* data = node->as<graph::Constant>()->tensor.data;
    EXPECT_TRUE(data > file.bytes.data() && data < file.bytes.data() + file.bytes.size());
    ++weights;
  }
  EXPECT_EQ(weights, 2);
}

TEST(Import, FindsOnlyWrittenBuffersToBeState) {
  const graph::Graph graph = import_pt2(fixture("decoder_float32"));
  std::vector<std::string> names;
  names.reserve(graph.updates.size());
  for (const graph::StateUpdate& update : graph.updates) names.push_back(update.state->as<graph::State>()->name);
  EXPECT_THAT(names, testing::UnorderedElementsAre("key_cache", "value_cache"));
}

TEST(Import, FindsTheSameQuantizationAfterDecomposition) {
  const auto quantization = [](const formats::SharedBytes& file) {
    std::vector<std::string> found;
    const graph::Graph graph = import_pt2(file);
    for (const Value node : graph.live_nodes()) {
      if (node->is<graph::ChooseQParams>()) found.push_back(text(node->shape));
      if (const auto* op = node->as<graph::Dequantize>()) {
        found.push_back(cat(text(node->shape), text(node->input(1)->shape), op->range.max));
      }
    }
    return found;
  };
  for (const char* name : {"torchao_subclasses", "torchao_weight_only", "torchao_bfloat16"}) {
    const std::vector<std::string> before = quantization(fixture(name));
    EXPECT_GE(before.size(), 2);
    EXPECT_THAT(quantization(fixture(name, "decomposed.pt2")), testing::UnorderedElementsAreArray(before)) << name;
  }
}

TEST(Import, ADamagedArchiveIsRefusedOrGivesTheSameGraph) {
  const formats::SharedBytes file = fixture("as_saved");
  const std::string intact = to_text(import_pt2(file));
  std::mt19937 random(kSeed);
  size_t refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::vector<std::byte> bytes(file.bytes.begin(), file.bytes.end());
    bytes[random() % bytes.size()] ^= std::byte{1} << random() % 8;
    if (round % 10 == 0) bytes.resize(random() % bytes.size());
    const Result<std::string> text = catching([&] { return to_text(import_pt2({bytes, nullptr})); });
    EXPECT_TRUE(text.ok() ? *text == intact : text.status().code() != Code::kInternal)
        << "seed " << kSeed << ", round " << round << ": " << text.status().message();
    refused += text.ok() ? 0 : 1;
  }
  EXPECT_GT(refused, 250);
}

TEST(Pickle, RecordsACallAndRunsNothing) {
  const Pickle pickle(
      std::as_bytes(std::span("\x80\x02"
                              "cbuiltins\nexit\nJ\xFE\xFF\xFF\xFF\x85R."sv)));
  EXPECT_EQ(pickle.root().kind, Pickled::Kind::kCall);
  EXPECT_EQ(pickle.root().text, "builtins.exit");
  EXPECT_EQ(pickle.root().argument(0).as_integer(), -2);
}

TEST(Pickle, RefusesDamage) {
  for (const std::string_view bytes :
       {""sv, "."sv, "K"sv, "h\x01."sv, "Nt."sv, "X\xFF\xFF\xFF\x7F."sv, "cno_end"sv, "N?."sv}) {
    EXPECT_THROW(Pickle{std::as_bytes(std::span(bytes))}, Error) << testing::PrintToString(bytes);
  }
}

int64_t evaluated(std::string_view text, int64_t s) {
  const Size symbol = Size::symbol("s", 1, 1000, 10);
  const Scope scope{[&](const std::string&) { return symbol; },
                    [&](const LeafPath&, int64_t axis) { return symbol + axis; }};
  return parse_expression(text, scope).evaluate({{"s", s}});
}

TEST(Expression, ComputesAsPythonDoes) {
  EXPECT_EQ(evaluated("Add(FloorDiv(Add(Symbol('s', positive=True), Integer(-8)), Integer(2)), Integer(1))", 3), -2);
  EXPECT_EQ(evaluated("TruncToInt(Mul(Float('1.7', precision=53), ToFloat(Symbol('s'))))", 9), 15);
  EXPECT_EQ(evaluated("CeilToInt(IntTrueDiv(Symbol('s'), Integer(4)))", 9), 3);
  EXPECT_EQ(evaluated("round(s / 2) + 10 * round((s + 2) / 2)", 5), 42);
  EXPECT_EQ(evaluated("-s ** 2 % 7", 3), 5);
  EXPECT_EQ(evaluated("(L['x'].size()[1] % 2) == 0 and not max(1, s) < 3", 3), 1);
  EXPECT_EQ(evaluated("(L['x'].size()[1] % 2) == 0 and not max(1, s) < 3", 4), 0);
}

TEST(Expression, RefusesWhatItCannotRead) {
  for (const std::string& text : {std::string("s +"), std::string("s / 2"), std::string("s // 0"),
                                  std::string("gamma(s)"), std::string(9999, '(')}) {
    EXPECT_THROW(evaluated(text, 1), Error) << text.substr(0, 20);
  }
}

TEST(NodeMetadata, NamesTheInnermostLineOutsidePyTorch) {
  EXPECT_EQ(source_line("File \"/a/main.py\", line 3, in forward\n  x\nFile \"C:\\b\\block.py\", line 41, in forward\n"
                        "File \"/lib/site-packages/torch/nn/modules/linear.py\", line 125, in forward"),
            "block.py:41");
  EXPECT_EQ(module_path("L__self__,,Net;L__self__a.2,a.2,torch.nn.modules.activation.ReLU"), "a.2");
  EXPECT_EQ(module_path("L__self__a,a,Attention;G__rope,G['llama'].rope,Function"), "a");
}

}  // namespace
}  // namespace xg::importers::pt2
