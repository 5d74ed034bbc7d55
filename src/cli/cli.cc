#include "cli/cli.h"

#include <filesystem>

#include "api/inspect.h"
#include "api/verify.h"
#include "base/lists.h"
#include "cli/app_flags.h"
#include "cli/flags.h"
#include "cli/profile.h"
#include "cli/step_flags.h"
#include "cli/terminal.h"
#include "data/sample_files.h"
#include "engines/engine.h"
#include "report/report.h"
#include "report/summary.h"

namespace pippin::cli {
namespace {

enum Status {
  kDone = 0,
  kNotVerified = 1,
  kBadInput = 2,
  kUnsupported = 3,
  kBug = 70,
  kSignalled = 128
};

/// What the commands have in common: the model, the form of the result, and sample inputs.
class Command {
 public:
  virtual ~Command() = default;
  virtual int run() = 0;
  bool wants_json() const { return json_; }

 protected:
  void add_model(Flags& flags, const std::string& name, const std::string& help) {
    flags.positional(name, model_, help);
    flags.toggle("--json", json_, "Print the result as JSON");
  }

  void add_inputs(Flags& flags, const std::string& purpose) {
    flags.text("--inputs", "X.npz", archive_,
               purpose + ", by name; or a folder of such files or of pictures");
    flags.pairs("--input", "NAME=FILE", files_, "One input, from an .npy file or a picture");
  }

  static void add_selection(Flags& flags, Selection& selection) {
    flags.pairs(
        "--shape", "NAME=SHAPE", selection.shapes,
        "An input's shape: fixed (1x3x224x224), with ranges (1x1..256), or a list (1x64,1x128)");
    flags.pairs("--dim", "NAME=SIZE", selection.dims,
                "A named dimension, in every input: 8 or 1..256");
    flags.pairs("--bind", "NAME=VALUE", selection.bindings,
                "Make an input a constant: numbers, or an .npy file");
    flags.list("--output", "NAME", selection.outputs,
               "Cut the graph: give this value as an output");
    flags.text("--signature", "NAME", selection.entry, "Which signature or function to take");
  }

  static void add_precision(Flags& flags, Precision& precision) {
    const auto take = [&precision](const std::string& word) { precision = precision_named(word); };
    flags.each("--precision", "P", take,
               "auto (the default): fp16 but where a run shows harm; fp16: without a run; or fp32");
  }

  static void add_verification(Flags& flags, VerifyOptions& options) {
    flags.number("--min-snr", "DB", options.min_snr,
                 "The least signal-to-noise ratio that passes, and that auto precision aims at");
    flags.text("--engine", "NAME", options.engine,
               "What runs the converted model: pippin, or on a Mac coreml");
  }

  /// Each --input goes into every sample.
  std::vector<Arrays> samples() const {
    const auto only_input = [this] {
      const std::vector<Port> inputs = ModelFile(model_).read({}).signature.inputs;
      require(inputs.size() == 1, "a folder of pictures suits a model with one input");
      return inputs.front().name;
    };
    std::vector<std::string> notices;
    std::vector<Arrays> all = archive_.empty() ? std::vector<Arrays>(files_.empty() ? 0 : 1)
                                               : load_samples(archive_, only_input, notices);
    for (const std::string& notice : notices) fmt::print(stderr, "note: {}\n", notice);
    for (Arrays& arrays : all) {
      for (const auto& [name, path] : files_) {
        std::erase_if(arrays, [&name = name](const Array& array) { return array.name == name; });
        arrays.push_back(load_input(name, path));
      }
    }
    return all;
  }

  template <class Result>
  void print(const Result& result, const std::vector<std::string>& notices) const {
    for (const std::string& notice : notices) fmt::print(stderr, "note: {}\n", notice);
    fmt::print("{}", json_ ? to_json(result) : to_text(result));
  }

  static int verdict(const Verification& verification) {
    if (verification.passed()) return kDone;
    std::fflush(stdout);
    fmt::print(stderr, "pippin: verification failed\n");
    return kNotVerified;
  }

  std::string model_;

 private:
  bool json_ = false;
  std::string archive_;
  std::map<std::string, std::string> files_;
};

class Convert : public Command {
 public:
  explicit Convert(Flags flags) {
    add_model(flags, "MODEL", "The model to convert");
    flags.text("-o", "OUT", options_.output,
               "Where to write. By default MODEL's name with .mlpackage");
    flags.text("--target", "T", options_.target,
               "ios11.2, ios12 ... ios18, ios26 or a macOS name. By default the oldest that suits, "
               "from ios16 for a package and from ios13 for a .mlmodel");
    add_precision(flags, options_.precision);
    add_selection(flags, options_.selection);
    flags.pairs("--rename", "OLD=NEW", options_.renames, "Rename an input or output");
    flags.text("--weights", "FORM", options_.weights,
               "Compress the weights: int8, int4, or palette2, 4, 6 or 8");
    flags.whole("--state", "POSITIONS", options_.state,
                "Keep a key-value cache as state of this capacity");
    flags.text("--report", "FILE.html", options_.report,
               "Verify, and write a page on accuracy, weights and placement");
    add_step_flags(flags, options_);
    add_app_flags(flags, options_.app);
    flags.toggle("--reexport", options_.reexport,
                 "Send ONNX through the passes even where the output is ONNX");
    flags.toggle("--verify", options_.verify, "Run the source and the result, and compare them");
    add_inputs(flags, "Sample inputs");
    add_verification(flags, options_.verification);
    flags.text("--author", "TEXT", options_.metadata.author, "Metadata, in place of the source's");
    flags.text("--license", "TEXT", options_.metadata.license, "Likewise");
    flags.text("--description", "TEXT", options_.metadata.description, "Likewise");
    flags.text("--model-version", "TEXT", options_.metadata.version, "Likewise");
  }

