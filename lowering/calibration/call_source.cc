#include "lowering/calibration/call_source.h"

#include "base/error.h"
#include "formats/npz.h"

namespace xg::lowering {
namespace {

std::vector<runtime::PortInfo> describe(const std::vector<graph::Port>& ports) {
  std::vector<runtime::PortInfo> inputs;
  for (const graph::Port& port : ports) {
    runtime::PortInfo& input = inputs.emplace_back(runtime::PortInfo{.name = port.name, .dtype = port.value->dtype});
    for (const graph::Size& size : port.value->shape) input.axes.push_back({.text = size.text()});
  }
  return inputs;
}

}  // namespace

CallSource call_source(std::vector<std::string> labels, std::function<std::vector<formats::Array>(size_t)> read,
                       Notify notify) {
  const size_t count = labels.size();
  auto read_call = [labels = std::move(labels), read = std::move(read), notify = std::move(notify)](
                       size_t index, const std::vector<graph::Port>& ports) {
    std::vector<formats::Array> arrays = read(index);
    Inputs inputs = within(labels[index], [&] { return bind_call(describe(ports), std::move(arrays), notify); });
    Call call;
    for (formats::Array& input : inputs)
      call.push_back(graph::Tensor::from_bytes(input.dtype, input.shape, std::move(input.data)));
    return call;
  };
  return {count, std::move(read_call)};
}

CallSource call_files(const std::vector<std::string>& paths, Notify notify) {
  return call_source(paths, [paths](size_t index) { return formats::read_arrays(paths[index]); }, std::move(notify));
}

}  // namespace xg::lowering
