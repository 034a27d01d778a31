#pragma once

// What the rest of this folder asks of an operating system. posix/ and windows/ each answer it. Paths are UTF-8.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace xg::os {

// In words, why the thread's latest call here failed.
std::string last_error();
int64_t process_id();

// ---- Files. A descriptor is negative after a failure, and so is a count of bytes.

struct FileFacts {
  bool is_folder = false;
  bool is_regular = false;
  uint64_t size = 0;
  std::array<int64_t, 2> written{};    // The time of the last write.
  std::array<uint64_t, 2> identity{};  // Equal for all the names of one file.
};

std::optional<FileFacts> facts_of(int descriptor);
std::optional<FileFacts> facts_of(const std::string& path);
// Where symbolic links lead.
std::optional<std::string> follow_links(std::string path);
// With its last separator.
std::string folder_of(const std::string& path);
std::string temporary_folder();

int open_to_read(const std::string& path);
int duplicate(int descriptor);
void close_file(int descriptor);
int64_t read_at(int descriptor, uint64_t offset, std::span<std::byte> into);
int64_t write_at(int descriptor, uint64_t offset, std::span<const std::byte> bytes);
bool set_size(int descriptor, uint64_t size);

// A new file that only its owner may read. Fails if the name is taken.
int create_private(const std::string& path);

// A new file that is to replace `destination`, with the permissions of any that is there.
struct Draft {
  int descriptor = -1;
  bool has_name = false;  // If so it is `scratch_path`. A file without one leaves nothing behind after a kill.
};

Draft begin_draft(const std::string& scratch_path, const std::string& destination);
// Flushes it to the disk, and renames it.
bool publish(Draft& draft, const std::string& scratch_path, const std::string& destination);

// ---- Memory. A span is empty after a failure.

using Region = std::span<std::byte>;

size_t page_size();
// An offset must be a multiple of this.
size_t mapping_granularity();
Region map_file(int descriptor, uint64_t offset, size_t length);
void unmap_file(Region mapping);
// Gives back pages of a mapped file. They are read again on demand.
void forget_pages(Region pages);

// Whole pages of zeros.
Region allocate_pages(size_t length, bool huge);
// Returns what is left.
Region shrink_pages(Region pages, size_t length);
void free_pages(Region pages);

// ---- Threads

#if defined(__EMSCRIPTEN__) && !defined(__EMSCRIPTEN_PTHREADS__)
constexpr bool kHasThreads = false;
#else
constexpr bool kHasThreads = true;
#endif

// std::thread can only report a failure by throwing.
class Thread {
 public:
  // Null after a failure.
  static std::unique_ptr<Thread> start(std::function<void()> work);
  virtual ~Thread() = default;  // Waits for its end.
};

// The time for which the calling thread has had a core, and the tick of that clock.
std::chrono::nanoseconds thread_time();
std::chrono::nanoseconds thread_time_tick();

}  // namespace xg::os
