// Writing files so that a failure loses nothing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/convert.h"

namespace pippin {

/// A new file. Folders above it are made as needed.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void append(Bytes bytes);
  /// Threads may write different parts at once. Gaps read as zeros.
  void write_at(int64_t offset, Bytes bytes) const;
  /// Reports a write that the system had put off and could not finish.
  /// Says how long the file will be, which makes writing it faster on some file systems.
  void reserve(int64_t size) const;
  void close();

 private:
  std::string path_;
  int descriptor_ = -1;
  int64_t end_ = 0;
};

void write_file(const std::string& path, std::string_view content);

/// A place beside `destination` in which to build a file or folder. Unless `commit` is called,
/// what was built is removed and the destination stays as it was. What a killed process left beside
/// it is removed too.
class StagedOutput {
 public:
  explicit StagedOutput(const std::string& destination);
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;
  ~StagedOutput();

  /// Where to build. It has the destination's own name, in a folder of its own.
  const std::string& path() const { return path_; }
  /// Whether any file has been written beside it.
  bool has_companions() const;
  /// Moves the output into place, and with it any file written beside it. A file and a folder never
  /// replace each other; the caller must have made sure that a folder may be replaced. Fails first
  /// if one of `inputs` would be lost, or a file beside a destination that does not exist.
  void commit(const std::vector<std::string>& inputs = {});

 private:
  std::string destination_;
  std::string folder_;
  std::string path_;
  int lock_ = -1;  ///< Tells other processes that the folder is in use.
};

/// Fails if `path` is or holds one of `inputs`, or if it lies in no folder that can be written to.
void require_writable(const std::string& path, const std::vector<std::string>& inputs);

}  // namespace pippin
