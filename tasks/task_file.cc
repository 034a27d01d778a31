#include "tasks/task_file.h"

#include "tasks/core.h"

namespace xg::tasks {
namespace {

struct Job {
  std::string_view task;  // Also its command.
  std::string_view does;
  std::string_view handle;
};

constexpr Job kJobs[] = {
    {"generate", "generate text", "Generator"},
    {"transcribe", "transcribe speech", "Transcriber"},
    {"embed", "embed text", "Embedder"},
    {"classify", "label images", "Classifier"},
};

const Job* find_job(std::string_view task) {
  for (const Job& job : kJobs) {
    if (job.task == task) return &job;
  }
  return nullptr;
}

}  // namespace

JsonTree read_task(const xnng_model* model, std::string_view task) {
  const std::string cannot = cat("the model cannot ", find_job(task)->does);
  const std::optional<std::string> blob = read_blob(model, "task.json");
  if (!blob) refuse(cannot, ": it only takes tensors, as `xnngraph run` gives them; make it with xnngraph-export");
  JsonTree tree = within("task.json", [&] { return JsonTree(*blob, Code::kInvalidModel); });
  const std::string_view own = tree.root()["task"].string();
  if (own == task) return tree;
  const Job* job = find_job(own);
  if (job == nullptr) refuse(cannot, ": it is for the task \"", own, "\", which this version lacks");
  refuse(cannot, ": it is made to ", job->does, ", with `xnngraph ", job->task, "` or the API's ", job->handle);
}

std::vector<int32_t> read_ids(const JsonValue& list) {
  std::vector<int32_t> ids;
  if (list.is_null()) return ids;
  for (const JsonValue id : list) ids.push_back(read_id(id));
  return ids;
}

}  // namespace xg::tasks
