#include <cstring>

#include "base/error.h"
#include "base/os/temporary_file.h"
#include "formats/zip_archive.h"
#include "lowering/lower.h"
#include "schema/program/file_header.h"
#include "schema/program/program_generated.h"
#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

std::vector<std::string> features_of_case(const std::string& name) {
  const TemporaryPath lowered = or_throw(TemporaryPath::create());
  or_throw(lowering::lower(cat(XG_TEST_DIR "/fixtures/cases/", name, "/model.pt2"), lowered.path()));
  const formats::SharedBytes file = formats::map_file(lowered.path());
  schema::FileHeader header;
  std::memcpy(&header, file.bytes.data(), sizeof header);
  fb::ProgramT program;
  fb::GetProgram(file.bytes.data() + header.program_offset)->UnPackTo(&program);
  return program.features;
}

TEST(Features, AFileNamesOnlyWhatItNeeds) {
  EXPECT_THAT(features_of_case("convolutions"), ::testing::IsEmpty());
  EXPECT_THAT(features_of_case("tails"), ::testing::ElementsAre("erfc"));
  EXPECT_THAT(features_of_case("resizing"), ::testing::ElementsAre("resample"));
  EXPECT_THAT(features_of_case("float64_layers"), ::testing::ElementsAre("float64-product"));
  EXPECT_THAT(features_of_case("sized_by_items"), ::testing::ElementsAre("measure"));
  EXPECT_THAT(features_of_case("nested_branches"), ::testing::ElementsAre("control-flow", "measure"));
  EXPECT_THAT(features_of_case("recurrent_of_any_length"), ::testing::ElementsAre("recurrent"));
  EXPECT_THAT(features_of_case("fourier_of_any_length"), ::testing::ElementsAre("fourier"));
}

}  // namespace
}  // namespace xg::testing
