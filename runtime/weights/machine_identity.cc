#include "runtime/weights/machine_identity.h"

#include <cpuinfo.h>
#include <xnnpack.h>

#include <cstdint>

#include "base/os/build_identity.h"
#include "base/text.h"
#include "runtime/kernels/kernels.h"

namespace xg::runtime {

std::string machine_identity() {
#ifdef __EMSCRIPTEN__  // It has no folder to keep a cache in.
  return {};
#else
  std::string identity = build_identity();
  if (identity.empty() || !cpuinfo_initialize()) return {};
  identity.append(static_cast<const char*>(xnn_experimental_get_build_identifier_data()),
                  xnn_experimental_get_build_identifier_size());
  identity.append(reinterpret_cast<const char*>(&cpuinfo_isa), sizeof cpuinfo_isa);
  for (uint32_t i = 0; i < cpuinfo_get_uarchs_count(); ++i)
    identity += cat(static_cast<int>(cpuinfo_get_uarch(i)->uarch), " ");
  return identity.append(simd_target());
#endif
}

}  // namespace xg::runtime
