#include "edits/app.h"

#include <algorithm>

#include "base/lists.h"
#include "base/option.h"
#include "data/distinct_labels.h"
#include "edits/image_form.h"
#include "edits/probe.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

using Role = Port::Role;

/// By the names in the source.
struct AppInterface {
  std::map<std::string, ImageForm> images;
  Tensor labels;
  std::string scores;
  std::string predicted;
};

Port as_image(Port port, const ImageForm& form) {
  port.role = form.role;
  port.info = {.meaning = Meaning::kImage, .origin = Origin::kSource, .framing = form.framing};
  port.type = Type(DType::kUInt8, form.image_shape(port.type.shape()));
  for (Shape& listed : port.shapes) listed = to_ints(form.image_shape(to_dims(listed)));
  return port;
}

Value as_scores(Value result, int64_t count) {
  if (result.produced_by<Quantize>() != nullptr) {
    result = result.builder().add(Dequantize{}, result, result.operand(1), result.operand(2));
  }
  return reshape(cast(result, DType::kFloat32), {floor_div(result.size(), count), count});
}

class AppRewriter : public Rewriter {
 public:
  AppRewriter(const AppInterface& app, Signature& signature)
      : Rewriter(folder()), app_(app), signature_(signature) {}

 private:
  Value visit_parameter(size_t index, Value old) override {
    Port& port = signature_.inputs[index];
    const auto form = app_.images.find(port.name);
    if (form == app_.images.end()) return Rewriter::visit_parameter(index, old);
    port = as_image(port, form->second);
    return form->second.to_tensor(builder().parameter(port.type, port.name), old.dtype());
  }

  Value visit_result(size_t index, Value value) override {
    builder().set_source(nullptr);
    Port& port = signature_.outputs[index];
    if (const auto form = app_.images.find(port.name); form != app_.images.end()) {
      port.role = form->second.role;
      port.info = {Meaning::kImage, Origin::kSource};
      value = form->second.to_pixels(value);
    } else if (app_.labels && (port.name == app_.scores || port.name == app_.predicted)) {
      port.role = port.name == app_.scores ? Role::kScores : Role::kLabel;
      port.info = {port.role == Role::kLabel ? Meaning::kLabel : Meaning::kScores, Origin::kSource};
      value = as_scores(value, app_.labels.size());
      if (port.role == Role::kLabel)
        value = gather_in_range(builder().constant(app_.labels), arg_max(value, 1), 0);
    }
    port.type = value.type();
    return value;
  }

  const AppInterface& app_;
  Signature& signature_;
};

const Port* find_port(const std::vector<Port>& ports, const std::string& name) {
  const auto found =
      std::find_if(ports.begin(), ports.end(), [&](const Port& port) { return port.name == name; });
  return found != ports.end() ? &*found : nullptr;
}

void apply(const AppInterface& app, Model& model) {
  if (app.labels) {
    const Port* scores = find_port(model.signature.outputs, app.scores);
    require(scores != nullptr, "the model has no output '{}'", app.scores);
    add_output(model, {app.predicted},
               model.graph.results[scores - model.signature.outputs.data()]);
    model.signature.labels = app.labels;
  }
  model.values.clear();
  tidy(model.graph);
  model.graph = AppRewriter(app, model.signature).run(model.graph);
}

std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

