#pragma once

#include <map>
#include <string>

#include "base/os/mapped_file.h"

namespace xg::lowering {

struct Attachments {
  std::map<std::string, Bytes> blobs;
  std::map<std::string, std::string> roles;  // By the name of an input or output, in any method.
};

// Writes a .xnng file again with these added, whole or not at all. Throws.
void attach(const std::string& source, const std::string& destination, const Attachments& attachments);

}  // namespace xg::lowering
