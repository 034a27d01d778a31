#include "base/os/build_identity.h"

#include <dlfcn.h>
#include <sys/stat.h>
#ifdef __ELF__
#include <link.h>
#endif

#include <cstdint>
#include <cstring>

#include "base/checked.h"
#include "base/text.h"

namespace xg {
namespace {

constexpr char kAnchor = 0;  // Something in the executable or library that holds this code.

#ifdef __ELF__
std::string find_build_id(const char* notes, size_t size) {
  for (size_t at = 0; fits(at, sizeof(ElfW(Nhdr)), size);) {
    ElfW(Nhdr) note{};
    std::memcpy(&note, notes + at, sizeof note);
    const size_t contents = at + sizeof note + round_up<size_t>(note.n_namesz, 4);
    if (!fits(contents, note.n_descsz, size)) break;
    if (note.n_type == NT_GNU_BUILD_ID) return {notes + contents, note.n_descsz};
    at = contents + round_up<size_t>(note.n_descsz, 4);
  }
  return {};
}

// The hash that the linker made of the code.
std::string linker_build_id() {
  std::string id;
  const auto search = [](dl_phdr_info* module, size_t, void* result) {
    const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
    const uintptr_t anchor = reinterpret_cast<uintptr_t>(&kAnchor) - module->dlpi_addr;
    bool ours = false;
    for (const auto& segment : segments)
      ours = ours || (segment.p_type == PT_LOAD && anchor - segment.p_vaddr < segment.p_memsz);
    for (const auto& segment : segments) {
      if (!ours || segment.p_type != PT_NOTE) continue;
      const auto* notes = reinterpret_cast<const char*>(module->dlpi_addr + segment.p_vaddr);
      *static_cast<std::string*>(result) += find_build_id(notes, segment.p_memsz);
    }
    return ours ? 1 : 0;
  };
  dl_iterate_phdr(search, &id);
  return id;
}
#else
std::string linker_build_id() { return {}; }
#endif

}  // namespace

std::string build_identity() {
  if (std::string id = linker_build_id(); !id.empty()) return id;
  Dl_info module{};
  struct stat file{};
  if (dladdr(&kAnchor, &module) == 0 || module.dli_fname == nullptr || stat(module.dli_fname, &file) != 0) return {};
  return cat(file.st_ino, " ", file.st_size, " ", file.st_mtime, " ", file.st_ctime);
}

}  // namespace xg