  int run() override {
    const ModelFile source(model_);
    if (options_.output.empty())
      options_.output = std::filesystem::path(model_).stem().string() + ".mlpackage";
    options_.verification.samples = samples();
    ProgressBar bar;
    options_.progress = bar.reporter();
    const Conversion done = convert(source, options_);
    bar.clear();
    print(done, done.verification ? chain(done.notices, done.verification->notices) : done.notices);
    return done.verification ? verdict(*done.verification) : kDone;
  }

 private:
  ConvertOptions options_;
};

class Run : public Command {
 public:
  explicit Run(Flags flags) {
    add_model(flags, "MODEL", "The model to run");
    add_inputs(flags, "The inputs (of several, the last one's outputs are given)");
    flags.text("-o", "Y.npz", output_, "Where to save the outputs, or a .png for an image");
    flags.list("--output", "NAME", options_.outputs,
               "Give this value in place of the model's outputs");
    flags.text("--signature", "NAME", options_.entry, "Which signature or function to run");
    flags.text("--engine", "NAME", options_.name, "pippin, or on a Mac coreml");
    profile_.add_flags(flags);
  }

  int run() override {
    ProgressBar bar;
    options_.hooks.progress = bar.reporter();
    profile_.watch(options_.hooks);
    const ModelFile model(model_);
    const std::unique_ptr<Engine> engine = open_engine(model, options_);
    std::vector<Arrays> steps = samples();
    if (steps.empty()) steps.emplace_back();
    Arrays outputs;
    for (const Arrays& step : steps) outputs = engine->predict(step);
    const std::string timings = profile_.measure(*engine, steps.back());
    bar.clear();
    fmt::print(stderr, "{}", timings);
    const std::string told = present_outputs(model, outputs, output_);
    print(outputs, {});
    if (!wants_json()) fmt::print("{}", told);
    return kDone;
  }

 private:
  EngineOptions options_;
  Profile profile_;
  std::string output_;
};

class Verify : public Command {
 public:
  explicit Verify(Flags flags) {
    add_model(flags, "SOURCE", "The original model");
    flags.positional("CONVERTED", converted_, "The model made from it");
    add_inputs(flags, "Inputs in place of seeded ones");
    add_verification(flags, options_);
    flags.pairs("--bind", "NAME=VALUE", options_.bindings,
                "An input that was made a constant from a file");
    flags.text("--signature", "NAME", options_.entry,
               "Which of the source's signatures was converted");
    flags.text("--report", "FILE.html", report_, "Write a page with the error by layer");
  }

  int run() override {
    options_.samples = samples();
    ProgressBar bar;
    options_.progress = bar.reporter();
    options_.by_layer = !report_.empty();
    const Verification done = verify(ModelFile(model_), ModelFile(converted_), options_);
    if (!report_.empty()) write_report(report_, ModelFile(converted_), done);
    bar.clear();
    print(done, done.notices);
    return verdict(done);
  }

 private:
  VerifyOptions options_;
  std::string converted_;
  std::string report_;
};

class Inspect : public Command {
 public:
  explicit Inspect(Flags flags) {
    add_model(flags, "MODEL", "The model to describe");
    flags.text("--target", "T", options_.target,
               "Tell what would stop a conversion for this target");
    add_precision(flags, options_.precision);
    add_selection(flags, options_.selection);
    flags.toggle("--values", options_.values, "List the type of every value");
    flags.text("--graph", "FILE", options_.drawing,
               "Draw the graph, as .dot or (with Graphviz) .svg");
    flags.toggle("--ir", options_.text, "Print the graph in Pippin's text form");
    flags.toggle("--optimized", options_.optimised,
                 "Draw or print the graph as it is after the passes");
  }

  int run() override {
    const Inspection found = inspect(ModelFile(model_), options_);
    print(found, found.notices);
    return kDone;
  }

 private:
  InspectOptions options_;
};

}  // namespace

int main(int argc, const char* const* argv) {
  CommandLine line("Converts models to Core ML, and checks the result on any machine.",
                   "Exit status: 0 done; 1 verification failed; 2 bad usage or bad input; 3 valid, "
                   "but not supported.");
  std::map<std::string, std::unique_ptr<Command>> commands;
  commands["convert"] = std::make_unique<Convert>(line.add_command(
      "convert", "Convert a model", "pippin convert face.onnx -o Face.mlpackage --verify"));
  commands["run"] = std::make_unique<Run>(
      line.add_command("run", "Run a model", "pippin run Face.mlpackage --inputs x.npz -o y.npz"));
  commands["verify"] = std::make_unique<Verify>(
      line.add_command("verify", "Compare a converted model with its source",
                       "pippin verify face.onnx Face.mlpackage"));
  commands["inspect"] = std::make_unique<Inspect>(line.add_command(
      "inspect", "Describe a model", "pippin inspect face.onnx --target ios16 --values"));

  const auto report = [&](int status, const std::string& message) {
    fmt::print(stderr, "pippin: {}\n", message);
    for (const auto& [name, command] : commands) {
      if (command->wants_json()) fmt::print("{}", error_json(status, message));
    }
    return status;
  };
  try {
    const std::optional<std::string> name = line.parse(argc, argv);
    return name ? commands.at(*name)->run() : kDone;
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
