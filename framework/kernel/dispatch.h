#pragma once

#include <hwy/targets.h>

namespace opgrad {

// Selects InstructionSet() in a table made by HWY_EXPORT. It is apart from Highway's process-wide
// choice, so that neither opgrad's limit nor that of a host which uses Highway affects the other.
const hwy::ChosenTarget& DispatchTarget();

}  // namespace opgrad

// The pointer to the version of `function` for InstructionSet(). Follows HWY_EXPORT(function), and
// takes the place of HWY_DYNAMIC_DISPATCH.
#define OPGRAD_DISPATCH(function)                                                          \
  (HWY_DISPATCH_TABLE(function)[sizeof(HWY_DISPATCH_TABLE(function)) == sizeof(void (*)()) \
                                    ? 0 /* A lone target has a table of one. */            \
                                    : ::opgrad::DispatchTarget().GetIndex()])
