#include "formats/coreml/program/write/names.h"

#include "formats/coreml/program/schema.h"
#include "formats/coreml/program/write/write.h"

namespace pippin::coreml {
namespace {

bool is_digit(char c) { return '0' <= c && c <= '9'; }
bool is_letter(char c) { return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z'); }

std::string identifier_like(std::string_view hint) {
  std::string name;
  for (const char c : hint) {
    if (is_letter(c) || is_digit(c) || c == '_') {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.empty() || is_digit(name.front())) return "var_" + name;
  return is_reserved_name(name) ? name + "_" : name;
}

}  // namespace

bool Names::claim(const std::string& name) {
  return is_legal_name(name) && name.find('@') == std::string::npos && taken_.insert(name).second;
}

std::string Names::fresh(std::string_view hint) {
  const std::string stem = identifier_like(hint);
  std::string name = stem;
  while (!taken_.insert(name).second) name = stem + "_" + std::to_string(++last_suffix_[stem]);
  return name;
}

void make_names_legal(Signature& signature) {
  Names names;
  std::vector<Port*> illegal;
  for (std::vector<Port>* ports : {&signature.inputs, &signature.outputs}) {
    for (Port& port : *ports) {
      if (!names.claim(port.name)) illegal.push_back(&port);
    }
  }
  for (Port* port : illegal) {
    if (port->source_name.empty()) port->source_name = port->name;
    port->name = names.fresh(port->name);
  }
}

}  // namespace pippin::coreml
