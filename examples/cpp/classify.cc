// Names what a photo shows: classify MODEL.xnng LABELS.txt PHOTO. export.py makes the model and the labels.

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb_image.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>
#include <xnngraph/xnngraph.hpp>

namespace {

constexpr int kSide = 224;
constexpr int kChannels = 3;
constexpr size_t kShown = 5;

// The middle square of the photo, scaled to kSide by averaging, as RGB values from 0 to 1.
std::vector<float> read_pixels(const std::string& path) {
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> photo(stbi_load(path.c_str(), &width, &height, nullptr, kChannels),
                                                        stbi_image_free);
  if (!photo) throw std::runtime_error("cannot read " + path + ": " + stbi_failure_reason());

  const int side = std::min(width, height);
  const auto covered = [&](int index, int length) {
    const int first = index * side / kSide;
    const int margin = (length - side) / 2;
    return std::pair(margin + first, margin + std::max(first + 1, (index + 1) * side / kSide));
  };
  std::vector<float> pixels;
  for (int i = 0; i < kSide * kSide * kChannels; ++i) {
    const auto [top, bottom] = covered(i / kChannels / kSide, height);
    const auto [left, right] = covered(i / kChannels % kSide, width);
    int sum = 0;
    for (int y = top; y < bottom; ++y) {
      for (int x = left; x < right; ++x) sum += photo.get()[(y * width + x) * kChannels + i % kChannels];
    }
    pixels.push_back(static_cast<float>(sum) / static_cast<float>(255 * (bottom - top) * (right - left)));
  }
  return pixels;
}

void print_likeliest(std::span<const float> probabilities, const std::string& labels_path) {
  std::vector<std::string> labels;
  std::ifstream file(labels_path);
  for (std::string line; std::getline(file, line);) labels.push_back(line);
  if (labels.size() != probabilities.size()) throw std::runtime_error(labels_path + " needs a line for each class");

  std::vector<size_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return probabilities[a] > probabilities[b]; });
  order.resize(std::min(order.size(), kShown));
  for (const size_t index : order) std::printf("%5.1f%%  %s\n", 100 * probabilities[index], labels[index].c_str());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: classify MODEL.xnng LABELS.txt PHOTO");
  const std::vector<float> pixels = read_pixels(argv[3]);

  const auto model = xnngraph::Model::open(argv[1]).value();
  auto session = xnngraph::Session::create(model).value();
  const auto outputs = session.run({xnngraph::Tensor(pixels, {1, kSide, kSide, kChannels})}).value();
  print_likeliest(outputs[0].values<float>().value(), argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
