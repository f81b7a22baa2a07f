#pragma once

#include <string>

#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/io/tensor_file.h"
#include "opgrad/framework/runtime/scope.h"

namespace opgrad {

// Writes one safetensors file with all of the scope's state (parameters, moments, running
// statistics) and its step, which with the program's seed is the random state. `metadata` is for
// the rest, such as the position in the data; the keys "opgrad.version" and "opgrad.step" are
// taken.
//
// The file is replaced atomically and durably: after a kill or on a full disk, the path holds the
// old checkpoint or the new. Runs that update the scope wait meanwhile, as nothing is copied.
void SaveCheckpoint(const std::string& path, const Scope& scope, const Metadata& metadata = {});

struct LoadOptions {
  // State that the file lacks keeps its value, or gets its initial one. The file must still match
  // some of the program's state.
  bool allow_missing = false;

  // Tensors that are not the program's state are left unread, such as an optimizer's moments when
  // the program only predicts.
  bool allow_extra = false;
};

// Sets the program's state in `scope`, and the scope's step, from a checkpoint, and returns the
// metadata that it was saved with. Any other safetensors or .npz file loads too, and leaves the
// step alone. Floats are widened to the state's dtype; they are never narrowed.
//
// One Error names every tensor that is missing, extra or of another shape or dtype. If it throws,
// the scope is unchanged.
Metadata LoadCheckpoint(const std::string& path, const Program& program, const Scope& scope,
                        const LoadOptions& options = {});

}  // namespace opgrad
