// Faults that are waited out deep inside a sink, made known to whoever shows its status.
#pragma once

#include <functional>
#include <string>

#include "base/error.h"

namespace frazil {

// Lasts from Note() until End() or its own end. It belongs to the sink that the LogScope of the
// noting thread names. One thread at a time.
class Trouble {
 public:
  Trouble() = default;
  Trouble(const Trouble&) = delete;
  Trouble& operator=(const Trouble&) = delete;
  ~Trouble() { End(); }

  void Note(const Status& cause);
  void End();

 private:
  std::string sink_;  // Empty while there is none.
};

// While it lives, `listener` hears of each change: one of the sink's troubles, or success if none
// is left. It is called from any thread, and must note none itself.
class TroubleWatch {
 public:
  TroubleWatch(std::string sink, std::function<void(const Status&)> listener);
  TroubleWatch(const TroubleWatch&) = delete;
  TroubleWatch& operator=(const TroubleWatch&) = delete;
  ~TroubleWatch();

 private:
  const std::string sink_;
};

}  // namespace frazil
