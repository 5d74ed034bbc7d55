// A Python process that holds a tokenizer or one of Apple's runtimes. Those abort on a file that
// they dislike, and that must not take Pippin along. python/pippin/_host.py is the other end.
#pragma once

#include <sys/types.h>

#include "base/output.h"
#include "data/arrays.h"

namespace pippin {

/// What starts a host. By default `$PIPPIN_PYTHON -m pippin._host`, or the same with python3.
std::vector<std::string>& host_command();

/// Lets hosts find the Python package of a build, which lies beside the program that it made.
void use_package_beside(const std::string& program);

class Host {
 public:
  /// `subject` is what messages call it.
  Host(std::string engine, std::string model, std::string subject = "Apple's runtime");
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() { stop(); }

  /// If the process ends, this fails with its last words, and the next call starts another.
  Arrays exchange(const Arrays& request);

 private:
  std::string file(const char* name) const;
  void start();
  /// Gives the status, as `waitpid` does.
  int stop();

  std::string engine_;
  std::string model_;
  std::string subject_;
  StagedOutput scratch_;
  pid_t parent_ = -1;
  pid_t process_ = -1;
  int socket_ = -1;
};

}  // namespace pippin
