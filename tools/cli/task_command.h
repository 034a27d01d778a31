#pragma once

// What the subcommands of the tasks share. They use the public API, as an app would.

#include <string>
#include <string_view>

#include "base/os/process.h"
#include "formats/byte_cursor.h"
#include "formats/zip_archive.h"
#include "tools/cli/command.h"
#include "tools/cli/public_api.h"

namespace xg::cli {

struct TaskCommand {
  std::string model_path;
  int64_t threads = 0;
  runtime::NamedOptions model_options;

  void declare_model(Arguments& arguments) { arguments.positional("MODEL", model_path, "A file from xnngraph-export"); }
  void declare_session(Arguments& arguments) {
    arguments.threads(threads);
    declare_model_options(arguments, model_options);
  }

  template <typename Task>
  Task open() const {
    const xnng_model_options plain = model_options.plain();
    const auto model = or_throw(
        xnngraph::Model::open(model_path, {.cache_folder = plain.cache_folder, .xnnpack_only = plain.xnnpack_only}));
    return within(model_path, [&] { return or_throw(Task::create(model, {static_cast<size_t>(threads)})); });
  }
};

// A model's text may hold escape sequences, which a terminal would obey.
inline void show(std::string_view piece) {
  std::string text(piece);
  if (output_goes_to_terminal()) {
    std::erase_if(text, [](unsigned char byte) { return byte < ' ' && byte != '\n' && byte != '\t'; });
  }
  write_out(text);
}

}  // namespace xg::cli
