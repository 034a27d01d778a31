#include "lowering/attachments.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "formats/zip_archive.h"
#include "schema/program/container.h"
#include "serializer/program_writer.h"

namespace xg::lowering {
namespace {

void give_role(fb::ProgramT& program, const std::string& name, const std::string& role) {
  bool is_found = false;
  for (const auto& method : program.methods) {
    for (const auto* ports : {&method->inputs, &method->outputs}) {
      for (const auto& port : *ports) {
        if (port->name != name) continue;
        port->role = role;
        is_found = true;
      }
    }
  }
  if (!is_found) fail(Code::kInvalidArgument, "no input or output is called '", name, "'");
}

}  // namespace

void attach(const std::string& source, const std::string& destination, const Attachments& attachments) {
  const formats::SharedBytes bytes = formats::map_file(source);
  const schema::Container container = within(source, [&] { return or_throw(schema::parse_container(bytes.bytes)); });
  XG_REQUIRE(schema::checksum(container.data) == container.header.data_checksum, source, " is damaged");
  fb::ProgramT program;
  container.program->UnPackTo(&program);
  for (const auto& [name, role] : attachments.roles) give_role(program, name, role);
  if (program.blobs.size() + attachments.blobs.size() > kMaxBlobs) refuse("a file holds at most ", kMaxBlobs, " blobs");

  AtomicFile file = or_throw(AtomicFile::create(destination));
  serializer::ProgramWriter writer(file);
  writer.add(container.data);  // First, so that every extent stays right.
  for (const auto& named : attachments.blobs) {
    if (std::ranges::any_of(program.blobs, [&](const auto& blob) { return blob->name == named.first; })) {
      fail(Code::kInvalidArgument, source, " already has a blob '", named.first, "'");
    }
    fb::BlobT& blob = *program.blobs.emplace_back(std::make_unique<fb::BlobT>());
    blob.name = named.first;
    blob.data = std::make_unique<fb::Extent>(writer.add(named.second));
    blob.checksum = schema::checksum(named.second);
  }
  writer.finish(std::move(program));
  or_throw(file.commit());
}

}  // namespace xg::lowering
