#pragma once

// What the subcommands share.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lowering/lower.h"
#include "runtime/api/named_options.h"

namespace CLI {
class App;
}

namespace xg::cli {

// One subcommand's arguments. This keeps CLI11, which is slow to compile, to one file.
class Arguments {
 public:
  Arguments(CLI::App& program, const std::string& name, const std::string& summary, const std::string& footer);

  void positional(const std::string& name, std::string& value, const std::string& help, bool required = true);
  void positionals(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  void text(const std::string& name, const std::string& kind, std::string& value, const std::string& help,
            bool required = false);
  void choice(const std::string& name, const std::vector<std::string>& choices, std::string& value,
              const std::string& help);
  // Takes all the words up to the next option if `greedy`, and else one each time it is given.
  void texts(const std::string& name, const std::string& kind, std::vector<std::string>& values, bool greedy,
             const std::string& help);
  void integer(const std::string& name, int64_t& value, int64_t min, int64_t max, const std::string& help);
  void number(const std::string& name, double& value, double min, double max, bool is_whole, const std::string& help);
  void seconds(const std::string& name, double& value, const std::string& help);
  void threads(int64_t& value);

  // Makes it wrong usage to give the first option without, or with, the second.
  void needs(const std::string& name, const std::string& other);
  void excludes(const std::string& name, const std::string& other);

  void on_run(std::function<void()> action);

 private:
  CLI::App* command_;
};

void add_lower(CLI::App& program);
void add_run(CLI::App& program);
void add_inspect(CLI::App& program);
void add_bench(CLI::App& program);
void add_verify(CLI::App& program);
void add_generate(CLI::App& program);
void add_chat(CLI::App& program);
void add_transcribe(CLI::App& program);
void add_embed(CLI::App& program);
void add_classify(CLI::App& program);
void add_tokenize(CLI::App& program);

// Ends the program with exit status 2.
[[noreturn]] void wrong_usage(const std::string& message);

inline constexpr const char* kModelHelp = "A .xnng file, or a .pt2, .onnx or .pte to lower on the way";

// The options that run and bench both take.
void declare_model_options(Arguments& arguments, runtime::NamedOptions& options);

// The options that lower and verify both take.
struct LoweringArguments {
  lowering::LowerOptions options;
  bool prints_passes = false;
  std::string scheme;
  std::vector<std::string> calibration;

  void declare(Arguments& arguments);
  lowering::LowerOptions resolve() const;
};

// Reads [NAME=]PATH. A path that exists is a path, whatever it holds.
lowering::MethodFile split_name(const std::string& word);

// To standard output, ending in a newline. Throws if it cannot be written.
void print(std::string_view text);
void write_out(std::string_view text);  // The same, as it is.

// To standard error, once for each distinct text.
void note(const std::string& text);

}  // namespace xg::cli
