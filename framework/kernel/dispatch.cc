#include "opgrad/framework/kernel/dispatch.h"

#include "opgrad/framework/core/instruction_set.h"

namespace opgrad {

const hwy::ChosenTarget& DispatchTarget() {
  struct Chosen : hwy::ChosenTarget {
    Chosen() { Update(HighwayTarget()); }
  };
  static const Chosen chosen;
  return chosen;
}

}  // namespace opgrad
