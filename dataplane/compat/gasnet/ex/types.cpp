#include "compat/gasnet/ex/types.hpp"

#include <initializer_list>

namespace farside::gasnet {
namespace {

/// `names` are by the number of their bit. A bit with none is given as a number.
std::string names_in(std::uint32_t mask, const char* prefix,
                     std::initializer_list<const char*> names) {
  std::string text;
  for (std::size_t bit = 0; bit < 32; ++bit) {
    if ((mask >> bit & 1) == 0) continue;
    const char* name = bit < names.size() ? names.begin()[bit] : nullptr;
    if (!text.empty()) text += '|';
    text += name != nullptr ? prefix + std::string(name) : std::to_string(1U << bit);
  }
  return mask == 0 ? "0" : text;
}

std::size_t copy_out(char* buffer, const std::string& text) {
  if (buffer != nullptr) std::memcpy(buffer, text.c_str(), text.size() + 1);
  return text.size() + 1;
}

}  // namespace

std::string type_names(gex_DT_t types) {
  return names_in(types, "GEX_DT_", {"I32", "U32", "I64", "U64", "FLT", "DBL", "USER"});
}

std::string operation_names(gex_OP_t operations) {
  return names_in(operations, "GEX_OP_",
                  {"AND",  "OR",   "XOR",  "ADD",  "SUB",   "MULT",  "MIN",   "MAX",
                   "INC",  "DEC",  "SET",  "CAS",  nullptr, nullptr, nullptr, "FAND",
                   "FOR",  "FXOR", "FADD", "FSUB", "FMULT", "FMIN",  "FMAX",  "FINC",
                   "FDEC", "SWAP", "FCAS", "GET",  nullptr, nullptr, "USER",  "USER_NC"});
}

}  // namespace farside::gasnet

using namespace farside::gasnet;

size_t gasnett_format_dt(char* buffer, gex_DT_t types) {
  return copy_out(buffer, type_names(types));
}

size_t gasnett_format_op(char* buffer, gex_OP_t operations) {
  return copy_out(buffer, operation_names(operations));
}

size_t gasnett_format_ti(char* buffer, gex_TI_t fields) {
  return copy_out(buffer,
                  names_in(fields, "GEX_TI_", {"SRCRANK", "ENTRY", "IS_REQ", "IS_LONG", "EP"}));
}
