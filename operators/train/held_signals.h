#pragma once

namespace opgrad {

// While one lives, SIGINT and SIGTERM are only noted. When the last one goes, the host's handlers
// are back as they were, and a noted signal is raised again. A second signal, a second or more
// after the first, is passed on at once. One that the host ignores stays ignored.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  ~HeldSignals();

  static bool arrived();
};

}  // namespace opgrad
