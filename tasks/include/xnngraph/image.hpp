// A header-only C++20 wrapper of image.h, whose comments explain the fields.

#pragma once

#include <xnngraph/image.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <xnngraph/tasks.hpp>

namespace xnngraph {

struct Label {
  std::string name;
  size_t index = 0;
  float score = 0;
};

class Classifier : public detail::Task<Classifier, xnng_classifier, xnng_classifier_create, xnng_classifier_destroy> {
 public:
  // The contents of a JPEG or PNG file.
  Result<std::vector<Label>> classify(std::string_view file, size_t top = 5) {
    return run(xnng_classifier_run_file, top, file.data(), file.size());
  }
  Result<std::vector<Label>> classify(std::span<const uint8_t> pixels, size_t width, size_t height, size_t top = 5) {
    return run(xnng_classifier_run_pixels, top, pixels.data(), pixels.size(), width, height);
  }

 private:
  template <typename Run, typename... Image>
  Result<std::vector<Label>> run(Run function, size_t top, Image... image) {
    const xnng_label* all = nullptr;
    size_t count = 0;
    if (Status status = detail::task_status(function(get(), image..., &all, &count)); !status) return status;
    std::vector<Label> labels;
    for (size_t i = 0; i < count && i < top; ++i) labels.push_back({all[i].name, all[i].index, all[i].score});
    return labels;
  }
};

}  // namespace xnngraph
