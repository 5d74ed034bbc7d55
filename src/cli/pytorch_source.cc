#include "cli/pytorch_source.h"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/options.h"
#include "base/lists.h"
#include "base/words.h"
#include "engines/host.h"
#include "sources/export_folder.h"

namespace pippin::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr std::string_view kHubPrefix = "hf:";
constexpr std::array kNoticeCodes{"export_agrees", "no_task"};

bool is_hub_name(const std::string& source) {
  std::error_code absent;
  return source.starts_with(kHubPrefix) && !fs::exists(source, absent);
}

bool holds_weights(const fs::path& folder) {
  std::error_code unreadable;
  if (!fs::is_regular_file(folder / "config.json", unreadable)) return false;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".safetensors") ||
        (name.starts_with("pytorch_model") && name.ends_with(".bin")))
      return functions_in_export(folder).empty();
  }
  return false;
}

/// A copy of standard error that a host inherits, on which it shows a download's progress.
struct Terminal {
  Terminal() = default;
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { close(descriptor); }

  const int descriptor = isatty(STDERR_FILENO) != 0 ? dup(STDERR_FILENO) : -1;
};

Array as_request(const Json& question) {
  const std::string text = question.dump(-1, ' ', false, Json::error_handler_t::replace);
  return {"the question", Tensor::from_bytes(DType::kUInt8, {std::ssize(text)}, as_bytes(text))};
}

/// Its host starts with the first call, and so has none of the exporter's memory.
Original pytorch_itself(const std::string& source, const Json& question) {
  const auto host = std::make_shared<Host>("pytorch", source, "PyTorch");
  const auto predict = [host, question](const std::string& function, const Arrays& inputs) {
    Json call = question;
    call["function"] = function;
    return host->exchange(chain({as_request(call)}, inputs));
  };
  return {"PyTorch", predict};
}

Json ask(const std::string& source, Json question) {
  const Terminal terminal;
  question["terminal"] = terminal.descriptor;
  Host host("pytorch", source, "PyTorch's exporter");
  const Arrays answer = host.exchange({as_request(question)});
  return Json::parse(as_text(answer.at(0).tensor.bytes()));
}

}  // namespace

bool is_pytorch_source(const std::string& source) {
  std::error_code absent;
  if (fs::is_directory(source, absent)) return holds_weights(source);
  return is_hub_name(source) || extension_of(source) == ".pt2";
}

std::string name_of_source(const std::string& source) {
  if (!is_hub_name(source)) return source;
  const std::string repository = source.substr(0, source.find('@')).substr(kHubPrefix.size());
  // With an extension of its own, a dot in the name is not taken for the start of one.
  return fs::path(repository).filename().string() + ".onnx";
}

std::string PyTorchExport::lines_for(const std::string& text) const {
  std::string found;
  for (const auto& [node, line] : lines) {
    if (text.find("'" + node + "'") != std::string::npos)
      found += fmt::format("\n'{}' is at {}", node, line);
  }
  return found;
}

PyTorchExport export_pytorch(const std::string& source, const std::string& command,
                             bool trusts_code, Request& request) {
  const bool has_default_output = command == "convert" && request.target.path.empty();
  const Json question{{"source", source},
                      {"command", command},
                      {"trusts_code", trusts_code},
                      {"output", has_default_output ? "model.mlpackage" : request.target.path},
                      {"given", request.given}};
  const Json answer = ask(source, question);
  if (answer.contains("error")) {
    throw Error(answer.at("is_bad_input") ? Error::Kind::kBadInput : Error::Kind::kUnsupported,
                answer.at("error").get<std::string>());
  }
  // The export has the fixed sizes that were asked for, and names of its own for the others.
  if (answer.at("has_sizes")) {
    request.selection.shapes.clear();
    request.selection.dims.clear();
    request.given.erase("shape");
    request.given.erase("dim");
  }
  for (const std::array<std::string, 3> flag : answer.at("flags")) {
    const auto& [option, key, value] = flag;
    set_option(request, option, {key, value});
  }
  for (const char* code : kNoticeCodes) {
    if (answer.at("notices").contains(code))
      request.notices.add({code, answer.at("notices").at(code).get<std::string>()});
  }
  request.check.original = pytorch_itself(source, question);
  return {answer.at("path"), answer.at("lines")};
}

}  // namespace pippin::cli
