#pragma once

// Runs the built command as a user would.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <xxhash.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "formats/npz.h"
#include "schema/program/file_header.h"
#include "test/support/files.h"

namespace xg::tools {

using nlohmann::json;
using std::filesystem::exists;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

class Command : public FolderTest {
 protected:
  // Returns standard output, and keeps standard error in errors_.
  std::string call(const Words& words, int wanted_status = 0) {
    const std::string line = cat("'" XG_COMMAND "' '", join(words, "' '"), "' > '", path("stdout"), "' 2> '",
                                 path("stderr"), "' < '", path("stdin"), "'");
    write_file(path("stdin"), std::exchange(input_, ""));
    const int status = std::system(line.c_str());
    errors_ = read_file(path("stderr"));
    EXPECT_EQ(WIFEXITED(status) ? WEXITSTATUS(status) : -1, wanted_status) << line << '\n' << errors_;
    return read_file(path("stdout"));
  }

  std::string refusal(const Words& words) {
    EXPECT_EQ(call(words, 1), "");
    return errors_;
  }

  std::string lowered(const std::string& source) {
    call({"lower", source, "-o", path("model.xnng")});
    return path("model.xnng");
  }

  // Replaces text in a lowered file's program with other text of that length, and mends the checksum.
  static void rename(const std::string& model, const std::string& from, const std::string& to) {
    ASSERT_EQ(from.size(), to.size());
    std::string file = read_file(model);
    schema::FileHeader header;
    std::memcpy(&header, file.data(), sizeof header);
    for (size_t at = header.program_offset; (at = file.find(from, at)) != std::string::npos;) {
      file.replace(at, to.size(), to);
    }
    header.program_checksum = XXH3_64bits(&file[header.program_offset], header.program_size);
    std::memcpy(file.data(), &header, sizeof header);
    write_file(model, file);
  }

  static void expect_decoder_output(const std::string& file, size_t call_index) {
    const Array want = read_arrays(fixture("want.npz")).at(call_index);
    EXPECT_THAT(numbers(read_arrays(file).at(0)), testing::Pointwise(testing::DoubleNear(1e-5), numbers(want)));
  }

  const std::string decoder_ = fixture("decoder.pt2");
  const std::string classifier_ = digits("digits.pt2");
  const std::string language_model_ = XG_TEST_DIR "/tasks/generation/fixtures/float.xnng";
  std::string input_;  // For the next call.
  std::string errors_;
};

}  // namespace xg::tools
