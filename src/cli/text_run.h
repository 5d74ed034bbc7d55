#pragma once

#include "api/request.h"
#include "cli/flags.h"
#include "decoders/generation/conversation.h"

namespace pippin::cli {

/// `run` for a model whose result is text: an answer to each prompt or picture, or a transcript of
/// each recording.
class TextRun {
 public:
  void add_flags(Flags& flags);
  /// Fails if its flags were given for another run.
  bool suits(const ModelFile& model, const Request& request) const;
  /// `files` has one for each sample. The text is printed as it is made, unless JSON is wanted.
  void run(const ModelFile& model, const Request& request, const std::vector<std::string>& files,
           bool wants_json) const;

 private:
  std::vector<std::string> prompts_;
  Generation settings_;
};

}  // namespace pippin::cli
