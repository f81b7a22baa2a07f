#include "opgrad/framework/runtime/scope.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/runtime/scope_state.h"

namespace opgrad {
namespace {

thread_local const ScopeLock* innermost_lock = nullptr;

template <typename Visitor>
void ForEachWithPrefix(ScopeState& state, std::string_view prefix, Visitor visit) {
  const ScopeLock lock(state, ScopeLock::kRead);
  for (auto entry = state.values.lower_bound(prefix);
       entry != state.values.end() && entry->first.starts_with(prefix); ++entry) {
    visit(entry->first, entry->second);
  }
}

// Needs the write lock. `shares` lets new state use the value's own memory.
void Store(ScopeState& state, const Scope::Values& values, bool shares) {
  Scope::Values added;
  for (const auto& [name, value] : values) {
    OPGRAD_REQUIRE(value.defined(), "the value for the state ", Quoted(name), " holds nothing.");
    const auto old = state.values.find(name);
    if (old == state.values.end()) {
      added[name] = shares ? value : value.Clone();
    } else {
      OPGRAD_REQUIRE(old->second.type() == value.type(), "the state ", Quoted(name), " is ",
                     old->second.type(), ", so it cannot be set to ", value.type(), ".");
    }
  }
  for (const auto& [name, value] : values) {
    ++state.versions[name];
    if (!added.contains(name)) state.values[name].CopyFrom(value);
  }
  state.values.merge(added);
}

}  // namespace

ScopeLock::ScopeLock(ScopeState& state, Access access) : state_(state), outer_(innermost_lock) {
  const ScopeLock* holder = outer_;
  while (holder != nullptr && &holder->state_ != &state) holder = holder->outer_;
  OPGRAD_REQUIRE(holder == nullptr || access == kRead,
                 "a scope cannot be changed from inside one of its runs.");
  if (holder == nullptr) {
    const std::lock_guard in_line(state.queue);
    if (access == kWrite) {
      writing_ = std::unique_lock(state.mutex);
    } else {
      reading_ = std::shared_lock(state.mutex);
    }
  }
  innermost_lock = this;
}

ScopeLock::~ScopeLock() { innermost_lock = outer_; }

void Adopt(ScopeState& state, const Scope::Values& values, std::optional<int64_t> step) {
  const ScopeLock lock(state, ScopeLock::kWrite);
  Store(state, values, /*shares=*/true);
  if (step) state.step = *step;
}

Scope::Scope() : state_(std::make_shared<ScopeState>()) {}

bool Scope::Has(std::string_view name) const {
  const ScopeLock lock(*state_, ScopeLock::kRead);
  return state_->values.contains(name);
}

std::vector<std::string> Scope::Names(std::string_view prefix) const {
  std::vector<std::string> names;
  ForEachWithPrefix(*state_, prefix, [&](const auto& name, const auto&) { names.push_back(name); });
  return names;
}

Tensor Scope::Get(std::string_view name) const {
  OPGRAD_REQUIRE(Has(name), "the scope has no state ", Quoted(name), ".", Suggest(name, Names()));
  const ScopeLock lock(*state_, ScopeLock::kRead);
  return state_->values.find(name)->second.Clone();
}

Scope::Values Scope::GetAll(std::string_view prefix) const {
  Values values;
  ForEachWithPrefix(*state_, prefix,
                    [&](const auto& name, const Tensor& value) { values[name] = value.Clone(); });
  return values;
}

void Scope::Set(std::string_view name, const Tensor& value) const {
  SetAll({{std::string(name), value}});
}

void Scope::SetAll(const Values& values) const {
  const ScopeLock lock(*state_, ScopeLock::kWrite);
  Store(*state_, values, /*shares=*/false);
}

void Scope::Copy(std::string_view from, std::string_view to) const {
  Values copies;
  for (const auto& [name, value] : GetAll(from))
    copies[StrCat(to, name.substr(from.size()))] = value;
  OPGRAD_REQUIRE(!copies.empty(), "no state in the scope starts with ", Quoted(from), ".");
  SetAll(copies);
}

int64_t Scope::step() const { return state_->step; }
void Scope::set_step(int64_t step) const { state_->step = step; }

}  // namespace opgrad
