#pragma once

namespace xg {

double resident_bytes();

// Gives the system what the allocator holds unused, which could otherwise be reused without counting as growth.
void return_free_memory();

bool errors_go_to_terminal();

}  // namespace xg
