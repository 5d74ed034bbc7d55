#include "base/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/mapped_file.h"

namespace pippin {
namespace {

namespace fs = std::filesystem;

/// Swaps two paths in one step, where the file system can.
bool swap_paths(const char* a, const char* b) {
#if defined(__APPLE__)
  return renamex_np(a, b, RENAME_SWAP) == 0;
#else
  return renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE) == 0;
#endif
}

void move_into_place(const fs::path& built, const fs::path& destination) {
  if (fs::is_directory(built) && fs::exists(destination)) {
    if (swap_paths(built.c_str(), destination.c_str())) return;
    const fs::path aside = built.string() + ".old";
    fs::rename(destination, aside);
    std::error_code error;
    fs::rename(built, destination, error);
    if (!error) return;
    fs::rename(aside, destination);
    fail("cannot write {}: {}", destination.string(), error.message());
  }
  require(std::rename(built.c_str(), destination.c_str()) == 0, "cannot write {}: {}",
          destination.string(), std::strerror(errno));
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  std::error_code reported_by_open;
  fs::create_directories(folder_of(path_), reported_by_open);
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  require(descriptor_ >= 0, "cannot create {}: {}", path_, std::strerror(errno));
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::append(Bytes bytes) {
  write_at(end_, bytes);
  end_ += std::ssize(bytes);
}

void OutputFile::write_at(int64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail("cannot write {}: {}", path_, std::strerror(errno));
    offset += written;
    bytes = bytes.subspan(written);
  }
}

void OutputFile::reserve([[maybe_unused]] int64_t size) const {
#if defined(__linux__)
  fallocate(descriptor_, 0, 0, size);  // If it fails, so will a write, or else it was not needed.
#endif
}

void OutputFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) {
    fail("cannot write {}: {}", path_, std::strerror(errno));
  }
}

void write_file(const std::string& path, std::string_view content) {
  OutputFile file(path);
  file.append(as_bytes(content));
  file.close();
}

StagedOutput::StagedOutput(const std::string& destination) {
  fs::path place = fs::path(destination).lexically_normal();
  if (!place.has_filename()) place = place.parent_path();
  destination_ = place;
  folder_ = fs::path(folder_of(destination_)) / ".pippin-XXXXXX";
  if (mkdtemp(folder_.data()) == nullptr) {
    fail("cannot write in {}: {}", folder_of(destination_), std::strerror(errno));
  }
  path_ = folder_ / place.filename();
}

StagedOutput::~StagedOutput() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void StagedOutput::commit() {
  const std::vector<fs::path> built(fs::directory_iterator(folder_), fs::directory_iterator{});
  for (const fs::path& companion : built) {
    if (companion != path_) {
      move_into_place(companion, folder_of(destination_) / companion.filename());
    }
  }
  move_into_place(path_, destination_);
}

}  // namespace pippin
