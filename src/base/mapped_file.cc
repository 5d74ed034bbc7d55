#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/file_set.h"
#include "base/git_lfs.h"
#include "base/pages.h"

namespace pippin {

namespace {

struct OpenFiles {
  std::mutex mutex;
  std::set<const MappedFile*> files;
};

/// Never destroyed, since a file may outlive it.
OpenFiles& open_files() {
  static auto* const all = new OpenFiles;
  return *all;
}

/// Maps a copy of the bytes, in a file that has no name.
void* map_copy(const void* bytes, size_t size) {
  std::FILE* copy = std::tmpfile();
  if (copy == nullptr) return MAP_FAILED;
  const bool is_whole = std::fwrite(bytes, 1, size, copy) == size && std::fflush(copy) == 0;
  void* data = is_whole ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(copy), 0) : MAP_FAILED;
  const int cause = errno;
  std::fclose(copy);
  errno = cause;
  return data;
}

}  // namespace

void release_if_mapped(Bytes part) {
  const std::scoped_lock lock(open_files().mutex);
  for (const MappedFile* file : open_files().files) {
    const Bytes whole = file->bytes();
    if (std::less_equal()(whole.data(), part.data()) &&
        std::less()(part.data(), whole.data() + whole.size()))
      file->release(part);
  }
}

FileRef MappedFile::open(const std::string& path) {
  FileSet* const set = FileSet::in_use();
  if (FileRef known = set != nullptr ? set->find(path) : nullptr) return known;
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  require(descriptor >= 0, "cannot open {}: {}", path, std::strerror(errno));
  struct stat status = {};
  const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const size_t size = regular ? status.st_size : 0;
  void* data = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : nullptr;
  if (set != nullptr && set->keep() == FileSet::Keep::kCopied && size > 0 && data != MAP_FAILED)
    munmap(std::exchange(data, map_copy(data, size)), size);
  const int cause = errno;
  close(descriptor);
  require(regular, "{} is not a file", path);
  require(data != MAP_FAILED, "cannot map {}: {}", path, std::strerror(cause));
  auto file = std::make_shared<MappedFile>();
  file->path_ = path;
  file->bytes_ = {static_cast<const std::byte*>(data), size};
  require(!is_lfs_pointer(as_text(file->bytes_)),
          "{} is a Git LFS pointer, not the file itself; run `git lfs pull`", path);
  if (set != nullptr) set->add(path, file);
  const std::scoped_lock lock(open_files().mutex);
  open_files().files.insert(file.get());
  return file;
}

FileRef MappedFile::from_memory(std::string bytes) {
  auto file = std::make_shared<MappedFile>();
  file->memory_ = std::move(bytes);
  file->bytes_ = as_bytes(file->memory_);
  return file;
}

MappedFile::~MappedFile() {
  const std::scoped_lock lock(open_files().mutex);
  open_files().files.erase(this);
  if (!path_.empty() && !bytes_.empty()) {
    munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  }
}

Bytes MappedFile::part(uint64_t offset, uint64_t length) const {
  require(offset <= bytes_.size() && length <= bytes_.size() - offset,
          "{} is cut short: it has {} bytes, but {} are expected at offset {}", path_,
          bytes_.size(), length, offset);
  return bytes_.subspan(offset, length);
}

void MappedFile::release(Bytes part) const {
  static const size_t page = sysconf(_SC_PAGESIZE);
  if (path_.empty() || part.size() < 16 * page) return;
  // A fault also maps the pages around it, so some before the part are likely to be back.
  constexpr size_t kNeighbourhood = 2 << 20;
  const size_t lead = (part.data() - bytes_.data()) % kNeighbourhood;
  madvise(const_cast<std::byte*>(part.data() - lead), part.size() + lead, MADV_DONTNEED);
}

std::string path_within(const std::string& folder, const std::string& relative) {
  const std::filesystem::path name = std::filesystem::path(relative).lexically_normal();
  require(!name.empty() && name.is_relative() && *name.begin() != ".." &&
              relative.find('\0') == std::string::npos,
          "the path '{}' leads out of the model's folder", relative);
  return folder / name;
}

std::string folder_of(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

}  // namespace pippin