void choose_images(Model& model, const AppOptions& options, AppInterface& app) {
  const Signature& signature = model.signature;
  for (const std::string& name : options.images) {
    const Port* input = find_port(signature.inputs, name);
    const Port* port = input != nullptr ? input : find_port(signature.outputs, name);
    require(port != nullptr, "{}: there is no input or output '{}'; there are: {}", Option{"image"},
            name, join(names_of(chain(signature.inputs, signature.outputs))));
    require(port->role == Role::kArray, "{}: '{}' is a {} already", Option{"image"}, name,
            enum_name(port->role));
    if (app.images.contains(name)) continue;
    app.images[name] = choose_image_form(
        model, *port, input != nullptr ? input - signature.inputs.data() : -1, options);
    model.manifest.applied.images[name] = app.images[name];
  }
  const auto is_image = [&](const Port& port) {
    return port.is_image() || app.images.contains(port.name);
  };
  const bool has_image_input =
      std::any_of(signature.inputs.begin(), signature.inputs.end(), is_image);
  for (const auto& [name, settings] : options.image_settings) {
    require(
        !name.empty() || (has_image_input && !app.images.empty()),
        "a setting without a name is for image inputs, and {} names none; for an output, write {}",
        Option{"image"}, Option{"scale", "...", "NAME"});
    require(name.empty() || app.images.contains(name), "'{}' has an image's settings, but no {}",
            name, Option{"image", name});
  }
}

/// How many scores an output has for one example: its last size above 1.
Dim class_count(const Port& port) {
  Dims sizes = port.type.is_ranked() && is_number(port.type.dtype()) ? port.type.shape() : Dims();
  std::erase(sizes, 1);
  return sizes.empty() ? 1 : sizes.back();
}

void choose_labels(Model& model, const AppOptions& options, AppInterface& app) {
  require(!model.signature.labels, "{}: the model has labels already", Option{"labels"});
  app.labels = distinct_labels(options.labels, model.notices);
  std::vector<std::string> fitting;
  std::vector<std::string> counts;
  for (const Port& port : model.signature.outputs) {
    if (port.is_state()) continue;
    if (class_count(port) == app.labels.size()) fitting.push_back(port.name);
    counts.push_back(fmt::format("'{}' has {} scores", port.name, class_count(port)));
  }
  require(!fitting.empty(), "there are {} labels, but {}", app.labels.size(), join(counts));
  require(fitting.size() == 1, "the labels suit the outputs {}; keep one with {}", join(fitting),
          Option{"output"});
  app.scores = model.manifest.applied.scores = fitting.front();
  app.predicted = kPredictedName;
  require(!find_port(model.signature.outputs, app.predicted),
          "the model has an output '{}' already", app.predicted);
}

/// The output of whole numbers that the labels name, in a model that is no classifier. Otherwise
/// null.
Port* numbered_classes(Model& model, const AppOptions& options) {
  std::vector<Port>& outputs = model.signature.outputs;
  const auto is_made_by_step = [](const Port& port) {
    return port.info.origin == Origin::kSource &&
           (port.means(Meaning::kBoxes) || port.means(Meaning::kTokens));
  };
  if (options.preview != AppOptions::Preview::kSegmentation &&
      std::ranges::none_of(outputs, is_made_by_step))
    return nullptr;
  const auto found = std::ranges::find_if(outputs, [](const Port& port) {
    return port.type.is_ranked() && port.type.rank() >= 2 && is_integer(port.type.dtype());
  });
  return found != outputs.end() ? &*found : nullptr;
}

void name_classes(Port& classes, const Tensor& labels) {
  classes.info.labels = labels;
  if (classes.info.origin == Origin::kNone) classes.info.origin = Origin::kSource;
}

/// An output whose values stay near 1 would be black.
void require_visible_images(const Model& model, const AppInterface& app,
                            const AppOptions& options) {
  constexpr double kBrightestBlack = 2;
  const std::vector<Port>& outputs = model.signature.outputs;
  const auto is_unscaled = [&](const Port& port) {
    if (!app.images.contains(port.name)) return false;
    const auto given = options.image_settings.find(port.name);
    return given == options.image_settings.end() || !given->second.has_scaling();
  };
  if (std::ranges::none_of(outputs, is_unscaled)) return;
  const Intervals ranges = ranges_on_test_picture(model);
  for (size_t i = 0; i < ranges.size(); ++i) {
    const std::string& name = outputs[i].name;
    require(!is_unscaled(outputs[i]) || ranges[i].highest > kBrightestBlack ||
                !all_equal(app.images.at(name).normalisation.scale, 1),
            "output '{}' is black on a test picture, whose brightest pixel is {} of 255; give {} "
            "for values from 0 to 1, or {} to keep them",
            name, ranges[i].highest, Option{"scale", "255", name}, Option{"scale", "1", name});
  }
}

