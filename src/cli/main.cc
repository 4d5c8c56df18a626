#include <csignal>
#include <cstdlib>

#include "base/authorities.h"
#include "base/memory.h"
#include "cli/command.h"

int main(int argc, char** argv) {
  // A closed pipe or a limit on file sizes is then an error like any other, and not a crash.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  frazil::DoWithoutHugePages();
  frazil::MakeOpenSslUseSystemAuthorities();
  // For the prompt. The path that is built into ncurses is the build machine's too.
  setenv("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo:", /*overwrite=*/0);
  return frazil::cli::Main({argv + 1, argv + argc});
}
