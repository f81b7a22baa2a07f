#include "opgrad/operators/train/held_signals.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <mutex>

namespace opgrad {
namespace {

struct Held {
  int signal;
  struct sigaction host;
};

Held held[] = {{SIGINT, {}}, {SIGTERM, {}}};
std::mutex holders_mutex;
int holders = 0;
std::atomic<int> noted = 0;
std::atomic<int64_t> noted_at = 0;

void Note(int signal);

// A handler that the host has set meanwhile stays.
void GiveBack() {
  for (const Held& entry : held) {
    struct sigaction current = {};
    sigaction(entry.signal, nullptr, &current);
    if (current.sa_handler == Note) sigaction(entry.signal, &entry.host, nullptr);
  }
}

// One signal often comes twice at once, to the process and to its group.
void Note(int signal) {
  constexpr int64_t kSecond = 1'000'000'000;
  timespec time = {};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = time.tv_sec * kSecond + time.tv_nsec;
  if (noted == 0) {
    noted_at = now;
    noted = signal;
  } else if (now - noted_at >= kSecond) {
    GiveBack();
    raise(signal);
  }
}

}  // namespace

HeldSignals::HeldSignals() {
  const std::lock_guard lock(holders_mutex);
  if (holders++ > 0) return;
  struct sigaction ours = {};
  ours.sa_handler = Note;
  ours.sa_flags = SA_RESTART;
  for (Held& entry : held) {
    sigaction(entry.signal, nullptr, &entry.host);
    if (entry.host.sa_handler != SIG_IGN) sigaction(entry.signal, &ours, nullptr);
  }
}

HeldSignals::~HeldSignals() {
  std::unique_lock lock(holders_mutex);
  if (--holders > 0) return;
  GiveBack();
  const int signal = noted.exchange(0);
  lock.unlock();
  if (signal != 0) raise(signal);
}

bool HeldSignals::arrived() { return noted != 0; }

}  // namespace opgrad
