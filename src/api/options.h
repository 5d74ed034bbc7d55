// The table of options. Every front sets a Request through it.
#pragma once

#include "api/formats.h"
#include "api/given.h"
#include "api/request.h"

namespace pippin {

enum Command : unsigned {
  kConvert = 1U << 0,
  kInspect = 1U << 1,
  kVerify = 1U << 2,
  kRun = 1U << 3,
};

struct OptionRow {
  /// What becomes of the option for an output that lacks the feature.
  enum class Misfit : uint8_t { kError, kNotice };

  std::string_view name;
  /// How help shows the value: empty for a switch, "NAME=X" with a key, or "[NAME=]X".
  std::string_view form;
  unsigned commands;
  std::string_view help;
  void (*set)(Request& request, const Given& given);
  Feature needs = kNoFeature;
  Misfit misfit = Misfit::kError;

  bool takes_key() const { return form.find('=') != std::string_view::npos; }
  bool needs_key() const { return takes_key() && !form.starts_with('['); }
};

struct OptionGroup {
  std::string_view title;
  std::vector<OptionRow> rows;
};

const std::vector<OptionGroup>& option_groups();

/// Null if there is no such option.
const OptionRow* find_option(std::string_view name);

/// Fails on an unknown name, and on a value that does not suit the option.
void set_option(Request& request, std::string_view name, const Given& given);

/// The request with its options combined. Fails on those that exclude each other, or that the
/// command does not take.
Request settled(Request request, Command command);

/// Fails, or adds a notice, for each option that needs more than these features.
void check_features(Request& request, unsigned features);

}  // namespace pippin
