#pragma once

#include <atomic>
#include <csignal>

namespace tilecheck::cli {

inline std::atomic<bool> interrupted = false;

/// From now on Ctrl-C or SIGTERM only sets the flag. A second one ends the process at once.
inline void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int caught) {
      interrupted = true;
      std::signal(caught, SIG_DFL);
    });
  }
}

}  // namespace tilecheck::cli
