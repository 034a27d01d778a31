#pragma once

#include <string>

namespace xg {

// Makes the standard streams carry UTF-8 as it is, and a write past a limit on file size fail like any other.
void prepare_command();

double resident_bytes();

// Gives the system what the allocator holds unused, which could otherwise be reused without counting as growth.
void return_free_memory();

// The present time by strftime(); empty if that takes over 1 KB.
std::string format_local_time(const std::string& format);

bool input_comes_from_terminal();
bool output_goes_to_terminal();
bool errors_go_to_terminal();

}  // namespace xg
