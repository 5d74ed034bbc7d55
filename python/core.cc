// pippin._core: requests, sources and engines as they are. The Python package makes them pleasant.
#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <utility>

#include "api/convert.h"
#include "api/inspect.h"
#include "api/options.h"
#include "api/verify.h"
#include "base/option.h"
#include "base/output.h"
#include "base/strings.h"
#include "base/words.h"
#include "data/labels.h"
#include "data/sample_files.h"
#include "decoders/generation/conversation.h"
#include "decoders/generation/tokenizer.h"
#include "engines/host.h"
#include "engines/loaded_model.h"
#include "library/bridge.h"
#include "pippin/backend.h"
#include "report/summary.h"
#include "results/drawing.h"
#include "results/sample_run.h"
#include "targets/coreml/program/placement.h"

namespace pippin {
namespace {

namespace nb = nanobind;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

nb::list byte_strings(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(bytes_of(text));
  return list;
}

/// Names come from files, and need not be valid UTF-8.
nb::str lenient(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

/// As in shapes={"x": "1x3"}.
std::string as_keyword(const Option& option) {
  static const std::map<std::string_view, std::string> special{
      {"shape", "shapes"},      {"role", "roles"},          {"dim", "dims"},
      {"output", "outputs"},    {"image", "images"},        {"input", "inputs"},
      {"color", "Image.color"}, {"layout", "Image.layout"}, {"scale", "Image.scale"},
      {"bias", "Image.bias"},   {"mean", "Image.mean"},     {"std", "Image.std"}};
  const std::string keyword = special.contains(option.name)
                                  ? special.at(option.name)
                                  : join(split_text(option.name, "-"), "_");
  if (!option.key.empty())
    return fmt::format(R"({}={{"{}": "{}"}})", keyword, option.key, option.value);
  if (option.value.empty()) return fmt::format("`{}`", keyword);
  if (option.name == "image") return fmt::format(R"(images={{"{}": Image()}})", option.value);
  return fmt::format(R"({}="{}")", keyword, option.value);
}

/// Now and then takes the interpreter's lock, to let Ctrl-C through and to tell `listener`.
Progress interruptible(const v1::Progress& listener) {
  using Clock = std::chrono::steady_clock;
  return [listener, next = Clock::now()](std::string_view stage, double done) mutable {
    if (Clock::now() < next) return;
    next = Clock::now() + std::chrono::milliseconds(50);
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (listener) listener(std::string(stage), done);
  };
}

void bind_errors(nb::module_& m) {
  const nb::exception<v1::Error> error(m, "Error");
  static const nb::handle bad_input =
      nb::exception<v1::BadInput>(m, "BadInputError", error).release();
  static const nb::handle unsupported =
      nb::exception<v1::Unsupported>(m, "UnsupportedError", error).release();
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      with_public_errors([&] { std::rethrow_exception(thrown); });
    } catch (const v1::BadInput& cause) {
      PyErr_SetObject(bad_input.ptr(), lenient(printable(cause.what())).ptr());
    } catch (const v1::Unsupported& cause) {
      PyErr_SetObject(unsupported.ptr(), lenient(printable(cause.what())).ptr());
    }
  });
}

void bind_data(nb::module_& m) {
  const auto get_bytes = [](const v1::Array& array) {
    return nb::bytearray(array.bytes.data(), array.bytes.size());
  };
  const auto set_bytes = [](v1::Array& array, const nb::bytes& bytes) {
    const auto* first = static_cast<const std::byte*>(bytes.data());
    array.bytes.assign(first, first + bytes.size());
  };
  nb::class_<v1::Array>(m, "Array")
      .def(nb::init())
      .def_rw("name", &v1::Array::name)
      .def_rw("dtype", &v1::Array::dtype)
      .def_rw("shape", &v1::Array::shape)
      .def_prop_rw("data", get_bytes, set_bytes)
      .def_rw("strings", &v1::Array::strings)
      .def_rw("is_picture", &v1::Array::is_picture);
  m.def("load_labels", [](const std::string& path) {
    Notices unread;
    return load_labels(path, unread);
  });
}

