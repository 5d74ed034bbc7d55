#include "api/convert.h"
#include "api/inspect.h"
#include "api/options.h"
#include "api/verify.h"
#include "library/bridge.h"
#include "report/summary.h"

namespace pippin {
namespace {

Tensor bounds_of(const std::vector<std::vector<v1::Size>>& shapes) {
  require(!shapes.empty(), "expected at least one shape");
  Ints bounds;
  for (const std::vector<v1::Size>& shape : shapes) {
    require(shape.size() == shapes[0].size(), "a list takes fixed shapes of one rank");
    for (const v1::Size& size : shape) bounds.insert(bounds.end(), {size.lowest, size.highest});
  }
  return Tensor::of({std::ssize(shapes), std::ssize(shapes[0]), 2}, bounds);
}

std::vector<v1::Feature> features_of(const std::vector<Port>& ports) {
  std::vector<v1::Feature> features;
  for (const Port& port : ports) {
    if (port.is_state()) continue;
    v1::Feature& feature = features.emplace_back(
        v1::Feature{port.name, port.name_in_source(), enum_name(port.info.meaning)});
    if (port.type.is_tensor()) feature.dtype = to_string(port.type.dtype());
    for (const Dim& size : port.type.is_ranked() ? port.type.shape() : Dims())
      feature.shape.emplace_back(size.lowest(), size.highest());
  }
  return features;
}

template <class Done>
v1::Outcome outcome_of(bool ok, const Done& done, const Verification* accuracy) {
  v1::Outcome outcome{ok, to_text(done), to_json(done), done.notices.texts()};
  if (accuracy != nullptr) {
    outcome.agreement = static_cast<v1::Agreement>(accuracy->status());
    outcome.snr = accuracy->worst_snr();
  }
  if constexpr (requires { done.signature; }) {
    outcome.inputs = features_of(done.signature.inputs);
    outcome.outputs = features_of(done.signature.outputs);
    if (done.placement) outcome.neural_engine_share = done.placement->able_share;
  }
  return outcome;
}

}  // namespace

std::string v1::version() { return PIPPIN_VERSION; }

struct v1::Request::Parts {
  pippin::Request request;

  /// `value` is called here, so that its errors too become public ones.
  template <class Make>
  void set(const std::string& option, const std::string& key, const Make& value) {
    with_public_errors([&] { set_option(request, option, {key, value()}); });
  }
};

v1::Request::Request() : parts_(std::make_unique<Parts>()) {}
v1::Request::Request(Request&& other) noexcept = default;
v1::Request& v1::Request::operator=(Request&& other) noexcept = default;
v1::Request::~Request() = default;

v1::Request& v1::Request::set(const std::string& option, const std::string& text,
                              const std::string& key) {
  parts_->set(option, key, [&] { return text; });
  return *this;
}

v1::Request& v1::Request::set_numbers(const std::string& option, const std::vector<double>& numbers,
                                      const std::string& key) {
  parts_->set(option, key, [&] { return Tensor::vector(numbers); });
  return *this;
}

v1::Request& v1::Request::set_array(const std::string& option, const Array& array) {
  parts_->set(option, array.name, [&] { return to_tensor(array); });
  return *this;
}

v1::Request& v1::Request::precision(Precision precision) {
  if (precision == Precision::kAuto) return set("precision", "auto");
  return set("precision", precision == Precision::kFp16 ? "fp16" : "fp32");
}

v1::Request& v1::Request::shapes(const std::string& input,
                                 const std::vector<std::vector<Size>>& shapes) {
  parts_->set("shape", input, [&] { return bounds_of(shapes); });
  return *this;
}

v1::Request& v1::Request::dim(const std::string& name, const std::vector<Size>& sizes) {
  std::vector<std::vector<Size>> shapes;
  shapes.reserve(sizes.size());
  for (const Size& size : sizes) shapes.push_back({size});
  parts_->set("dim", name, [&] { return bounds_of(shapes); });
  return *this;
}

v1::Request& v1::Request::samples(const std::vector<Arrays>& samples) {
  parts_->set("inputs", "", [&] {
    std::vector<pippin::Arrays> own;
    own.reserve(samples.size());
    for (const Arrays& sample : samples) own.push_back(from_public(sample));
    return own;
  });
  return *this;
}

v1::Request& v1::Request::progress(const Progress& progress) {
  parts_->request.progress = from_public(progress);
  return *this;
}

v1::Outcome v1::Request::convert(const std::string& source, const std::string& output) const {
  return with_public_errors([&] {
    pippin::Request request = parts_->request;
    request.target.path = output;
    const Conversion done = pippin::convert(ModelFile(source), request);
    return outcome_of(done.status() == Status::kAgrees, done,
                      done.verification ? &*done.verification : nullptr);
  });
}

v1::Outcome v1::Request::verify(const std::string& source, const std::string& converted) const {
  return with_public_errors([&] {
    const Verification done =
        pippin::verify(ModelFile(source), ModelFile(converted), parts_->request);
    return outcome_of(done.status() == Status::kAgrees, done, &done);
  });
}

v1::Outcome v1::Request::inspect(const std::string& model) const {
  return with_public_errors([&] {
    const Inspection found = pippin::inspect(ModelFile(model), parts_->request);
    return outcome_of(found.obstacles.empty(), found, nullptr);
  });
}

}  // namespace pippin
