#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>

#include "base/error.h"
#include "base/os/process.h"
#include "tools/cli/command.h"

namespace xg::cli {
namespace {

constexpr int kRefused = 1;
constexpr int kWrongUsage = 2;
constexpr int64_t kMostThreads = 256;

int dispatch(int argc, char** argv) {
  CLI::App program("Lowers a PyTorch export to one file, and runs that file on the CPU with XNNPACK.", "xnngraph");
  program.set_version_flag("--version", "xnngraph " XG_VERSION);
  program.require_subcommand(0, 1);
  program.allow_windows_style_options(false);  // A path may start with a slash there too.
  program.footer(
      "Start with:\n"
      "  xnngraph lower model.pt2 -o model.xnng\n"
      "  xnngraph run model.xnng inputs.npz -o out\n\n"
      "Exit status: 0 done, 1 refused input or failed check, 2 wrong usage.");
  for (const auto add : {add_lower, add_run, add_inspect, add_bench, add_verify, add_generate, add_chat, add_transcribe,
                         add_embed, add_classify, add_tokenize}) {
    add(program);
  }
  try {
    program.parse(argc, program.ensure_utf8(argv));
  } catch (const CLI::Success& help) {
    return program.exit(help);
  } catch (const CLI::ParseError& error) {
    const auto chosen = program.get_subcommands();
    const std::string command = chosen.empty() ? "xnngraph" : cat("xnngraph ", chosen.front()->get_name());
    std::fprintf(stderr, "error: %s\nSee `%s --help`.\n", printable(error.what()).c_str(), command.c_str());
    return kWrongUsage;
  }
  if (!program.get_subcommands().empty()) return 0;
  std::fputs(program.help().c_str(), stderr);
  return kWrongUsage;
}

}  // namespace

void wrong_usage(const std::string& message) { throw CLI::ValidationError(message); }

Arguments::Arguments(CLI::App& program, const std::string& name, const std::string& summary, const std::string& footer)
    : command_(program.add_subcommand(name, summary)->footer(footer)) {}

void Arguments::positional(const std::string& name, std::string& value, const std::string& help, bool required) {
  command_->add_option(name, value, help)->type_name("")->required(required);
}

void Arguments::positionals(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  command_->add_option(name, values, help)->type_name("");
}

void Arguments::flag(const std::string& name, bool& value, const std::string& help) {
  command_->add_flag(name, value, help);
}

void Arguments::text(const std::string& name, const std::string& kind, std::string& value, const std::string& help,
                     bool required) {
  const auto not_empty = [](const std::string& given) { return given.empty() ? "must not be empty" : ""; };
  command_->add_option(name, value, help)->type_name(kind)->required(required)->check(not_empty);
}

void Arguments::choice(const std::string& name, const std::vector<std::string>& choices, std::string& value,
                       const std::string& help) {
  command_->add_option(name, value, help)->type_name(join(choices, "|"))->check(CLI::IsMember(choices).description(""));
}

void Arguments::texts(const std::string& name, const std::string& kind, std::vector<std::string>& values, bool greedy,
                      const std::string& help) {
  command_->add_option(name, values, help)->type_name(kind)->allow_extra_args(greedy);
}

void Arguments::integer(const std::string& name, int64_t& value, int64_t min, int64_t max, const std::string& help) {
  command_->add_option(name, value, help)->type_name("N")->check(CLI::Range(min, max).description(""));
}

void Arguments::number(const std::string& name, double& value, double min, double max, bool is_whole,
                       const std::string& help) {
  const auto is_allowed = [=](const std::string& given) {
    char* end = nullptr;
    const double number = std::strtod(given.c_str(), &end);
    const bool fits =
        !given.empty() && *end == '\0' && number >= min && number <= max && (!is_whole || number == std::floor(number));
    return fits ? "" : cat(given, " is not a ", is_whole ? "whole " : "", "number from ", min, " to ", max);
  };
  command_->add_option(name, value, help)->type_name(is_whole ? "N" : "X")->check(is_allowed);
}

void Arguments::seconds(const std::string& name, double& value, const std::string& help) {
  constexpr double kHour = 3600;
  command_->add_option(name, value, help)->type_name("S")->check(CLI::Range(0.0, kHour).description(""));
}

void Arguments::threads(int64_t& value) {
  integer("--threads", value, 1, kMostThreads, "Threads to run on (default: the usable performance cores)");
}

void Arguments::needs(const std::string& name, const std::string& other) { command_->get_option(name)->needs(other); }

void Arguments::excludes(const std::string& name, const std::string& other) {
  command_->get_option(name)->excludes(other);
}

void Arguments::on_run(std::function<void()> action) { command_->final_callback(std::move(action)); }

}  // namespace xg::cli

int main(int argc, char** argv) {
  xg::prepare_command();
  const xg::Result<int> status = xg::catching([&] { return xg::cli::dispatch(argc, argv); });
  if (status.ok()) return *status;
  std::fprintf(stderr, "error: %s\n", xg::printable(status.status().message()).c_str());
  return xg::cli::kRefused;
}
