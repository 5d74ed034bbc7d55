// Results as text for people, and as JSON for programs. The JSON's fields are a public interface.
#pragma once

#include "report/results.h"

namespace pippin {

/// Parts that the report page shares.
std::string port_type(const Port& port, bool is_input);
std::string headline(const Verification& verification);
std::string headline(const Placement& placement);

/// The two halves of a verification's text: what it found, and what to do.
std::string verdict_text(const Verification& verification);
std::string advice_text(const Verification& verification);

std::string to_text(const Conversion& conversion);
std::string to_text(const Verification& verification);
std::string to_text(const Inspection& inspection);
std::string to_text(const Arrays& outputs);

std::string to_json(const Conversion& conversion);
std::string to_json(const Verification& verification);
std::string to_json(const Inspection& inspection);
std::string to_json(const Arrays& outputs);
std::string error_json(int status, const std::string& message);

}  // namespace pippin
