#include "opgrad/python/src/access.h"

#include <chrono>
#include <thread>
#include <unordered_map>
#include <utility>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/python/src/binding.h"

namespace opgrad::python {
namespace {

struct Users {
  int readers = 0;
  int edits = 0;  // They nest.
  std::thread::id editor;
};

// The programs that are in use. The GIL guards it.
auto& in_use = *new std::unordered_map<const Graph*, Users>;

// Polls, since threads rarely meet here and a condition variable would cost every run a lock.
void Pause() {
  const nb::gil_scoped_release release;
  std::this_thread::sleep_for(std::chrono::microseconds(100));
}

Users& WaitForOtherEditors(const Graph* graph) {
  while (true) {
    Users& users = in_use[graph];
    if (users.edits == 0 || users.editor == std::this_thread::get_id()) return users;
    Pause();
  }
}

void Leave(const Graph* graph, int Users::* count) {
  const auto entry = in_use.find(graph);
  --(entry->second.*count);
  if (entry->second.readers == 0 && entry->second.edits == 0) in_use.erase(entry);
}

}  // namespace

Reading::Reading(const Program& program) : graph_(&program.graph()) {
  ++WaitForOtherEditors(graph_).readers;
}

Reading::~Reading() { Leave(graph_, &Users::readers); }

Editing::Editing(const Program& program) : program_(program) {
  const Location at = Caller();
  Users& users = WaitForOtherEditors(&program.graph());
  // Claimed before the wait, so that a stream of runs cannot keep the editor out.
  users.editor = std::this_thread::get_id();
  ++users.edits;
  while (users.readers > 0) Pause();
  outer_site_ = std::exchange(program.graph().site, at);
}

Editing::~Editing() {
  program_.graph().site = outer_site_;
  Leave(&program_.graph(), &Users::edits);
}

}  // namespace opgrad::python