void bind_request(nb::module_& m) {
  const auto set_text = [](Request& request, const std::string& option, const std::string& key,
                           const std::string& text) {
    set_option(request, option, {key, text});
  };
  const auto set_array = [](Request& request, const std::string& option, const v1::Array& array) {
    set_option(request, option, {array.name, to_tensor(array)});
  };
  const auto set_samples = [](Request& request, const std::vector<v1::Arrays>& samples) {
    std::vector<Arrays> own;
    own.reserve(samples.size());
    for (const v1::Arrays& sample : samples) own.push_back(from_public(sample));
    set_option(request, "inputs", {"", own});
  };
  using Predict = std::function<v1::Arrays(const std::string&, const v1::Arrays&)>;
  const auto set_original = [](Request& request, const std::string& name, const Predict& predict,
                               const std::function<std::string()>& locate_fault) {
    const auto call = [name, predict](const std::string& function, const Arrays& inputs) {
      const nb::gil_scoped_acquire lock;
      try {
        return from_public(predict(function, to_public(inputs)));
      } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_Exception)) throw;
        fail("{} failed: {}", name, nb::str(error.value()).c_str());
      }
    };
    request.check.original = Original{name, call, locate_fault};
  };
  nb::class_<Request>(m, "Request")
      .def(nb::init())
      .def("set_text", set_text)
      .def("set_array", set_array)
      .def("set_samples", set_samples)
      .def("set_original", set_original);
  m.def("options", [] {
    nb::list rows;
    for (const OptionGroup& group : option_groups()) {
      for (const OptionRow& row : group.rows) {
        rows.append(nb::make_tuple(
            std::string(group.title), std::string(row.name), std::string(row.form), row.commands,
            row.needs <= kEdits ? "" : extensions_with(row.needs), std::string(row.help)));
      }
    }
    return rows;
  });
  m.def("has_option", [](const std::string& name) { return find_option(name) != nullptr; });
}

void bind_source(nb::module_& m) {
  const auto open = [](const std::string& path, bool is_kept) {
    return ModelFile(path, is_kept ? FileSet::Keep::kCopied : FileSet::Keep::kMapped);
  };
  nb::class_<ModelFile>(m, "Source")
      .def_static("open", open)
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) { return ModelFile::from_bytes(text_of(bytes)); });
}

/// Runs a command without the interpreter's lock, and gives its text and its JSON.
template <class Work>
nb::tuple told(Request request, const v1::Progress& listener, const Work& work) {
  request.progress = interruptible(listener);
  const auto done = [&] {
    const nb::gil_scoped_release unlocked;
    return work(request);
  }();
  return nb::make_tuple(lenient(printable(to_text(done))), to_json(done));
}

void bind_commands(nb::module_& m) {
  m.def("version", v1::version);
  m.def("convert", [](const ModelFile& source, const std::string& output, Request request,
                      const v1::Progress& listener) {
    request.target.path = output;
    return told(request, listener, [&](const Request& own) { return convert(source, own); });
  });
  m.def("verify", [](const ModelFile& source, const ModelFile& converted, const Request& request,
                     const v1::Progress& listener) {
    return told(request, listener,
                [&](const Request& own) { return verify(source, converted, own); });
  });
  m.def("inspect",
        [](const ModelFile& model, const Request& request, const v1::Progress& listener) {
          return told(request, listener, [&](const Request& own) { return inspect(model, own); });
        });
}

void bind_runner(nb::module_& m) {
  const auto open = [](LoadedModel* model, const ModelFile& file, const Request& request) {
    new (model)
        LoadedModel(whole_source(file, {}, request.edits), {.name = request.check.engine,
                                                            .entry = request.selection.entry,
                                                            .outputs = request.selection.outputs,
                                                            .hooks = {interruptible({})}});
  };
  const auto predict = [](LoadedModel& model, const v1::Arrays& inputs,
                          const std::string& function) {
    const StringScope strings;
    return to_public(model.predict(from_public(inputs), function));
  };
  nb::class_<LoadedModel>(m, "Runner")
      .def("__init__", open)
      .def("predict", predict, Unlocked())
      .def("reset", &LoadedModel::reset, Unlocked());
}

/// The findings as JSON, the outputs, the maps at the picture's size, and the notices.
std::tuple<std::string, v1::Arrays, v1::Arrays, std::vector<std::string>> run_media(
    LoadedModel& model, const Model& interface, const Arrays& sample, const std::string& saved) {
  const StringScope strings;
  if (std::ranges::any_of(sample, &Array::sample_rate)) model.reset();
  Notices notices;
  const auto predict = [&](const Arrays& inputs) { return model.predict(inputs); };
  const results::SampleResult run = results::run_sample(sample, interface, predict, notices);
  if (extension_of(saved) == ".wav") {
    results::save_sound(saved, run, interface);
  } else if (!saved.empty()) {
    require(extension_of(saved) == ".png", "cannot write {}: it is no .png or .wav", saved);
    require(results::can_be_drawn(run.findings), "the model's result cannot be drawn");
    results::save_drawing(saved, run.picture, run.findings);
  }
  return {results::to_json(run.findings), to_public(run.outputs),
          to_public(results::maps_on_picture(run.findings)), notices.texts()};
}

