// Where the outputs of the commands go.
#pragma once

#include "results/sample_run.h"

namespace pippin::cli {

/// NAME.mlpackage in the current folder, after the source's file or folder.
std::string default_output(const std::string& source);

/// Fails if the path's extension names a format other than .npz, .png and .wav, or cannot hold the
/// results of so many samples.
void require_output_format(const std::string& path, size_t sample_count);

/// What `run` gave for each sample.
class RunResults {
 public:
  /// `interface` must outlive it. The results of a folder get an axis for its files.
  RunResults(const Model& interface, bool of_folder)
      : interface_(interface), of_folder_(of_folder) {}

  /// `file` is empty for a sample that has none.
  void add(std::string file, results::SampleResult run);
  /// To an .npz file, a .png for the one image or else a drawing, or a .wav for the one sound.
  /// Without a path, images go to the current folder.
  void save(const std::string& path, Notices& notices);

  friend std::string to_text(const RunResults& results);
  friend std::string to_json(const RunResults& results);

 private:
  struct Result {
    std::string file;
    results::SampleResult run;
    /// By output, the file that its image went to.
    std::vector<std::pair<std::string, std::string>> pictures = {};
  };

  Arrays stacked(Notices& notices) const;
  void save_pictures(Result& result, const std::string& path) const;

  const Model& interface_;
  bool of_folder_;
  std::vector<Result> results_;
};

}  // namespace pippin::cli
