#pragma once

#include "api/request.h"
#include "report/results.h"

namespace pippin {

/// One conversion, from the source to a file that has been read back.
class Job {
 public:
  /// `request` is settled. Fails on an option that does not suit its output.
  Job(const ModelFile& source, Request request);

  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  const Request& request() const { return request_; }
  const Backend& backend() const { return *backend_; }
  const Notices& notices() const { return notices_; }
  Module& module() { return module_; }
  /// With its parts, its steps and its meanings: the model with which the output is compared.
  ModelFile whole_source() const;

  Obstacles compile();
  /// With `keeps_module` false, it frees what folding made, before reading needs the memory.
  Conversion write(const std::string& path, bool keeps_module);

 private:
  Module load();
  Pass check_request() const;

  Request request_;
  ModelFile source_;
  std::unique_ptr<Backend> backend_;
  Module module_;
  Notices notices_;
  std::vector<std::string> shipped_metadata_;
};

}  // namespace pippin
