// pippin._core: the C++ library as it is. The Python package makes it pleasant.
#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "pippin/backend.h"

namespace {

namespace nb = nanobind;
using namespace pippin;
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

/// Now and then takes the interpreter's lock, to let Ctrl-C through and to tell `listener`.
Progress interruptible(const Progress& listener) {
  using Clock = std::chrono::steady_clock;
  return [listener, next = Clock::now()](const std::string& stage, double done) mutable {
    if (Clock::now() < next) return;
    next = Clock::now() + std::chrono::milliseconds(50);
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (listener) listener(stage, done);
  };
}

void bind_errors(nb::module_& m) {
  const nb::exception<Error> error(m, "Error");
  static const nb::handle bad_input = nb::exception<BadInput>(m, "BadInputError", error).release();
  static const nb::handle unsupported =
      nb::exception<Unsupported>(m, "UnsupportedError", error).release();
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const BadInput& cause) {
      PyErr_SetObject(bad_input.ptr(), lenient(cause.what()).ptr());
    } catch (const Unsupported& cause) {
      PyErr_SetObject(unsupported.ptr(), lenient(cause.what()).ptr());
    }
  });
}

void bind_data(nb::module_& m) {
  const auto get_bytes = [](const Array& array) {
    return nb::bytearray(array.bytes.data(), array.bytes.size());
  };
  const auto set_bytes = [](Array& array, const nb::bytes& bytes) {
    const auto* first = static_cast<const std::byte*>(bytes.data());
    array.bytes.assign(first, first + bytes.size());
  };
  nb::class_<Array>(m, "Array")
      .def(nb::init())
      .def_rw("name", &Array::name)
      .def_rw("dtype", &Array::dtype)
      .def_rw("shape", &Array::shape)
      .def_prop_rw("data", get_bytes, set_bytes)
      .def_rw("strings", &Array::strings)
      .def_rw("is_picture", &Array::is_picture);
  nb::class_<Result>(m, "Result")
      .def_ro("ok", &Result::ok)
      .def_prop_ro("text", [](const Result& result) { return lenient(result.text); })
      .def_ro("json", &Result::json);
}

void bind_options(nb::module_& m) {
  nb::class_<Selection>(m, "Selection")
      .def_rw("shapes", &Selection::shapes)
      .def_rw("dims", &Selection::dims)
      .def_rw("bind", &Selection::bind)
      .def_rw("outputs", &Selection::outputs)
      .def_rw("signature", &Selection::signature);
  nb::class_<Images>(m, "Images")
      .def_rw("names", &Images::names)
      .def_rw("color", &Images::color)
      .def_rw("layout", &Images::layout)
      .def_rw("scale", &Images::scale)
      .def_rw("bias", &Images::bias)
      .def_rw("mean", &Images::mean)
      .def_rw("std", &Images::std);
  nb::class_<Check>(m, "Check")
      .def_rw("samples", &Check::samples)
      .def_rw("min_snr", &Check::min_snr, nb::arg().none())
      .def_rw("engine", &Check::engine)
      .def_rw("report", &Check::report);
  using C = ConvertOptions;
  nb::class_<C>(m, "ConvertOptions")
      .def(nb::init())
      .def_rw("target", &C::target)
      .def_rw("precision", &C::precision)
      .def_rw("weights", &C::weights)
      .def_rw("selection", &C::selection)
      .def_rw("rename", &C::rename)
      .def_rw("state", &C::state, nb::arg().none())
      .def_rw("images", &C::images)
      .def_rw("labels", &C::labels)
      .def_rw("predicted_name", &C::predicted_name)
      .def_rw("detector", &C::detector)
      .def_rw("regressor", &C::regressor)
      .def_rw("custom_layers", &C::custom_layers)
      .def_rw("axes", &C::axes)
      .def_rw("pre", &C::pre)
      .def_rw("post", &C::post)
      .def_rw("pipeline", &C::pipeline)
      .def_rw("opset", &C::opset, nb::arg().none())
      .def_rw("reexport", &C::reexport)
      .def_rw("author", &C::author)
      .def_rw("license", &C::license)
      .def_rw("description", &C::description)
      .def_rw("model_version", &C::model_version)
      .def_rw("verify", &C::verify)
      .def_rw("check", &C::check);
  nb::class_<VerifyOptions>(m, "VerifyOptions")
      .def(nb::init())
      .def_rw("check", &VerifyOptions::check)
      .def_rw("bind", &VerifyOptions::bind)
      .def_rw("signature", &VerifyOptions::signature);
  using I = InspectOptions;
  nb::class_<I>(m, "InspectOptions")
      .def(nb::init())
      .def_rw("target", &I::target)
      .def_rw("precision", &I::precision)
      .def_rw("selection", &I::selection)
      .def_rw("values", &I::values)
      .def_rw("ir", &I::ir)
      .def_rw("optimized", &I::optimized)
      .def_rw("graph", &I::graph);
}

template <class Options, Result (*kCommand)(const std::string&, const std::string&, const Options&)>
Result with_progress(const std::string& first, const std::string& second, Options options,
                     const std::optional<Progress>& listener) {
  options.progress = interruptible(listener.value_or(nullptr));
  const nb::gil_scoped_release unlocked;
  return kCommand(first, second, options);
}

void bind_commands(nb::module_& m) {
  m.def("version", version);
  m.def("convert", with_progress<ConvertOptions, convert>, nb::arg(), nb::arg(), nb::arg(),
        nb::arg().none());
  m.def("verify", with_progress<VerifyOptions, verify>, nb::arg(), nb::arg(), nb::arg(),
        nb::arg().none());
  m.def("inspect", inspect, Unlocked());
  const auto load = [](Model* model, const std::string& path,
                       const std::vector<std::string>& outputs, const std::string& signature,
                       const std::string& engine) {
    new (model) Model(path, {outputs, signature, engine, interruptible({})});
  };
  nb::class_<Model>(m, "Model")
      .def("__init__", load, Unlocked())
      .def("predict", &Model::predict, Unlocked())
      .def("reset", &Model::reset, Unlocked());
}

void bind_backend(nb::module_& m) {
  m.def("supports_device", backend::supports_device);
  m.def("supports_op", backend::supports_op);
  const auto convert_node = [](backend::NodeConverter& converter, const nb::bytes& node,
                               int64_t opset, const Arrays& known) {
    const backend::Caffe2Ops made = converter.convert_node(text_of(node), opset, known);
    return nb::make_tuple(byte_strings(made.init_ops), byte_strings(made.ops),
                          made.interface_blobs);
  };
  nb::class_<backend::NodeConverter>(m, "NodeConverter")
      .def(nb::init())
      .def("convert_node", convert_node);
}

}  // namespace

NB_MODULE(_core, m) {
  bind_errors(m);
  bind_data(m);
  bind_options(m);
  bind_commands(m);
  bind_backend(m);
}
