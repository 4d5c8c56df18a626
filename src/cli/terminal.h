// The terminal on standard error, and text that is safe to show on one.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace frazil::cli {

struct TerminalSize {
  size_t width = 80;
  size_t height = 24;
};

bool IsTerminal();
TerminalSize MeasureTerminal();

// Users' data must not be able to steer the terminal, which these characters can.
constexpr bool IsControl(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }
std::string Printable(std::string text);  // With "?" for each of them.

size_t CountCharacters(std::string_view utf8);

}  // namespace frazil::cli
