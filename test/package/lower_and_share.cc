// Lowers the digit classifier through the library, and runs it on eight threads at once: lower_and_share IN.pt2
// OUT.xnng

#include <atomic>
#include <cstdio>
#include <thread>
#include <vector>
#include <xnngraph/lower.hpp>

namespace {

constexpr int kThreads = 8;
constexpr int kRuns = 100;

// Each thread has a batch size of its own.
std::vector<float> classify(xnngraph::Session& session, int batch) {
  std::vector<float> pixels(static_cast<size_t>(batch) * 64);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<float>(i * batch % 17) / 16;
  const auto outputs = session.run({xnngraph::Tensor(pixels, {batch, 1, 8, 8})}).value();
  const std::span<const float> scores = outputs[0].values<float>().value();
  return {scores.begin(), scores.end()};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const xnngraph::Status missing = xnngraph::lower("missing.pt2", argv[2]).status();
  if (missing.code() != XNNG_IO_ERROR || missing.message().find("missing.pt2") == std::string::npos) return 1;
  std::puts(xnngraph::lower(argv[1], argv[2], {.quantize = "dynamic-int8"}).value().text.c_str());

  const auto model = xnngraph::Model::open(argv[2]).value();
  auto alone = xnngraph::Session::create(model, {.threads = 1}).value();
  std::atomic<int> matches = 0;
  std::vector<std::thread> threads;
  std::vector<std::vector<float>> wanted;
  for (int i = 0; i < kThreads; ++i) wanted.push_back(classify(alone, i + 1));
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      auto session = xnngraph::Session::create(model, {.threads = 1}).value();
      for (int run = 0; run < kRuns; ++run) matches += classify(session, i + 1) == wanted[i] ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  return matches == kThreads * kRuns ? 0 : 1;
}