/// nanobind would try to copy a Model.
struct Interface {
  std::unique_ptr<const Model> model;
};

void bind_results(nb::module_& m) {
  const auto open = [](Interface* interface, const ModelFile& file, const Request& request) {
    const ModelFile whole =
        request.edits.carried.empty() ? file : whole_source(file, {}, request.edits);
    new (interface) Interface{
        std::make_unique<const Model>(results::interface_of(whole, request.selection.entry, {}))};
  };
  const auto run_file = [](const Interface& interface, LoadedModel& model, const std::string& path,
                           const std::string& saved) {
    if (!saved.empty()) require_writable(saved, {path});
    return run_media(model, *interface.model, load_sample(path), saved);
  };
  const auto run_picture = [](const Interface& interface, LoadedModel& model,
                              const v1::Array& picture, const std::string& saved) {
    return run_media(model, *interface.model, from_public({picture}), saved);
  };
  nb::class_<Interface>(m, "Interface")
      .def("__init__", open)
      .def("run_file", run_file, Unlocked())
      .def("run_picture", run_picture, Unlocked());
}

void bind_generation(nb::module_& m) {
  using Real = std::optional<double>;
  using Whole = std::optional<int64_t>;
  nb::class_<Sampling>(m, "Sampling")
      .def(nb::init<Real, Whole, Real, Whole>(), nb::arg("temperature") = nb::none(),
           nb::arg("top_k") = nb::none(), nb::arg("top_p") = nb::none(),
           nb::arg("seed") = nb::none());
  const auto open = [](Conversation* self, LoadedModel& model, const v1::Arrays& encoder_inputs) {
    const nb::gil_scoped_release unlocked;
    new (self) Conversation(model, from_public(encoder_inputs));
  };
  const auto start = [](Conversation& conversation, const Ints& prompt, Whole max_tokens,
                        const std::optional<Ints>& stop, const Sampling& sampling) {
    conversation.start({prompt, max_tokens, stop, sampling});
  };
  nb::class_<Conversation>(m, "Conversation")
      .def("__init__", open, nb::keep_alive<1, 2>())
      .def("start", start, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("next", &Conversation::next, Unlocked())
      .def("ending", [](const Conversation& own) { return std::string(enum_name(own.ending())); });
  m.def("tokenizer_folder", tokenizer_folder);
}

void bind_devices(nb::module_& m) {
  m.def("set_host_command",
        [](const std::vector<std::string>& words) { return std::exchange(host_command(), words); });
  m.def("likely_off_neural_engine", [](const std::string& package, const std::string& function) {
    nb::dict reasons;
    for (const Obstacle& op : estimate_placement(package, function).off)
      reasons[lenient(op.node)] = lenient(op.reason);
    return reasons;
  });
}

void bind_backend(nb::module_& m) {
  m.def("supports_device", v1::backend::supports_device);
  m.def("supports_op", v1::backend::supports_op);
  const auto convert_node = [](v1::backend::NodeConverter& converter, const nb::bytes& node,
                               int64_t opset, const v1::Arrays& known) {
    const v1::backend::Caffe2Ops made = converter.convert_node(text_of(node), opset, known);
    return nb::make_tuple(byte_strings(made.init_ops), byte_strings(made.ops),
                          made.interface_blobs);
  };
  nb::class_<v1::backend::NodeConverter>(m, "NodeConverter")
      .def(nb::init())
      .def("convert_node", convert_node);
}

}  // namespace
}  // namespace pippin

NB_MODULE(_core, m) {
  nanobind::set_leak_warnings(false);  // A daemon thread may hold a model to the end.
  pippin::spell_options_with(pippin::as_keyword);
  pippin::bind_errors(m);
  pippin::bind_data(m);
  pippin::bind_request(m);
  pippin::bind_source(m);
  pippin::bind_commands(m);
  pippin::bind_runner(m);
  pippin::bind_results(m);
  pippin::bind_generation(m);
  pippin::bind_devices(m);
  pippin::bind_backend(m);
}
