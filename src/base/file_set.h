#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "base/mapped_file.h"

namespace pippin {

/// The files of one model, each as it was when first opened, whatever has become of its path since.
class FileSet {
 public:
  enum class Keep : uint8_t {
    kMapped,  ///< Free, but it sees what is written into the file itself.
    kCopied,  ///< A private copy, for a model that stays loaded.
  };
  explicit FileSet(Keep keep) : keep_(keep) {}

  /// While one lasts, `MappedFile::open` and `is_file` go through the set on this thread.
  class Use {
   public:
    explicit Use(FileSet& files);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    FileSet* outer_;
  };
  /// Null if there is none.
  static FileSet* in_use();

  Keep keep() const { return keep_; }
  /// Null if the set lacks it.
  FileRef find(const std::string& path) const;
  void add(const std::string& path, FileRef file);
  /// Those that are mapped from the user's own files.
  std::vector<std::string> paths() const;
  /// Fails if one of those has been written to since it was opened.
  void require_unchanged() const;

 private:
  struct Entry {
    FileRef file;
    std::filesystem::file_time_type written;
  };

  Keep keep_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

bool is_file(const std::string& path);

}  // namespace pippin
