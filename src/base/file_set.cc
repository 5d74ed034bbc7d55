#include "base/file_set.h"

#include <utility>

#include "base/error.h"

namespace pippin {
namespace {

namespace fs = std::filesystem;

thread_local FileSet* current = nullptr;

fs::file_time_type last_written(const std::string& path) {
  std::error_code gives_the_earliest_time;
  return fs::last_write_time(path, gives_the_earliest_time);
}

}  // namespace

FileSet::Use::Use(FileSet& files) : outer_(std::exchange(current, &files)) {}
FileSet::Use::~Use() { current = outer_; }

FileSet* FileSet::in_use() { return current; }

FileRef FileSet::find(const std::string& path) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(path);
  return found != entries_.end() ? found->second.file : nullptr;
}

void FileSet::add(const std::string& path, FileRef file) {
  const std::scoped_lock lock(mutex_);
  entries_[path] = {std::move(file), last_written(path)};
}

std::vector<std::string> FileSet::paths() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> paths;
  for (const auto& [path, entry] : entries_) {
    if (!entry.file->path().empty()) paths.push_back(path);
  }
  return paths;
}

void FileSet::require_unchanged() const {
  if (keep_ == Keep::kCopied) return;
  const std::scoped_lock lock(mutex_);
  for (const auto& [path, entry] : entries_) {
    require(entry.file->path().empty() || last_written(path) == entry.written,
            "{} changed while it was being read", path);
  }
}

bool is_file(const std::string& path) {
  std::error_code absent;
  return (current != nullptr && current->find(path)) || fs::is_regular_file(path, absent);
}

}  // namespace pippin
