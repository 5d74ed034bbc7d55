#include "base/output.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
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

constexpr std::string_view kStagingPrefix = ".pippin-";
constexpr std::string_view kStagingPattern = ".pippin-XXXXXX";

fs::path without_last_slash(const std::string& path) {
  const fs::path target = fs::path(path).lexically_normal();
  return target.has_filename() ? target : target.parent_path();
}

/// A descriptor that holds the folder's lock, or -1 if another holds it.
int lock_folder(const fs::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0 || flock(descriptor, LOCK_EX | LOCK_NB) == 0) return descriptor;
  ::close(descriptor);
  return -1;
}

/// The file by which a staging folder is known to be Pippin's. It repeats the folder's name, so a
/// copy or a renamed folder lacks it, and it is made only once the folder is locked.
fs::path marker_of(const fs::path& staging) {
  return staging / (staging.filename().string() + ".staging");
}

void remove_abandoned_staging(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kStagingPrefix) || !fs::exists(marker_of(entry), ignored)) continue;
    const int lock = lock_folder(entry);
    if (lock < 0) continue;
    fs::remove_all(entry, ignored);
    ::close(lock);
  }
}

bool is_or_holds(const fs::path& target, const fs::path& file) {
  std::error_code absent;
  for (fs::path above = fs::canonical(file, absent); above.has_relative_path();
       above = above.parent_path()) {
    if (fs::equivalent(target, above, absent)) return true;
  }
  return false;
}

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
  if (std::rename(built.c_str(), destination.c_str()) != 0)
    fail("cannot write {}: {}", destination.string(), std::strerror(errno));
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

void require_writable(const std::string& path, const std::vector<std::string>& inputs) {
  const fs::path target = without_last_slash(path);
  const std::string folder = folder_of(target);
  if (access(folder.c_str(), W_OK) != 0)
    fail("cannot write in {}: {}", folder, std::strerror(errno));
  std::error_code absent;
  if (!fs::exists(target, absent)) return;
  for (const std::string& input : inputs)
    require(!is_or_holds(target, input), "the output would replace its own input {}", input);
}

StagedOutput::StagedOutput(const std::string& destination)
    : destination_(without_last_slash(destination)) {
  const fs::path beside = folder_of(destination_);
  remove_abandoned_staging(beside);
  folder_ = beside / kStagingPattern;
  if (mkdtemp(folder_.data()) == nullptr)
    fail("cannot write in {}: {}", beside.string(), std::strerror(errno));
  lock_ = lock_folder(folder_);
  // Without the marker, the folder would merely outlast a killed process.
  const int marker = ::open(marker_of(folder_).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (marker >= 0) ::close(marker);
  path_ = folder_ / fs::path(destination_).filename();
}

StagedOutput::~StagedOutput() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
  if (lock_ >= 0) ::close(lock_);
}

bool StagedOutput::has_companions() const {
  return std::ranges::any_of(fs::directory_iterator(folder_),
                             [&](const fs::directory_entry& entry) {
                               return entry.path() != path_ && entry.path() != marker_of(folder_);
                             });
}

void StagedOutput::commit(const std::vector<std::string>& inputs) {
  const fs::path beside = folder_of(destination_);
  std::vector<fs::path> built;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (entry.path() == path_ || entry.path() == marker_of(folder_)) continue;
    const fs::path old = beside / entry.path().filename();
    require(!fs::exists(old) || fs::exists(destination_),
            "the output needs the name {}, which belongs to no earlier output", old.string());
    built.push_back(entry);
  }
  require(!fs::is_directory(path_) || !fs::is_regular_file(destination_),
          "{} is a file, so it is not replaced by a folder", destination_);
  built.emplace_back(path_);
  for (const fs::path& file : built) require_writable(beside / file.filename(), inputs);
  for (const fs::path& file : built) move_into_place(file, beside / file.filename());
}

}  // namespace pippin
