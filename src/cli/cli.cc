#include "cli/cli.h"

#include <filesystem>

#include "api/convert.h"
#include "api/inspect.h"
#include "api/texts.h"
#include "api/verify.h"
#include "base/lists.h"
#include "base/option.h"
#include "base/output.h"
#include "base/words.h"
#include "cli/outputs.h"
#include "cli/profile.h"
#include "cli/pytorch_source.h"
#include "cli/request_flags.h"
#include "cli/terminal.h"
#include "cli/text_run.h"
#include "data/sample_files.h"
#include "data/sample_store.h"
#include "engines/engine.h"
#include "engines/host.h"
#include "report/summary.h"
#include "sources/export_folder.h"

namespace pippin::cli {
namespace {

enum ExitStatus {
  kDone = 0,
  kDiffers = 1,
  kBadInput = 2,
  kUnsupported = 3,
  kInconclusive = 4,
  kBug = 70,
  kSignalled = 128
};

/// What the commands have in common: the model, the request and the form of the result.
class Subcommand {
 public:
  virtual ~Subcommand() = default;
  bool wants_json() const { return json_; }

  int run(const std::string& command) {
    source_ = {model_};
    if (is_pytorch_source(model_))
      source_ = export_pytorch(model_, command, trusts_code_, request_);
    ProgressBar bar;
    request_.progress = bar.reporter();
    try {
      return run_on(ModelFile(source_.path), bar);
    } catch (const Error& error) {
      throw Error(error.kind(), error.what() + source_.lines_for(error.what()));
    }
  }

 protected:
  Subcommand(Flags& flags, const std::string& name, const std::string& help) {
    flags.positional(name, model_, help);
    flags.toggle("--json", json_, "Print the result as JSON");
    flags.toggle("--trust-code", trusts_code_,
                 "Let a .pt2 file or a model from the Hub load pickles and run its own code");
  }

  const std::string& given_model() const { return model_; }

  virtual int run_on(const ModelFile& model, ProgressBar& bar) = 0;

  template <class Result>
  void print(ProgressBar& bar, const Result& result, const Notices& notices) const {
    bar.clear();
    for (const Notice& notice : notices) tell("note: " + notice.text + "\n");
    answer(json_ ? to_json(result) : printable(to_text(result)));
    const std::string lines = source_.lines.empty() ? "" : source_.lines_for(to_text(result));
    if (!lines.empty()) tell(lines.substr(1) + "\n");
  }

  static int exit_status(Status status) {
    if (status == Status::kAgrees) return kDone;
    tell(status == Status::kDiffers ? "pippin: the converted model differs from its source\n"
                                    : "pippin: the comparison with the source is inconclusive\n");
    return status == Status::kDiffers ? kDiffers : kInconclusive;
  }

  Request request_;

 private:
  std::string model_;
  PyTorchExport source_;
  bool json_ = false;
  bool trusts_code_ = false;
};

class Convert : public Subcommand {
 public:
  explicit Convert(Flags flags)
      : Subcommand(flags, "MODEL", "A model's file or folder, or hf:ORG/NAME") {
    flags.text("-o", "OUT", request_.target.path,
               "Where to write: a .mlpackage (by default, with MODEL's name), .aimodel, .mlmodel, "
               ".onnx or .caffe2");
    add_request_flags(flags, kConvert, request_);
  }

 private:
  int run_on(const ModelFile& source, ProgressBar& bar) override {
    std::string& output = request_.target.path;
    if (output.empty()) output = default_output(name_of_source(given_model()));
    const Conversion done = convert(source, request_);
    print(bar, done, done.notices);
    return exit_status(done.status());
  }
};

class Run : public Subcommand {
 public:
  explicit Run(Flags flags)
      : Subcommand(flags, "MODEL", "The model to run, on each sample in turn") {
    flags.positionals("FILE", files_, "Pictures, sounds, texts or .npz files, each a sample");
    flags.text("-o", "Y.npz", output_,
               "Where to save the outputs, a .png for an image or a drawing, or a .wav");
    profile_.add_flags(flags);
    text_.add_flags(flags);
    add_request_flags(flags, kRun, request_);
  }

 private:
  int run_on(const ModelFile& model, ProgressBar& bar) override {
    require(files_.empty() || !request_.given.contains("inputs"),
            "files and {} cannot both be given", Option{"inputs"});
    for (const std::string& file : files_) {
      request_.target.numerics.samples.push_back(load_sample(file));
      request_.sample_names.push_back(file);
      request_.files_read.push_back(file);
    }
    if (text_.suits(model, request_)) {
      require(output_.empty(), "the model's text is printed, so -o is not used");
      text_.run(model, settled(request_, kRun), request_.sample_names, wants_json());
      return kDone;
    }
    const Request request = settled(with_tokens(model, request_, model.outline()), kRun);
    require_output_format(output_, request.samples().size());
    const auto require_safe_output = [&] {
      if (!output_.empty())
        require_writable(output_, chain(model.files().paths(), request.files_read));
    };
    require_safe_output();
    EngineOptions options{request.check.engine, request.selection.entry, request.selection.outputs};
    options.hooks.progress = request.progress;
    profile_.watch(options.hooks);
    const ModelFile whole = whole_source(model, {}, request.edits);
    std::unique_ptr<Engine> engine = open_engine(whole, options);
    const std::vector<Arrays> steps =
        request.samples().empty() ? std::vector<Arrays>(1) : request.samples();
    const Model interface = interface_for(request.edits.carried.empty() ? model : whole, request);
    const std::string path = samples_path(request);
    const bool is_folder = std::filesystem::is_directory(path) || files_.size() > 1;
    const std::vector<std::string> files = files_.empty() ? sample_files(path) : files_;
    require(files.size() == steps.size(), "{} changed while it was being read", path);
    RunResults results(interface, is_folder);
    Notices notices = request.notices;
    Arrays last_inputs;
    const auto predict = [&](const Arrays& inputs) {
      return engine->predict(last_inputs = inputs);
    };
    for (size_t i = 0; i < steps.size(); ++i) {
      // Each recording is a stream of its own.
      if (i > 0 && std::ranges::any_of(steps[i], &Array::sample_rate)) {
        options.state = std::make_shared<State>();
        engine = open_engine(whole, options);
      }
      const auto run = [&] { return results::run_sample(steps[i], interface, predict, notices); };
      results.add(files[i], in_context(is_folder ? files[i] : "", run));
      for (const Array& array : steps[i]) release(array.tensor);
    }
    const std::string timings = profile_.measure(*engine, last_inputs);
    model.files().require_unchanged();
    require_safe_output();  // The files of the weights are known only now.
    bar.clear();
    tell(timings);
    if (!model.own_parts().empty() && request.selection.entry.empty())
      tell_of_models_left_out(model.path(), notices);
    results.save(output_, notices);
    print(bar, results, notices);
    return kDone;
  }

