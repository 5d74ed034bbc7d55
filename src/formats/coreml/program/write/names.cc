#include "formats/coreml/program/write/names.h"

#include "formats/coreml/program/schema.h"
#include "formats/coreml/program/write/write.h"
#include "ir/names.h"

namespace pippin::coreml {
namespace {

bool is_digit(char c) { return '0' <= c && c <= '9'; }
bool is_letter(char c) { return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z'); }

}  // namespace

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

void make_names_legal(Signature& signature) {
  Names names;
  std::vector<Port*> illegal;
  for (std::vector<Port>* ports : {&signature.inputs, &signature.outputs}) {
    for (Port& port : *ports) {
      const bool is_legal = is_legal_name(port.name) && port.name.find('@') == std::string::npos;
      if (!is_legal || !names.take(port.name)) illegal.push_back(&port);
    }
  }
  for (Port* port : illegal) {
    if (port->source_name.empty()) port->source_name = port->name;
    port->name = names.fresh(identifier_like(port->name));
  }
}

}  // namespace pippin::coreml
