#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/core.h"
#include "tasks/task_file.h"
#include "tasks/text/tokenizer/tokenizer.h"

namespace xg::text {

// What text.h calls an embedder. Pooling and normalizing are part of the model.
class Embedder {
 public:
  struct Vectors {
    std::vector<float> values;
    std::vector<uint8_t> truncated;
  };

  Embedder(const xnng_model* model, const xnng_session_options* options)
      : Embedder(tasks::read_task(model, "embed").root(), model, options) {}

  size_t dimensions() const { return dimensions_; }
  Vectors embed(std::span<const std::string_view> texts);

 private:
  struct Row {
    size_t index;  // Of its text.
    std::vector<int32_t> ids;
  };

  Embedder(const JsonValue& task, const xnng_model* model, const xnng_session_options* options);
  size_t batch_size(std::span<const Row> longest_first) const;
  void run(std::span<const Row> batch, std::span<float> values);

  size_t dimensions_;
  size_t context_;
  size_t largest_batch_;
  int32_t padding_id_;
  std::string prompt_;  // Goes before every text.
  Tokenizer tokenizer_;
  tasks::Session session_;
};

}  // namespace xg::text