  /// Empty if there is none.
  static std::string samples_path(const Request& request) {
    const auto given = request.given.find("inputs");
    return given != request.given.end() ? given->second.at("") : "";
  }

  /// A source is read for it only if a picture or a sound goes in or out.
  Model interface_for(const ModelFile& model, const Request& request) const {
    const auto has_media = [](const Arrays& sample) {
      return std::ranges::any_of(sample, &Array::is_picture) ||
             std::ranges::any_of(sample, &Array::sample_rate);
    };
    if (model.format().read_interface == nullptr && extension_of(output_) != ".wav" &&
        std::ranges::none_of(request.samples(), has_media))
      return {};
    return results::interface_of(model, request.selection.entry, request.edits.roles);
  }

  Profile profile_;
  TextRun text_;
  std::vector<std::string> files_;
  std::string output_;
};

class Verify : public Subcommand {
 public:
  explicit Verify(Flags flags) : Subcommand(flags, "SOURCE", "The original model") {
    flags.positional("CONVERTED", converted_, "The model made from it");
    add_request_flags(flags, kVerify, request_);
  }

 private:
  int run_on(const ModelFile& source, ProgressBar& bar) override {
    const Verification done = verify(source, ModelFile(converted_), request_);
    print(bar, done, done.notices);
    return exit_status(done.status());
  }

  std::string converted_;
};

class Inspect : public Subcommand {
 public:
  explicit Inspect(Flags flags)
      : Subcommand(flags, "MODEL",
                   "The model to describe. With --target, also how it would convert") {
    add_request_flags(flags, kInspect, request_);
  }

 private:
  int run_on(const ModelFile& model, ProgressBar& bar) override {
    const Inspection found = inspect(model, request_);
    print(bar, found, found.notices);
    return kDone;
  }
};

}  // namespace

int main(int argc, const char* const* argv) {
  turn_faults_into_messages();
  if (argc > 0) use_package_beside(argv[0]);
  CommandLine line("Converts models to Core ML and Core AI, and checks the result on any machine.",
                   "Exit status: 0 done; 1 the result differs from its source; 2 bad usage or bad "
                   "input; 3 valid, but not supported; 4 inconclusive.");
  std::map<std::string, std::unique_ptr<Subcommand>> commands;
  commands["convert"] = std::make_unique<Convert>(
      line.add_command("convert", "Convert a model",
                       {"pippin convert face.onnx -o Face.mlpackage --verify",
                        "pippin convert hf:timm/resnet18.a1_in1k --inputs photos",
                        "pippin convert vit --task auto --max-size 50MB"}));
  commands["run"] = std::make_unique<Run>(
      line.add_command("run", "Run a model",
                       {"pippin run Detector.mlpackage table.jpg -o table.png",
                        "pippin run Chat.mlpackage --prompt 'Name a fruit.'",
                        "pippin run Face.mlpackage --inputs x.npz -o y.npz"}));
  commands["verify"] = std::make_unique<Verify>(
      line.add_command("verify", "Compare a converted model with its source",
                       {"pippin verify face.onnx Face.mlpackage --inputs photos"}));
  commands["inspect"] = std::make_unique<Inspect>(line.add_command(
      "inspect", "Describe a model", {"pippin inspect face.onnx --target ios16 --values"}));

  const auto report = [&](int status, const std::string& message) {
    tell("pippin: " + message + "\n");
    for (const auto& [name, command] : commands) {
      if (command->wants_json()) std::fputs(error_json(status, message).c_str(), stdout);
    }
    return status;
  };
  try {
    const std::optional<std::string> name = line.parse(argc, argv);
    return name ? commands.at(*name)->run(*name) : kDone;
  } catch (const Error& error) {
    return report(error.kind() == Error::Kind::kBadInput ? kBadInput : kUnsupported, error.what());
  } catch (const Interrupted& interruption) {
    return report(kSignalled + interruption.signal, "interrupted");
  } catch (const std::filesystem::filesystem_error& error) {
    return report(kBadInput, error.what());
  } catch (const std::bad_alloc&) {
    return report(kUnsupported, "this machine does not have enough memory for the model");
  } catch (const std::exception& error) {
    return report(kBug, fmt::format("internal error, which is a bug in Pippin: {}", error.what()));
  }
}

}  // namespace pippin::cli
