// What the user says of ports, and how meanings are shown.
#pragma once

#include "ir/module.h"
#include "sources/model_file.h"

namespace pippin {

/// By a port's name in the source. An entry may hold a meaning, a range or both.
using Roles = std::map<std::string, PortInfo>;

/// Sets the meaning from a text such as "scores" or "sound:16000".
void set_role(PortInfo& info, const std::string& text);

/// The same file, whose ports have meanings when it is read: the user's, then those that the
/// source declares, then inferred ones.
ModelFile with_meanings(const ModelFile& source, const Roles& roles);

/// Fails on a role or a range for a port that none of these has.
void require_ports_of(const Roles& roles, const std::vector<Signature>& functions);

/// Such as "tokens, by the graph". Empty for a port of which nothing is known.
std::string describe(const PortInfo& info);

}  // namespace pippin
