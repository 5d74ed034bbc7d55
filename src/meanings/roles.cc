#include "meanings/roles.h"

#include <charconv>

#include "base/lists.h"
#include "base/option.h"
#include "base/words.h"
#include "meanings/declarations.h"
#include "meanings/inference.h"

namespace pippin {
namespace {

void apply_roles(const Roles& roles, std::vector<Port>& ports) {
  for (Port& port : ports) {
    const auto role = roles.find(port.name);
    if (role == roles.end()) continue;
    const PortInfo& given = role->second;
    if (given.origin != Origin::kNone) {
      port.info.meaning = given.meaning;
      port.info.origin = given.origin;
      port.info.sample_rate = given.sample_rate;
    }
    if (given.range_origin != Origin::kNone) {
      port.info.range = given.range;
      port.info.range_origin = given.range_origin;
    }
  }
}

std::string_view evidence_of(Origin origin) {
  switch (origin) {
    case Origin::kAssumed: return " (assumed)";
    case Origin::kName: return " (guessed from its name)";
    case Origin::kUser: return " (as you said)";
    default: return "";
  }
}

}  // namespace

void set_role(PortInfo& info, const std::string& text) {
  const std::vector<std::string> parts = split_text(lower_case(text), ":");
  const std::vector<std::string>& names = enum_names<Meaning>();
  const auto found = std::ranges::find(names, parts.front());
  require(found != names.end(), "a meaning is one of {}, not '{}'", join(names), parts.front());
  info.meaning = static_cast<Meaning>(found - names.begin());
  info.origin = Origin::kUser;
  require(info.meaning != Meaning::kCache && info.meaning != Meaning::kPastLength &&
              info.meaning != Meaning::kNewLength,
          "a cache is known by what the graph does with it, and {} makes its length",
          Option{"state"});
  if (parts.size() == 1) return;

  constexpr int64_t kHighestRate = 768'000;
  const std::string& rate = parts.back();
  const char* end = std::from_chars(rate.data(), rate.data() + rate.size(), info.sample_rate).ptr;
  require(info.meaning == Meaning::kSound && parts.size() == 2 &&
              end == rate.data() + rate.size() && 0 < info.sample_rate &&
              info.sample_rate <= kHighestRate,
          "only sound takes a number, its rate in hertz, as in sound:16000");
}

ModelFile with_meanings(const ModelFile& source, const Roles& roles) {
  return source.described_by([roles, declared = Declarations(source)](Model& model) {
    apply_roles(roles, model.signature.inputs);
    apply_roles(roles, model.signature.outputs);
    infer_input_meanings(model);
    declared.apply(model);
    infer_output_meanings(model);
    declared.apply_to_outputs(model);
  });
}

void require_ports_of(const Roles& roles, const std::vector<Signature>& functions) {
  for (const auto& [name, info] : roles) {
    const auto among = [&name = name](const std::vector<Port>& ports) {
      return std::ranges::count(ports, name, &Port::name_in_source) > 0;
    };
    const bool is_input = std::ranges::any_of(functions, among, &Signature::inputs);
    require(is_input || info.range_origin == Origin::kNone, "{}: the model has no input '{}'",
            Option{"range"}, name);
    // A decoder makes its own mask and positions.
    const bool may_be_gone =
        info.meaning == Meaning::kCacheMask || info.meaning == Meaning::kPositions;
    require(is_input || may_be_gone || std::ranges::any_of(functions, among, &Signature::outputs),
            "{}: the model has no input or output '{}'", Option{"role"}, name);
  }
}

std::string describe(const PortInfo& info) {
  std::vector<std::string> parts;
  if (info.origin != Origin::kNone) {
    const std::string rate = info.sample_rate > 0 ? fmt::format(" at {} Hz", info.sample_rate) : "";
    parts.push_back(fmt::format("{}{}{}", join(split_text(enum_name(info.meaning), "_"), " "), rate,
                                evidence_of(info.origin)));
  }
  if (info.range.is_finite())
    parts.push_back(fmt::format("from {:.8g} to {:.8g}{}", info.range.lowest, info.range.highest,
                                evidence_of(info.range_origin)));
  return join(parts);
}

}  // namespace pippin
