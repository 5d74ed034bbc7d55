#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/convert.h"

namespace pippin {

/// A file's bytes, mapped read-only.
class MappedFile {
 public:
  static std::shared_ptr<const MappedFile> open(const std::string& path);
  /// Stands in for a file whose bytes are already in memory.
  static std::shared_ptr<const MappedFile> from_memory(std::string bytes);

  MappedFile() = default;
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  /// Empty for bytes in memory.
  const std::string& path() const { return path_; }
  Bytes bytes() const { return bytes_; }
  /// Fails if the part does not lie within the file.
  Bytes part(uint64_t offset, uint64_t length) const;
  /// Gives back the memory behind `part`, which stays readable.
  void release(Bytes part) const;

 private:
  std::string path_;
  std::string memory_;
  Bytes bytes_;
};

using FileRef = std::shared_ptr<const MappedFile>;

/// The path of `relative`, a name found in a model, under `folder`. Fails if the name leads out of
/// the folder. Symbolic links are followed, as model caches are made of them.
std::string path_within(const std::string& folder, const std::string& relative);
/// The folder that holds `path`.
std::string folder_of(const std::string& path);

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

}  // namespace pippin
