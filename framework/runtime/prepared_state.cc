#include "opgrad/framework/runtime/prepared_state.h"

#include <utility>

namespace opgrad {

PreparedState::PreparedState(const ScopeState& scope, const std::string& name, int64_t offset,
                             std::shared_ptr<const Preparation> preparation)
    : source_(static_cast<const std::byte*>(scope.values.at(name).raw_data()) + offset),
      version_(scope.versions.at(name)),
      preparation_(std::move(preparation)),
      memory_(Allocate(preparation_->bytes)) {}

void PreparedState::Refresh() {
  if (made_at_ == version_) return;
  preparation_->make(source_, memory_.get());
  made_at_ = version_;
}

std::shared_ptr<PreparedState> PreparedStates::Get(
    const ScopeState& scope, const std::string& name, int64_t offset,
    const std::shared_ptr<const Preparation>& preparation) {
  std::weak_ptr<PreparedState>& known = forms_[{name, offset, preparation->form}];
  std::shared_ptr<PreparedState> form = known.lock();
  if (!form) known = form = std::make_shared<PreparedState>(scope, name, offset, preparation);
  return form;
}

}  // namespace opgrad
