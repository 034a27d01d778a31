#include <gmock/gmock.h>

#include "formats/npz.h"
#include "lowering/calibration/call.h"
#include "schema/program/container.h"
#include "schema/program/program_generated.h"
#include "test/support/files.h"

namespace xg::tools {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using LowerMethods = FolderTest;

// One export only writes the state and the other only reads it, so each alone would be lowered without any.
TEST_F(LowerMethods, ShareOneStateAndOnePackedCopyOfAWeight) {
  const MethodFile methods[] = {{"remember", fixture("remember.pt2")}, {"recall", fixture("recall.pt2")}};
  or_throw(lower_methods(methods, path("memory.xnng")));
  const runtime::Model::Handle model = or_throw(runtime::Model::open(path("memory.xnng")));
  const auto session = or_throw(runtime::Session::create(model));
  EXPECT_EQ(or_throw(model->load_weights(*or_throw(runtime::ThreadPool::create(1))))->entries().size(), 1U);
  EXPECT_LT(model->data().size(), 2 * sizeof(float[32][32]));

  const std::vector<Array> arrays = read_arrays(fixture("memory.npz"));  // Two inputs, then recalls before and after.
  const auto call = [&](size_t method) {
    or_throw(session->select(method));
    set_inputs(*session, Inputs{arrays[method]});
    or_throw(session->run());
    const runtime::TensorView view = or_throw(session->output(0));
    return std::vector<double>(view.as<float>(), view.as<float>() + view.elements());
  };
  EXPECT_THAT(call(1), Pointwise(DoubleNear(1e-5), numbers(arrays[2])));
  call(0);
  EXPECT_THAT(call(1), Pointwise(DoubleNear(1e-5), numbers(arrays[3])));
  or_throw(session->reset());
  EXPECT_THAT(call(1), Pointwise(DoubleNear(1e-5), numbers(arrays[2])));

  const std::string bytes = read_file(path("memory.xnng"));
  const auto* features = or_throw(schema::parse_container(std::as_bytes(std::span(bytes)))).program->features();
  ASSERT_EQ(features->size(), 1U);
  EXPECT_EQ(features->Get(0)->str(), "methods");
}

TEST_F(LowerMethods, MustDifferInNameAndAgreeOnTheirState) {
  const auto refusal = [&](const MethodFile& second) {
    const MethodFile methods[] = {{"remember", fixture("remember.pt2")}, second};
    return lower_methods(methods, path("memory.xnng")).status().message();
  };
  EXPECT_THAT(refusal({"remember", fixture("recall.pt2")}), HasSubstr("two methods are called remember"));
  EXPECT_THAT(refusal({"decode", fixture("decoder.pt2")}), HasSubstr("decode gives the state cache another"));
  EXPECT_FALSE(std::filesystem::exists(path("memory.xnng")));
}

}  // namespace
}  // namespace xg::tools