AppInterface recorded_interface(const Model& converted) {
  AppInterface app;
  const Applied& recorded = converted.manifest.applied;
  for (const Port& port : chain(converted.signature.inputs, converted.signature.outputs)) {
    if (port.role == Role::kLabel) app.predicted = port.name_in_source();
    const auto form = recorded.images.find(port.name_in_source());
    if (port.is_image() && form != recorded.images.end())
      app.images[form->first] = {form->second, port.role, port.info.framing};
  }
  if (!recorded.scores.empty()) {
    app.scores = recorded.scores;
    app.labels = converted.signature.labels;
  }
  return app;
}

}  // namespace

void name_prediction(Signature& signature, const std::string& name) {
  if (name.empty()) return;
  const auto label = std::ranges::find(signature.outputs, Role::kLabel, &Port::role);
  require(label != signature.outputs.end(), "{} is for a classifier; give {}",
          Option{"predicted-name"}, Option{"labels"});
  require(label->name == name || !find_port(chain(signature.inputs, signature.outputs), name),
          "{}: the name '{}' is taken", Option{"predicted-name"}, name);
  label->name = name;
}

AppOptions options_of_function(AppOptions options, const Model& model, const Module& module) {
  const auto is_elsewhere = [&](const std::string& name) {
    const auto has_port = [&](const Model& any) {
      return find_port(any.signature.inputs, name) || find_port(any.signature.outputs, name);
    };
    return !has_port(model) && std::ranges::any_of(module.functions, has_port);
  };
  if (std::erase_if(options.images, is_elsewhere) == 0) return options;
  const bool takes_image = std::ranges::any_of(options.images, [&](const std::string& name) {
    return find_port(model.signature.inputs, name) != nullptr;
  });
  std::erase_if(options.image_settings, [&](const auto& entry) {
    return entry.first.empty() ? !takes_image : is_elsewhere(entry.first);
  });
  return options;
}

void add_app_interface(Model& model, const AppOptions& options) {
  AppInterface app;
  choose_images(model, options, app);
  if (Port* classes = options.labels ? numbered_classes(model, options) : nullptr) {
    name_classes(*classes, options.labels);
  } else if (options.labels && options.preview != AppOptions::Preview::kSegmentation) {
    choose_labels(model, options, app);
  }
  if (!app.images.empty() || app.labels) apply(app, model);
  require_visible_images(model, app, options);
}

ModelFile with_interface_of(const ModelFile& source, const Model& converted) {
  const AppInterface recorded = recorded_interface(converted);
  if (recorded.images.empty() && !recorded.labels) return source;
  return source.read_through(
      [source, recorded, signature = converted.signature](ReadOptions options) {
        AppInterface app = recorded;
        const auto configure = options.configure;
        options.configure = [&](const Port& port) {
          const auto form = app.images.find(port.name);
          if (form == app.images.end() || port.is_image())
            return configure ? configure(port) : InputSetting{port.type};
          Port image =
              *std::find_if(signature.inputs.begin(), signature.inputs.end(),
                            [&](const Port& twin) { return twin.name_in_source() == port.name; });
          image.name = port.name;
          const Type chosen = configure ? configure(image).type : image.type;
          return InputSetting{Type(port.type.dtype(), form->second.tensor_shape(chosen.shape()))};
        };
        Model model = source.read(options);
        // A source that is a conversion itself has handed its records on.
        for (const Port& port : chain(model.signature.inputs, model.signature.outputs)) {
          if (port.is_image()) app.images.erase(port.name);
        }
        if (model.signature.labels) app.labels = {};

        apply(app, model);
        return model;
      });
}

}  // namespace pippin
